"""Expectation-maximisation of each spot's shares of the cell types, on its non-zero counts alone."""

from __future__ import annotations

from functools import partial

import numpy as np
from scipy import sparse

from napari_strata.numerics.kernel import vector_kernel
from napari_strata.numerics.parallel import over_rows

ROWS_PER_CHUNK = 4096  # enough work to be worth a thread


def improve_shares(
    shares: np.ndarray, counts: sparse.csr_array, profiles: np.ndarray, prior: np.ndarray, rounds: int
) -> np.ndarray:
    """In place. ``profiles`` is types × genes, and ``prior`` adds pseudo-counts to each spot's types."""
    arrays = counts.indptr, counts.indices, counts.data, profiles.T.copy(), np.ascontiguousarray(prior)
    over_rows(partial(_improve, shares, *arrays, rounds), len(shares), ROWS_PER_CHUNK)
    return shares


@vector_kernel
def _improve(
    shares: np.ndarray,
    starts: np.ndarray,
    genes: np.ndarray,
    counts: np.ndarray,
    by_gene: np.ndarray,
    prior: np.ndarray,
    rounds: int,
    start: int,
    stop: int,
) -> None:
    n_genes, n_types = by_gene.shape
    profiles, ratios = np.empty((n_types, n_genes), np.float32), np.empty(n_genes, np.float32)
    for spot in range(start, stop):
        seen, found, spot_shares = (
            genes[starts[spot] : starts[spot + 1]],
            counts[starts[spot] : starts[spot + 1]],
            shares[spot],
        )
        for j in range(len(seen)):
            for kind in range(n_types):
                profiles[kind, j] = by_gene[seen[j], kind]
        for _ in range(rounds):
            for j in range(len(seen)):
                ratios[j] = 0
            for kind in range(n_types):
                share = spot_shares[kind]
                for j in range(len(seen)):
                    ratios[j] += share * profiles[kind, j]
            for j in range(len(seen)):
                ratios[j] = found[j] / ratios[j]
            total = np.float32(0)
            for kind in range(n_types):
                explained = np.float32(0)
                for j in range(len(seen)):
                    explained += ratios[j] * profiles[kind, j]
                spot_shares[kind] = spot_shares[kind] * explained + prior[spot, kind] + np.float32(1e-6)
                total += spot_shares[kind]
            for kind in range(n_types):
                spot_shares[kind] /= total
