"""Global spatial autocorrelation of each column of a table, with row-standardised weights."""

from __future__ import annotations

from functools import partial

import numpy as np
import pandas as pd
from scipy import sparse

from napari_strata.numerics.kernel import kernel
from napari_strata.numerics.parallel import over_rows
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


def sparse_moments(graph: sparse.csr_array, values: sparse.csr_array) -> pd.DataFrame:
    """For each column of a sparse table: ``detected``, ``mean``, ``variance``, ``kurtosis`` and Moran's I."""
    weights, n = row_standardised(graph), values.shape[0]
    margins = weights.sum(axis=0) + weights.sum(axis=1)
    arrays = (weights.indptr, weights.indices, weights.data, margins, values.indptr, values.indices, values.data)
    sums = sum(over_rows(partial(_sparse_sums, *arrays, values.shape[1]), n, max(n // 64, 1024)))
    detected, mean, second, third, fourth, on_margins, lagged = np.transpose(sums) / n
    variance = second - mean**2
    variance[variance <= 1e-9 * second] = np.nan
    covariance = (lagged - mean * on_margins) * n / weights.sum() + mean**2
    kurtosis = (fourth - 4 * mean * third + 6 * mean**2 * second - 3 * mean**4) / variance**2
    return pd.DataFrame(
        {"detected": np.rint(detected * n), "mean": mean, "variance": variance, "kurtosis": kurtosis,
         "moran": covariance / variance}
    )  # fmt: skip


def moran_z(graph: sparse.csr_array, moran: np.ndarray, kurtosis: np.ndarray | float) -> np.ndarray:
    """Moran's I in standard deviations above what shuffled values give (Cliff and Ord's moments)."""
    weights, n = row_standardised(graph), float(graph.shape[0])
    s0, s1 = weights.sum(), (weights + weights.T).power(2).sum() / 2
    s2 = np.square(weights.sum(axis=0) + weights.sum(axis=1)).sum()
    normal = n * ((n * n - 3 * n + 3) * s1 - n * s2 + 3 * s0**2)
    tails = (n * n - n) * s1 - 2 * n * s2 + 6 * s0**2
    variance = (normal - kurtosis * tails) / max((n - 1) * (n - 2) * (n - 3) * s0**2, 1) - 1 / (n - 1) ** 2
    return np.asarray((moran + 1 / (n - 1)) / np.sqrt(np.maximum(variance, 1e-30)))


@kernel
def _sparse_sums(
    neighbour_starts: np.ndarray,
    neighbours: np.ndarray,
    weights: np.ndarray,
    margins: np.ndarray,
    starts: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
    width: int,
    start: int,
    stop: int,
) -> np.ndarray:
    sums, lag = np.zeros((width, 7)), np.zeros(width)
    for i in range(start, stop):
        own = range(starts[i], starts[i + 1])
        for entry in own:
            lag[np.uint32(columns[entry])] = 0
        for edge in range(neighbour_starts[i], neighbour_starts[i + 1]):
            j, weight = neighbours[edge], weights[edge]
            for entry in range(np.uint64(starts[j]), np.uint64(starts[j + 1])):
                lag[np.uint32(columns[entry])] += weight * values[entry]
        for entry in own:
            column, value = np.uint32(columns[entry]), np.float64(values[entry])
            for at, term in enumerate((1.0 * (value != 0), value, value**2, value**3, value**4)):
                sums[column, at] += term
            sums[column, 5] += margins[i] * value
            sums[column, 6] += lag[column] * value
    return sums
