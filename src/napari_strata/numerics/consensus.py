"""One labelling out of many."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from napari_strata.numerics.agreement import cluster_sums
from napari_strata.numerics.kmeans import kmeans
from napari_strata.numerics.parallel import parallel_map
from napari_strata.numerics.pca import principal_components

FRAGMENTS_PER_CLUSTER = 12  # fine enough that a fragment seldom straddles a border
POOLINGS = 7  # odd, and enough to outvote an unlucky k-means start


def consensus(labellings: Sequence[np.ndarray], k: int, seed: int) -> np.ndarray:
    """Average linkage on how often two spots share a cluster, without a spots × spots matrix.

    Spots that the labellings treat alike are first pooled into fragments. Where two merges nearly tie, that
    pooling would decide, so it is done several times and the results vote again.
    """
    results = _linked(labellings, k, range(seed * POOLINGS, (seed + 1) * POOLINGS))
    return _linked(results, k, [seed])[0]


def _linked(labellings: Sequence[np.ndarray], k: int, seeds: Sequence[int]) -> list[np.ndarray]:
    votes = one_hot(labellings)[0]
    components = principal_components(votes, 3 * k)

    def link(seed: int) -> np.ndarray:
        return merge_down(votes, kmeans(components, FRAGMENTS_PER_CLUSTER * k, seed=seed, starts=1, tolerance=1e-4), k)

    return list(parallel_map(link, seeds))


def support(labellings: Sequence[np.ndarray], labels: np.ndarray) -> np.ndarray:
    """Spots × clusters: among the spots that the labellings put with this one, the share in each cluster."""
    votes = one_hot(labellings)[0]
    shares = cluster_sums(votes, labels)[0].T
    return np.asarray(votes @ (shares / np.maximum(shares.sum(axis=1, keepdims=True), 1)) / len(labellings))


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


def one_hot(labellings: Sequence[np.ndarray]) -> tuple[sparse.csr_array, np.ndarray]:
    """Spots × every labelling's clusters, and the column at which each labelling starts and the last one ends."""
    firsts = np.cumsum([0, *(labels.max() + 1 for labels in labellings)], dtype=np.int32)
    columns = (np.column_stack(labellings) + firsts[:-1]).ravel()
    starts = np.arange(0, len(columns) + 1, len(labellings))
    return sparse.csr_array((np.ones(len(columns), np.float32), columns, starts)), firsts
