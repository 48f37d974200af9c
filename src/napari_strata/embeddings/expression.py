"""Finds an AnnData's raw counts and normalises copies of them. The user's matrices are never changed."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd
from scipy import sparse

from napari_strata.errors import StrataError

if TYPE_CHECKING:
    from anndata import AnnData

Transform = Literal["log", "sqrt"]

PROBED_ROWS = 500
LARGEST_LOG = 30
ROWS_PER_BLOCK = 20_000


@dataclass(frozen=True)
class Expression:
    values: sparse.csr_array
    var: pd.DataFrame
    source: str
    are_counts: bool  # otherwise the values are already transformed, and are used as they are

    @cached_property
    def depth(self) -> np.ndarray:
        return np.asarray(self.values.sum(axis=1)) if self.are_counts else np.ones(self.values.shape[0], np.float32)

    def of_rows(self, rows: np.ndarray | slice) -> Expression:
        return Expression(self.values[rows], self.var, self.source, self.are_counts)

    @cached_property
    def usual_depth(self) -> float:
        return float(np.median(self.depth[self.depth > 0]))

    def normalised(self, transform: Transform = "log", depth: float | None = None) -> sparse.csr_array:
        """Counts scaled to this depth or to their median one, then ``log1p`` or the square root."""
        if not self.are_counts:
            return self.values
        scaled = scale_rows(self.values, (depth or self.usual_depth) / np.maximum(self.depth, 1e-9))
        (np.log1p if transform == "log" else np.sqrt)(scaled.data, out=scaled.data)
        return scaled


def has_expression(table: AnnData) -> bool:
    return any(_probe(matrix).nnz for _, matrix, _ in _matrices(table))


def expression_of(table: AnnData, name: str = "The section") -> Expression:
    """Raw counts from ``X``, a layer or ``raw``; failing that, counts recovered from normalised values.

    What is left is taken as counts if it looks linear, and as already transformed if it is small or negative.
    """
    matrices = [
        (source, matrix, var, probe) for source, matrix, var in _matrices(table) if (probe := _probe(matrix)).nnz
    ]
    if not matrices:
        raise StrataError(f"{name} has no counts; open it with its count matrix, or add embeddings.")
    for undo in (_as_given, _unscaled, _unlogged):
        for source, matrix, var, probe in matrices:
            if probe.data.min() > 0 and _are_whole(undo(probe).data):
                counts = undo(_finite(matrix, f"{name}'s {source}"))
                if undo is not _as_given:
                    np.rint(counts.data, out=counts.data)
                return Expression(counts, var, source, are_counts=True)
    source, matrix, var, probe = matrices[0]
    looks_linear = bool(probe.data.min() > 0 and probe.data.max() > LARGEST_LOG)
    return Expression(_finite(matrix, f"{name}'s {source}"), var, source, are_counts=looks_linear)


def counts_of(table: AnnData, name: str) -> Expression:
    """For models of counts. Logged values from which no counts can be recovered are made linear again."""
    found = expression_of(table, name)
    if found.values.data.min() < 0:
        raise StrataError(f"{name} has negative values, as scaled data do; put its raw counts in X, a layer or raw.")
    if found.are_counts:
        return found
    return Expression(found.values.expm1(), found.var, found.source, are_counts=True)


def scale_rows(values: sparse.csr_array, factors: np.ndarray) -> sparse.csr_array:
    data, sizes = np.empty(values.nnz, np.float32), np.diff(values.indptr)
    for first in range(0, len(sizes), ROWS_PER_BLOCK):  # repeat holds the GIL, and with it the window
        rows = slice(first, min(first + ROWS_PER_BLOCK, len(sizes)))
        entries = slice(values.indptr[rows.start], values.indptr[rows.stop])
        np.multiply(values.data[entries], np.repeat(factors[rows].astype(np.float32), sizes[rows]), out=data[entries])
    return sparse.csr_array((data, values.indices, values.indptr), shape=values.shape)


def _matrices(table: AnnData) -> list[tuple[str, Any, pd.DataFrame]]:
    """Where expression may be, the likeliest place for raw counts first."""
    names = sorted((name for name in table.layers if name), key=lambda name: "count" not in name.lower())
    found = [("X", table.X, table.var), *((f"layers[{name!r}]", table.layers[name], table.var) for name in names)]
    if table.raw is not None:
        found.append(("raw", table.raw.X, table.raw.var))
    return [entry for entry in found if entry[1] is not None and entry[1].shape[1]]


def _probe(matrix: Any) -> sparse.csr_array:
    rows = sparse.csr_array(matrix[:: matrix.shape[0] // PROBED_ROWS + 1], dtype=np.float32, copy=True)
    rows.data = np.nan_to_num(rows.data)
    rows.eliminate_zeros()
    return rows


def _finite(matrix: Any, name: str) -> sparse.csr_array:
    values = sparse.csr_array(matrix.to_memory() if hasattr(matrix, "to_memory") else matrix, dtype=np.float32)
    if not np.isfinite(values.data).all():
        raise StrataError(f"{name} holds NaN or infinite values; replace them or remove those genes.")
    if not (values.has_canonical_format and values.data.all()):
        values = values.copy()  # SciPy would tidy the user's own arrays in place
        values.sum_duplicates()
        values.eliminate_zeros()
    return values


def _are_whole(values: np.ndarray) -> bool:
    return bool(values.max() < 2**24 and np.allclose(values, np.rint(values), rtol=1e-5, atol=1e-3))


def _as_given(values: sparse.csr_array) -> sparse.csr_array:
    return values


def _unscaled(values: sparse.csr_array) -> sparse.csr_array:
    """A row's smallest value stands for one count."""
    filled = np.diff(values.indptr) > 0
    smallest = np.ones(values.shape[0])
    smallest[filled] = np.minimum.reduceat(values.data, values.indptr[:-1][filled])
    return scale_rows(values, 1 / smallest)


def _unlogged(values: sparse.csr_array) -> sparse.csr_array:
    linear = np.expm1(np.minimum(values.data, LARGEST_LOG))
    return _unscaled(sparse.csr_array((linear, values.indices, values.indptr), shape=values.shape))
