"""One labeling out of many."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from napari_strata.clustering.agreement import cluster_sums
from napari_strata.clustering.kmeans import kmeans
from napari_strata.parallel import parallel_map
from napari_strata.pca import principal_components

FRAGMENTS_PER_CLUSTER = 12
POOLINGS = 7


def consensus(labelings: Sequence[np.ndarray], k: int, seed: int) -> np.ndarray:
    """Average linkage on how often two spots share a cluster, without a spots × spots matrix.

    Spots that the labelings treat alike are first pooled into fragments. Where two merges nearly tie, that
    pooling would decide, so it is done several times and the results vote again.
    """
    results = _linked(labelings, k, range(seed * POOLINGS, (seed + 1) * POOLINGS))
    return _linked(results, k, [seed])[0]


def _linked(labelings: Sequence[np.ndarray], k: int, seeds: Sequence[int]) -> list[np.ndarray]:
    votes = one_hot(labelings)[0]
    places = principal_components(votes, 3 * k)

    def link(seed: int) -> np.ndarray:
        return merge_down(votes, kmeans(places, FRAGMENTS_PER_CLUSTER * k, seed=seed, starts=1, tolerance=1e-4), k)

    return list(parallel_map(link, seeds))


def support(labelings: Sequence[np.ndarray], labels: np.ndarray) -> np.ndarray:
    """Spots × clusters: among the spots that the labelings put with this one, the share in each cluster."""
    votes = one_hot(labelings)[0]
    shares = cluster_sums(votes, labels)[0].T
    return np.asarray(votes @ (shares / np.maximum(shares.sum(axis=1, keepdims=True), 1)) / len(labelings))


def merge_down(values: np.ndarray | sparse.csr_array, labels: np.ndarray, k: int) -> np.ndarray:
    """Join the clusters whose rows have the greatest mean dot product, until k are left."""
    labels = np.unique(labels, return_inverse=True)[1]
    sums, sizes = cluster_sums(values, labels)
    sizes, owner = sizes.astype(float), np.arange(len(sizes))
    means = sums / sizes[:, None]
    likeness = means @ means.T
    np.fill_diagonal(likeness, -np.inf)
    for _ in range(len(sizes) - k):
        kept, gone = divmod(likeness.argmax(), len(sizes))
        likeness[kept] = likeness[:, kept] = np.average(likeness[[kept, gone]], axis=0, weights=sizes[[kept, gone]])
        likeness[gone] = likeness[:, gone] = -np.inf
        sizes[kept] += sizes[gone]
        owner[owner == gone] = kept
    return np.unique(owner, return_inverse=True)[1][labels].astype(np.int32)


def one_hot(labelings: Sequence[np.ndarray]) -> tuple[sparse.csr_array, np.ndarray]:
    """Spots × every labeling's clusters, and the column at which each labeling starts and the last one ends."""
    firsts = np.cumsum([0, *(labels.max() + 1 for labels in labelings)], dtype=np.int32)
    columns = (np.column_stack(labelings) + firsts[:-1]).ravel()
    starts = np.arange(0, len(columns) + 1, len(labelings))
    return sparse.csr_array((np.ones(len(columns), np.float32), columns, starts)), firsts
