"""Which spots are neighbours on the tissue."""

from __future__ import annotations

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

from napari_strata.core.errors import StrataError, require_at_least
from napari_strata.numerics.parallel import thread_count

SCATTERED_NEIGHBOURS = 6  # the mean in a planar triangulation, and Visium's
# On a lattice, the next ring lies √3 (hexagonal) or √2 (square) times as far as the six or four neighbours.
RING_GAPS = {6: 1.35, 4: 1.15}
MOST_EDGES = 200_000_000  # gigabytes; only a mistaken radius asks for more


def spatial_graph(xy: np.ndarray, *, radius: float | None = None, n_neighbors: int | None = None) -> sparse.csr_array:
    """The binary adjacency of spots.

    By default the graph follows the geometry: the adjacent spots on a hexagonal or square lattice, and
    otherwise each cell's six nearest, and any that has it among its six.
    ``radius`` joins spots up to that far apart, and
    ``n_neighbors`` joins each to its nearest.
    """
    if radius is not None and n_neighbors is not None:
        raise StrataError("Both radius and n_neighbors were given; choose one.")
    if len(xy) < 2:
        return sparse.csr_array((len(xy), len(xy)), dtype=np.float32)
    tree = KDTree(xy, balanced_tree=False)
    if n_neighbors is not None:
        require_at_least("n_neighbors", n_neighbors, 1)
        pairs = _nearest_pairs(tree, n_neighbors)
    else:
        radius = lattice_radius(tree) if radius is None else radius
        pairs = _nearest_pairs(tree, SCATTERED_NEIGHBOURS) if radius is None else _pairs_within(tree, radius)
    graph = sparse.csr_array(
        (np.ones(len(pairs), np.float32), tuple(pairs.T.astype(np.int32))), shape=(len(xy), len(xy))
    )
    return graph if n_neighbors is not None else graph.maximum(graph.T)


def row_standardised(graph: sparse.csr_array) -> sparse.csr_array:
    """Each row scaled to sum to one; empty rows stay empty."""
    totals = graph.sum(axis=1, dtype=np.float64)
    return sparse.csr_array(
        (graph.data / np.repeat(totals, np.diff(graph.indptr)), graph.indices, graph.indptr), shape=graph.shape
    )


def _sample(tree: KDTree) -> np.ndarray:
    return np.asarray(tree.data[:: tree.n // 5000 + 1])


def lattice_radius(tree: KDTree) -> float | None:
    """A distance between the first ring of neighbours and the second, where the spots lie on a lattice."""
    if tree.n < 8:
        return None
    distances = np.median(tree.query(_sample(tree), k=8)[0], axis=0)
    for ring, gap in RING_GAPS.items():
        if 0 < distances[ring] * gap < distances[ring + 1] and distances[ring] < distances[1] * 1.3:
            return float(distances[ring : ring + 2].mean())
    return None


def _nearest_pairs(tree: KDTree, k: int) -> np.ndarray:
    k = min(k, tree.n - 1)
    found = tree.query(tree.data, k=k + 1, workers=thread_count())[1]
    is_other = found != np.arange(tree.n)[:, None]
    is_other[is_other.all(axis=1), -1] = False  # among many spots at one place, the spot itself may not be found
    return np.column_stack([np.repeat(np.arange(tree.n), k), found[is_other]])


def _pairs_within(tree: KDTree, radius: float) -> np.ndarray:
    radius *= 1 + 1e-9  # √2 reaches the diagonal, whatever the rounding
    if tree.query_ball_point(_sample(tree), radius, return_length=True).mean() * tree.n > MOST_EDGES:
        raise StrataError(f"radius={radius:g} makes more than {MOST_EDGES:,} pairs of neighbours; use a smaller one.")
    pairs = tree.query_pairs(radius, output_type="ndarray")
    if not len(pairs):
        raise StrataError(f"No two spots lie within radius={radius:g}; give it in the units of the coordinates.")
    return np.asarray(pairs)
