"""MP-MIM's undirected graph in embedding space.

Equal rows are merged into one point with a count. Without ties this is the paper's graph; with them,
equal rows get equal results and the order of the spots cannot matter.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from napari_strata.numerics.kernel import kernel
from napari_strata.numerics.passing.neighbours import pruned_neighbours, tree_order

VECTOR = 16  # rows are padded with weightless self-loops to whole vectors, which is faster than a remainder


class EmbeddingGraph(NamedTuple):
    """Distinct points and their edges as CSR arrays. An edge's weight is how many spots it stands for."""

    points: np.ndarray
    point_of_spot: np.ndarray
    starts: np.ndarray
    targets: np.ndarray
    weights: np.ndarray


def embedding_graph(embedding: np.ndarray, k: int) -> EmbeddingGraph:
    points, point_of_spot = _distinct_rows(embedding)
    counts = np.bincount(point_of_spot)
    return EmbeddingGraph(
        points, point_of_spot, *_undirected(points.T.copy(), counts, *pruned_neighbours(points, counts, k))
    )


def _distinct_rows(embedding: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct rows, in an order that follows from their values alone, and which one each spot has."""
    by_value = np.lexsort(embedding.T)
    ordered = embedding.take(by_value, axis=0)
    is_new = np.r_[True, (ordered[1:] != ordered[:-1]).any(axis=1)]
    points = ordered[is_new]
    in_tree = tree_order(points)
    point_of_spot = np.empty(len(embedding), np.intp)
    point_of_spot[by_value] = np.argsort(in_tree)[np.cumsum(is_new) - 1]
    return points.take(in_tree, axis=0), point_of_spot


@kernel
def _undirected(
    columns: np.ndarray,
    counts: np.ndarray,
    degrees: np.ndarray,
    targets: np.ndarray,
    reach: np.ndarray,
    last_share: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The union of each edge with its reverse."""
    n = len(counts)
    shares, squares = np.empty(len(targets), np.float32), np.empty(n)
    added = np.zeros(n, np.int64)
    first = 0
    for i in range(n):
        row, row_shares = targets[first : first + degrees[i]], shares[first : first + degrees[i]]
        first += degrees[i]
        for edge in range(len(row)):
            squares[edge] = 0.0
        for column in columns:
            centre = column[i]
            for edge in range(len(row)):
                squares[edge] += (column[row[edge]] - centre) ** 2
        own_reach, own_share = reach[i], last_share[i]
        for edge in range(len(row)):
            j, square = row[edge], squares[edge]
            share = own_share if square == own_reach else 1.0
            back = last_share[j] if square == reach[j] else 1.0
            one_way = square > reach[j]
            row_shares[edge] = -share if one_way else max(share, back)  # the sign marks a missing reverse
            added[j] += one_way

    starts = np.zeros(n + 1, np.int64)
    for i in range(n):
        starts[i + 1] = starts[i] + -(-(degrees[i] + added[i]) // VECTOR) * VECTOR
    both_ways, weights = np.empty(starts[n], np.uint32), np.empty(starts[n], np.float32)
    first = 0
    for i in range(n):
        row, row_shares = targets[first : first + degrees[i]], shares[first : first + degrees[i]]
        first += degrees[i]
        new_row, row_weights = both_ways[starts[i] : starts[i + 1]], weights[starts[i] : starts[i + 1]]
        for edge in range(len(row)):
            new_row[edge], row_weights[edge] = row[edge], abs(row_shares[edge]) * counts[row[edge]]
        for edge in range(len(row), len(new_row)):
            new_row[edge], row_weights[edge] = i, 0
    first = 0
    for i in range(n):
        for edge in range(first, first + degrees[i]):
            if shares[edge] < 0:
                j = targets[edge]
                added[j] -= 1
                slot = starts[j] + degrees[j] + added[j]
                both_ways[slot], weights[slot] = i, -shares[edge] * counts[i]
        first += degrees[i]
    return starts, both_ways, weights
