"""Leiden communities, with the resolution tuned to a wanted number."""

from __future__ import annotations

import random
from threading import Lock

import numpy as np
from scipy.spatial import KDTree

from napari_strata.clustering.consensus import merge_down
from napari_strata.progress import checkpoint

NEIGHBOURS = 15
MOST_TRIES = 12

_igraph_random = Lock()  # igraph has one generator for the whole process


def leiden(embedding: np.ndarray, k: int, seed: int) -> np.ndarray:
    """Where no resolution gives exactly k communities, the nearest larger result is merged down."""
    import igraph

    n = len(embedding)
    nearest = KDTree(embedding).query(embedding, k=min(NEIGHBOURS + 1, n), eps=0.5)[1]
    graph = igraph.Graph(n, np.column_stack([np.repeat(np.arange(n), nearest.shape[1]), nearest.ravel()])).simplify()
    low, high, too_many = 1e-3, 20.0, None
    for _ in range(MOST_TRIES):
        checkpoint()
        resolution = (low * high) ** 0.5
        with _igraph_random:
            igraph.set_random_number_generator(random.Random(seed))
            labels = np.array(graph.community_leiden("modularity", resolution=resolution).membership, dtype=np.int32)
            igraph.set_random_number_generator(random)
        if labels.max() + 1 == k:
            return labels
        if labels.max() + 1 < k:
            low = resolution
        else:
            high, too_many = resolution, labels
    return labels if too_many is None else merge_down(embedding, too_many, k)
