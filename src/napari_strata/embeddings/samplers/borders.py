"""Components smoothed within regions, but hardly across their borders."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from napari_strata.embeddings.basis import Basis
from napari_strata.embeddings.samplers import Recipes
from napari_strata.spatial.smoothing import diffuse_within_borders

if TYPE_CHECKING:
    from anndata import AnnData


def recipes(section: AnnData, basis: Basis, seed: int) -> Recipes:
    for name, components in basis.reductions.items():
        yield f"{name}_borders", partial(diffuse_within_borders, basis.layout, components, basis.time)
