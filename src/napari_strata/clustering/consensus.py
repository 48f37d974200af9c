"""One labeling out of many."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from napari_strata.clustering.agreement import cluster_sums
from napari_strata.clustering.kmeans import kmeans

FRAGMENTS_PER_CLUSTER = 20


def consensus(labelings: Sequence[np.ndarray], k: int, seed: int) -> np.ndarray:
    """Average linkage on how often two spots share a cluster, without a spots × spots matrix.

    Spots that the labelings treat alike are first pooled into a few fragments.
    """
    votes = _votes(labelings)
    together = (votes.T @ votes).toarray()
    totals = together.diagonal()
    axes = np.linalg.eigh(together - np.outer(totals, totals) / votes.shape[0])[1][:, -3 * k :]
    fragments = kmeans(votes @ axes.astype(np.float32), FRAGMENTS_PER_CLUSTER * k, seed=seed, starts=1, tolerance=1e-4)
    return merge_down(votes, fragments, k)


def support(labelings: Sequence[np.ndarray], labels: np.ndarray) -> np.ndarray:
    """Spots × clusters: among the spots that the labelings put with this one, the share in each cluster."""
    votes = _votes(labelings)
    shares = cluster_sums(votes, labels)[0].T
    return np.asarray(votes @ (shares / np.maximum(shares.sum(axis=1, keepdims=True), 1)) / len(labelings))


def merge_down(values: np.ndarray | sparse.csr_array, labels: np.ndarray, k: int) -> np.ndarray:
    """Join the clusters whose rows have the greatest mean dot product, until k are left."""
    labels = np.unique(labels, return_inverse=True)[1]
    sums, sizes = cluster_sums(values, labels)
    owner = np.arange(len(sizes))
    while len(sizes) > k:
        means = sums / sizes[:, None]
        likeness = means @ means.T
        np.fill_diagonal(likeness, -np.inf)
        kept, gone = sorted(divmod(likeness.argmax(), len(sizes)))
        sums[kept] += sums[gone]
        sizes[kept] += sizes[gone]
        sums, sizes = np.delete(sums, gone, axis=0), np.delete(sizes, gone)
        owner = np.where(owner == gone, kept, owner - (owner > gone))
    return owner[labels].astype(np.int32)


def _votes(labelings: Sequence[np.ndarray]) -> sparse.csr_array:
    """Spots × every labeling's clusters, one-hot."""
    firsts = np.cumsum([0, *(labels.max() + 1 for labels in labelings)], dtype=np.int32)
    columns = (np.column_stack(labelings) + firsts[:-1]).ravel()
    return sparse.csr_array(
        (np.ones(len(columns), np.float32), columns, np.arange(0, len(columns) + 1, len(labelings)))
    )
