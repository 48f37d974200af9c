"""Finds tissue that the even sample of a large section has nothing like, so that small structures are fitted too."""

from __future__ import annotations

import numpy as np
from scipy import sparse

from napari_strata.preprocess.expression import Expression
from napari_strata.spatial.spot_graph import SpotGraph

TILE_SIDE = 6  # spots: enough counts for a profile, and several tiles in a structure of a few hundred cells
N_GENES = 300  # those that stand out most in some tile
N_KNOWN = 500  # tiles of the sample that stand for it
ROUNDS, ALIKE = 10, 10  # kinds of tile that are added, and tiles of each: up to 5,000 spots in all


def unusual_spots(expression: Expression, spot_graph: SpotGraph) -> np.ndarray:
    """A mask in the spot graph's order."""
    tile = spot_graph.tiles(TILE_SIDE)
    index_type = expression.values.indices.dtype  # with a wider one, SciPy would copy the counts
    members = sparse.csr_array(
        (np.ones(len(tile), np.float32), (tile.astype(index_type), spot_graph.rows.astype(index_type))),
        (tile.max() + 1, len(expression.depth)),
    )
    profiles, weights = _profiles(members @ expression.values, members @ expression.depth)
    known = np.unique(tile[spot_graph.sampled])
    lengths = np.square(profiles).sum(axis=1)

    def distances(tiles: np.ndarray) -> np.ndarray:
        return np.asarray(lengths + (lengths[tiles] - 2 * profiles @ profiles[tiles].T).min(axis=1))

    nearest, is_added = distances(known[:: len(known) // N_KNOWN + 1]), np.zeros(len(profiles), bool)
    for _ in range(ROUNDS):
        from_oddest = distances((nearest * weights).argmax(keepdims=True))
        alike = np.argsort(from_oddest)[:ALIKE]
        is_added[alike[from_oddest[alike] < nearest[alike]]] = True
        nearest = np.minimum(nearest, from_oddest)
    return np.asarray(is_added[tile])


def _profiles(totals: sparse.csr_array, depths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Square roots of each tile's shares, which all have like noise, and how far each tile is to be trusted."""
    depths = np.maximum(depths, 1e-9)
    overall = np.sqrt(np.abs(totals.sum(axis=0)) / depths.sum())
    of_entry = np.repeat(depths, np.diff(totals.indptr))
    totals.data = (np.sign(totals.data) * np.sqrt(np.abs(totals.data) / of_entry)).astype(np.float32)
    excess = sparse.csr_array(
        ((totals.data - overall[totals.indices]) * of_entry**0.5, totals.indices, totals.indptr), totals.shape
    )
    genes = np.argsort(-excess.max(axis=0).toarray().ravel())[:N_GENES]
    return totals[:, genes].toarray(), np.minimum(depths / np.median(depths), 1) ** 2
