"""Components smoothed within regions, but hardly across their borders."""

from __future__ import annotations

from functools import partial

from napari_strata.embeddings.samplers import Recipes, Source
from napari_strata.spatial.smoothing import diffuse_within_borders


def recipes(source: Source) -> Recipes:
    basis = source.basis
    for name, components in basis.reductions.items():
        yield f"{name}_borders", partial(diffuse_within_borders, basis.layout, components, basis.time)
