"""Labellings as votes, and merging clusters."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from napari_strata.numerics.agreement import cluster_sums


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
