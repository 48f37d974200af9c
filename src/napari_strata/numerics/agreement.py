"""Compares labellings. Labels are numbers from 0; a negative one is missing."""

from __future__ import annotations

import numpy as np
from scipy import sparse

from napari_strata.numerics.kernel import kernel


def contingency(first: np.ndarray, second: np.ndarray, shape: tuple[int, int] | None = None) -> np.ndarray:
    """How many spots have each pair of labels."""
    table = np.zeros(shape or (int(first.max()) + 1, int(second.max()) + 1))
    _count_pairs(first.astype(np.int32, copy=False), second.astype(np.int32, copy=False), table)
    return table


def adjusted_rand(first: np.ndarray, second: np.ndarray) -> float:
    table = contingency(first, second)
    both, ours, theirs, every = (
        float((sizes * (sizes - 1)).sum()) for sizes in (table, table.sum(axis=1), table.sum(axis=0), table.sum())
    )
    chance = ours * theirs / max(every, 1)
    return (both - chance) / room if (room := (ours + theirs) / 2 - chance) else 1.0


def cluster_sums(
    values: np.ndarray | sparse.csr_array, labels: np.ndarray, k: int = 0
) -> tuple[np.ndarray, np.ndarray]:
    """The sum of the rows with each label, and their number, for at least k labels."""
    sizes = np.bincount(labels, minlength=k)
    parts = np.ones(len(labels), np.float32), labels, np.arange(len(labels) + 1)
    members = sparse.csc_array(parts, (len(sizes), len(labels))).tocsr()
    sums = members @ values
    return sums.toarray() if sparse.issparse(sums) else sums, sizes


@kernel
def _count_pairs(first: np.ndarray, second: np.ndarray, table: np.ndarray) -> None:
    for i in range(len(first)):
        if first[i] >= 0 and second[i] >= 0:
            table[first[i], second[i]] += 1
