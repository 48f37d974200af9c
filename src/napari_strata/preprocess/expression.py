"""Counts of genes, and normalised copies of them."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd
from scipy import sparse

from napari_strata.numerics.kernel import kernel

Transform = Literal["log", "sqrt"]

ROWS_PER_BLOCK, ENTRIES_PER_BLOCK = 20_000, 4_000_000  # a few milliseconds of work, and tens of megabytes


@dataclass(frozen=True)
class Expression:
    values: sparse.csr_array
    var: pd.DataFrame
    source: str
    are_counts: bool  # otherwise the values are already transformed, and are used as they are

    @cached_property
    def depth(self) -> np.ndarray:
        return np.asarray(self.values.sum(axis=1)) if self.are_counts else np.ones(self.values.shape[0], np.float32)

    @property
    def rows_per_block(self) -> int:
        """Fewer where spots are deep."""
        return min(ROWS_PER_BLOCK, ENTRIES_PER_BLOCK * self.values.shape[0] // max(self.values.nnz, 1) + 1)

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


@dataclass(frozen=True)
class EvenedExpression(Expression):
    """Several sections' counts, which are corrected as rows are taken out, so that no second copy of all is held."""

    factors: np.ndarray  # sections × genes
    sections: np.ndarray  # each row's

    def of_rows(self, rows: np.ndarray | slice) -> Expression:
        taken = self.values[rows].copy() if isinstance(rows, slice) else self.values[rows]
        _scale_entries(taken.indptr, taken.indices, taken.data, self.sections[rows], self.factors)
        return Expression(taken, self.var, self.source, self.are_counts)


@kernel
def _scale_entries(
    starts: np.ndarray, genes: np.ndarray, values: np.ndarray, sections: np.ndarray, factors: np.ndarray
) -> None:
    for row in range(len(sections)):
        for entry in range(starts[row], starts[row + 1]):
            values[entry] *= factors[sections[row], genes[entry]]


def scale_rows(values: sparse.csr_array, factors: np.ndarray) -> sparse.csr_array:
    data, sizes = np.empty(values.nnz, np.float32), np.diff(values.indptr)
    for first in range(0, len(sizes), ROWS_PER_BLOCK):  # repeat holds the GIL, and with it the window
        rows = slice(first, min(first + ROWS_PER_BLOCK, len(sizes)))
        entries = slice(values.indptr[rows.start], values.indptr[rows.stop])
        np.multiply(values.data[entries], np.repeat(factors[rows].astype(np.float32), sizes[rows]), out=data[entries])
    return sparse.csr_array((data, values.indices, values.indptr), shape=values.shape)
