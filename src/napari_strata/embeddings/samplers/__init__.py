"""A sampler is a module here with ``recipes(source)``, which yields ``(name, make)``.

``make()`` returns the embedding in the order of ``source.basis.layout``; several run at once.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from napari_strata.embeddings.basis import Basis

if TYPE_CHECKING:
    from anndata import AnnData

    from napari_strata.nn.training import Device

Recipes = Iterator[tuple[str, Callable[[], np.ndarray]]]


class Source(NamedTuple):
    section: AnnData
    basis: Basis
    seed: int
    device: Device = None
