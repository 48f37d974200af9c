"""Global spatial autocorrelation of each column of a table, with row-standardised weights."""

from __future__ import annotations

import numpy as np
from scipy import sparse

from napari_strata.spatial.graph import row_standardised


def morans_i(graph: sparse.csr_array, values: np.ndarray) -> np.ndarray:
    """``I = n / S₀ · Σ w_ij z_i z_j / Σ z_i²`` for centred values z; NaN for a constant column."""
    weights, z = row_standardised(graph), _unit_columns(values)
    return np.asarray(len(z) / weights.sum() * np.einsum("ij,ij->j", z, weights @ z))


def gearys_c(graph: sparse.csr_array, values: np.ndarray) -> np.ndarray:
    """``C = (n − 1) / 2S₀ · Σ w_ij (z_i − z_j)² / Σ z_i²``; NaN for a constant column."""
    weights, z = row_standardised(graph), _unit_columns(values)
    margins = weights.sum(axis=0) + weights.sum(axis=1)
    differences = np.einsum("i,ij,ij->j", margins, z, z) - 2 * np.einsum("ij,ij->j", z, weights @ z)
    return np.asarray((len(z) - 1) / (2 * weights.sum()) * differences)


def _unit_columns(values: np.ndarray) -> np.ndarray:
    columns = np.array(values.T, dtype=np.float64, order="C")
    spread = np.ptp(columns, axis=1, keepdims=True)
    z = (columns - columns.mean(axis=1, keepdims=True)) / np.where(spread > 0, spread, np.nan)
    return np.asarray((z / np.sqrt(np.square(z).sum(axis=1, keepdims=True))).T)
