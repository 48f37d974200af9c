"""SpaGCN as Lin et al. (2022) extend it: MP-MIM chooses how much message passing precedes the clustering."""

from __future__ import annotations

from functools import partial

import numpy as np

from napari_strata.embeddings.samplers import Recipes, Source, spagcn
from napari_strata.numerics.passing.layers import after_layers, message_passing
from napari_strata.spatial.autocorrelation import morans_i
from napari_strata.spatial.spot_graph import SpotGraph

KS, LAYERS, SPATIAL_NEIGHBOURS = range(1, 10), range(1, 16), 4


def recipes(source: Source) -> Recipes:
    spot_graph = SpotGraph.of(source.section, n_neighbors=SPATIAL_NEIGHBOURS)
    return spagcn.recipes(source, "spagcn_mp_mim", partial(best_passed, spot_graph))


def best_passed(spot_graph: SpotGraph, features: np.ndarray) -> np.ndarray:
    """The features after that message passing which gives one of their dimensions the highest Moran's I."""
    scores = {
        (k, layers): np.nan_to_num(morans_i(spot_graph.sample.connectivities, passed), nan=-1).max()
        for k in KS
        for layers, passed in zip(LAYERS, after_layers(features[spot_graph.sampled], k, LAYERS, "mean"), strict=True)
    }
    k, layers = max(scores, key=scores.__getitem__)
    return message_passing(features, k=k, layers=layers, weighting="mean")
