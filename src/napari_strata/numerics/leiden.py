"""Leiden communities, with the resolution tuned to a wanted number."""

from __future__ import annotations

import random
from threading import Lock
from typing import TYPE_CHECKING

import numpy as np
from scipy.spatial import KDTree

from napari_strata.core.progress import checkpoint
from napari_strata.numerics.consensus import merge_down

if TYPE_CHECKING:
    import igraph

NEIGHBOURS = 15  # scanpy's default
MOST_TRIES = 12  # halvings of the range of resolutions, each a whole clustering

_igraph_random = Lock()  # igraph has one generator for the whole process


def leiden(embedding: np.ndarray, k: int, seed: int) -> np.ndarray:
    """Where no resolution gives exactly k communities, the nearest larger result is merged down."""
    graph = neighbour_graph(embedding, NEIGHBOURS)
    low, high, too_many = 1e-3, 20.0, None
    for _ in range(MOST_TRIES):
        resolution = (low * high) ** 0.5
        labels = communities(graph, resolution, seed)
        if labels.max() + 1 == k:
            return labels
        if labels.max() + 1 < k:
            low = resolution
        else:
            high, too_many = resolution, labels
    return labels if too_many is None else merge_down(embedding, too_many, k)


def neighbour_graph(embedding: np.ndarray, neighbours: int) -> igraph.Graph:
    import igraph

    n = len(embedding)
    nearest = KDTree(embedding).query(embedding, k=min(neighbours + 1, n), eps=0.5)[1]
    return igraph.Graph(n, np.column_stack([np.repeat(np.arange(n), nearest.shape[1]), nearest.ravel()])).simplify()


def communities(graph: igraph.Graph, resolution: float, seed: int) -> np.ndarray:
    import igraph

    checkpoint()
    with _igraph_random:
        igraph.set_random_number_generator(random.Random(seed))
        labels = np.array(graph.community_leiden("modularity", resolution=resolution).membership, dtype=np.int32)
        igraph.set_random_number_generator(random)
    return labels
