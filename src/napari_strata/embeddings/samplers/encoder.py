"""The histology as a pretrained encoder sees it: by itself, and joined to the expression."""

from __future__ import annotations

from functools import partial

import numpy as np

from napari_strata.core.errors import StrataError
from napari_strata.core.progress import track
from napari_strata.embeddings.samplers import Recipes, Source
from napari_strata.histology.tiles import native_side, tile_at, tile_width
from napari_strata.io.scene import scene_of
from napari_strata.nn.pretrained import DEFAULT_MODEL, PictureEncoder
from napari_strata.nn.training import Trainer, within_memory
from napari_strata.numerics.agreement import cluster_sums
from napari_strata.numerics.pca import principal_components
from napari_strata.numerics.points import standardised
from napari_strata.preprocess.section_effects import without_section_effects
from napari_strata.spatial.smoothing import diffuse

SMALL, USUAL = 112, 224  # pixels across a tile; the first is four times as quick, and loses nothing of a coarse picture
MOST_TILES, BATCH, N_COMPONENTS = 10_000, 32, 15
WEIGHT = 0.6  # of the expression's spread


def recipes(source: Source) -> Recipes:
    pca, scene = source.pca, scene_of(source.section)
    if not scene.histologies:
        raise StrataError("The encoder needs a picture; add one first.")
    graph, width = pca.spot_graph, tile_width(scene)
    shares_tiles = scene.noun != "spots" or len(graph) > MOST_TILES  # small neighbours have nearly the same one
    side = max(width / 2 / scene.spacing, np.sqrt(len(graph) / MOST_TILES))
    tile = graph.tiles(side) if shares_tiles else np.arange(len(graph))
    sums, sizes = cluster_sums(scene.xy[graph.rows], tile)
    pixels, found = USUAL if native_side(scene, width) > SMALL else SMALL, []
    with within_memory():
        encoder = PictureEncoder(source.model or DEFAULT_MODEL, Trainer(source.seed, source.device).device)
        for centres in track(np.array_split(sums / sizes[:, None], len(sizes) // BATCH + 1), "Encoding the histology"):
            found.append(encoder(np.array([tile_at(scene, centre, width, pixels) for centre in centres])))
    expression = standardised(next(iter(pca.spatial_views.values())))
    for layer, parts in zip(("middle", "last"), zip(*found, strict=True), strict=True):
        features = np.vstack(parts)
        features = (features - features.mean(axis=0)) / (features.std(axis=0) + 1e-6)
        looks = standardised(without_section_effects(principal_components(features, N_COMPONENTS)[tile], graph))
        yield f"encoder_{layer}", partial(diffuse, graph.average, looks, 0.3 * pca.diffusion_time)
        joined = np.hstack([expression, np.float32(WEIGHT) * looks])
        yield f"encoder_{layer}_with_counts", partial(diffuse, graph.average, joined, 0.6 * pca.diffusion_time)
