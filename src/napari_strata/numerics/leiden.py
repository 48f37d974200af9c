"""Leiden communities, at the resolutions that give wanted numbers of them."""

from __future__ import annotations

import random
from collections.abc import Sequence
from threading import Lock
from typing import TYPE_CHECKING

import numpy as np
from scipy.spatial import KDTree

from napari_strata.core.progress import checkpoint
from napari_strata.numerics.consensus import merge_down

if TYPE_CHECKING:
    import igraph

NEIGHBOURS = 15  # scanpy's default
RESOLUTIONS = np.geomspace(0.02, 20, 18)  # from one community to a hundred, in steps that add one or two at first

_igraph_random = Lock()  # igraph has one generator for the whole process


def leiden(embedding: np.ndarray, ks: Sequence[int], seed: int) -> dict[int, np.ndarray]:
    """For each number in ``ks``. Where no resolution gives so many, the nearest larger result is merged down."""
    graph, found = neighbour_graph(embedding, NEIGHBOURS), []
    for resolution in RESOLUTIONS:
        found.append(communities(graph, resolution, seed))
        if found[-1].max() + 1 >= max(ks):
            break
    return {k: merge_down(embedding, next((each for each in found if each.max() + 1 >= k), found[-1]), k) for k in ks}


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
