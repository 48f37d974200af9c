"""Components smoothed evenly, at a fine and a coarse scale."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from napari_strata.embeddings.basis import Basis
from napari_strata.embeddings.samplers import Recipes
from napari_strata.spatial.smoothing import diffuse

if TYPE_CHECKING:
    from anndata import AnnData

SCALES = {"fine": 0.4, "coarse": 1.0}


def recipes(section: AnnData, basis: Basis, seed: int) -> Recipes:
    for name, components in basis.reductions.items():
        for scale, share in SCALES.items():
            yield f"{name}_{scale}", partial(diffuse, basis.layout.average, components, share * basis.time)
