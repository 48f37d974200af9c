"""The way back from normalised values to the counts that they were made from."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy import sparse

from napari_strata.preprocess.expression import scale_rows

Recovery = Callable[[sparse.csr_array], sparse.csr_array]

LARGEST_LOG = 30  # no logarithm of a count comes near it
LOG_BASES = (None, np.e, 2, 10)  # scaling alone, then the logs of scanpy and Seurat, of scran, and of Monocle


def recovery_for(values: sparse.csr_array) -> Recovery | None:
    """What turns these values into counts, if anything does."""
    if values.data.min() <= 0:
        return None
    if _are_whole(values.data):
        return as_given
    for base in LOG_BASES:
        if _are_whole(in_units_of_smallest(unlogged(values, base)).data):
            return partial(_recovered, base=base)
    return None


def as_given(values: sparse.csr_array) -> sparse.csr_array:
    return values


def unlogged(values: sparse.csr_array, base: float | None) -> sparse.csr_array:
    """Undo ``log(1 + x)`` in this base."""
    if base is None:
        return values
    linear = np.expm1(np.minimum(values.data * np.float32(np.log(base)), LARGEST_LOG))
    return sparse.csr_array((linear, values.indices, values.indptr), shape=values.shape)


def in_units_of_smallest(values: sparse.csr_array) -> sparse.csr_array:
    """A spot's smallest value stands for one count."""
    return scale_rows(values, 1 / smallest_in_rows(values))


def smallest_in_rows(values: sparse.csr_array) -> np.ndarray:
    """1 for an empty row."""
    filled = np.diff(values.indptr) > 0
    smallest = np.ones(values.shape[0])
    smallest[filled] = np.minimum.reduceat(values.data, values.indptr[:-1][filled])
    return smallest


def _recovered(values: sparse.csr_array, base: float | None) -> sparse.csr_array:
    counts = in_units_of_smallest(unlogged(values, base))
    np.rint(counts.data, out=counts.data)
    return counts


def _are_whole(values: np.ndarray) -> bool:
    # Above 2²⁴, every float32 is whole.
    return bool(values.max() < 2**24 and np.allclose(values, np.rint(values), rtol=1e-5, atol=1e-3))
