"""Each spot's shares of the cell types, by expectation-maximisation on its non-zero counts alone."""

from __future__ import annotations

from functools import partial

import numpy as np
import pandas as pd

from napari_strata.core.progress import report
from napari_strata.mapping.pair import Pair
from napari_strata.mapping.profiles import on_platform, reference_profiles
from napari_strata.numerics.kernel import vector_kernel
from napari_strata.numerics.parallel import over_rows

ROWS_PER_CHUNK = 512  # enough work to be worth a thread
ROUNDS = 10, 20  # for each spot alone, and then with its neighbours' types as a prior
PRIOR = 1.5  # counts for each type: they are taken from all, and given back in the neighbours' proportions
DAMPING = 0.25  # a power: abundant genes vary more than counting would make them, so their counts weigh less
SIZE_POWER = 0.5  # a type's size in the reference is only partly its size in the tissue
SPARSITY = 1.25  # a power; a spot has a few cells, but noise spreads its counts over every type


def unmixed(pair: Pair, types: pd.Categorical) -> np.ndarray:
    """Spots × types: the shares of each spot's cells."""
    report("Unmixing")
    counts, n_types = pair.spots.counts, len(types.categories)
    profiles = on_platform(reference_profiles(pair.cell_counts, types.codes.astype(int)), totals := counts.sum(axis=0))
    weights = (totals + 1) ** -DAMPING
    weights *= totals.sum() / (weights @ totals)
    weighted, data = profiles.shares * weights, counts.data * weights.astype(np.float32)[counts.indices]
    by_gene = np.ascontiguousarray(weighted.T / weighted.sum(axis=1), np.float32)
    sizes = profiles.sizes * weighted.sum(axis=1)
    shares = np.tile(profiles.overall.astype(np.float32), (counts.shape[0], 1))

    def improve(prior: np.ndarray, rounds: int) -> None:
        arrays = counts.indptr, counts.indices, data, by_gene, prior
        over_rows(partial(_improve, shares, *arrays, rounds), len(shares), ROWS_PER_CHUNK)

    improve(np.zeros_like(shares), ROUNDS[0])
    improve(np.asarray(PRIOR * (n_types * (pair.spots.graph.average @ shares) - 1), np.float32), ROUNDS[1])
    shares *= ((sizes / sizes.mean()) ** -SIZE_POWER).astype(np.float32)
    shares **= SPARSITY
    return np.asarray(shares / shares.sum(axis=1, keepdims=True))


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
                explained *= spot_shares[kind]
                # A type that the prior would put below zero keeps a little, from which it can come back.
                spot_shares[kind] = max(explained + prior[spot, kind], np.float32(0.02) * explained + np.float32(1e-4))
                total += spot_shares[kind]
            for kind in range(n_types):
                spot_shares[kind] /= total
