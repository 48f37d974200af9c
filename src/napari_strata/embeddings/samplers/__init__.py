"""A sampler is a module here with ``recipes(source)``, which yields ``(name, make)``.

``make()`` returns the embedding in the order of ``source.pca.spot_graph``; several run at once.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from napari_strata.embeddings.pca_views import PcaViews

if TYPE_CHECKING:
    from anndata import AnnData

    from napari_strata.nn.training import Device

Recipes = Iterator[tuple[str, Callable[[], np.ndarray]]]


class Source(NamedTuple):
    section: AnnData
    pca: PcaViews
    seed: int
    device: Device = None
    model: str | None = None  # a pretrained encoder of pictures
