"""Components smoothed evenly, at a fine and a coarse scale."""

from __future__ import annotations

from functools import partial

from napari_strata.embeddings.samplers import Recipes, Source
from napari_strata.spatial.smoothing import diffuse

SCALES = {"fine": 0.4, "coarse": 1.0}


def recipes(source: Source) -> Recipes:
    pca = source.pca
    for name, components in pca.reductions.items():
        for scale, share in SCALES.items():
            yield f"{name}_{scale}", partial(diffuse, pca.spot_graph.average, components, share * pca.diffusion_time)
