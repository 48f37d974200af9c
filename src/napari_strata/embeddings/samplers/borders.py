"""Components smoothed within regions, but hardly across their borders."""

from __future__ import annotations

from functools import partial

from napari_strata.embeddings.samplers import Recipes, Source
from napari_strata.spatial.smoothing import diffuse_within_borders


def recipes(source: Source) -> Recipes:
    pca = source.pca
    for name, components in pca.reductions.items():
        yield f"{name}_borders", partial(diffuse_within_borders, pca.spot_graph, components, pca.diffusion_time)
