"""The inner loop that k-means and the Gaussian mixture share.

A section's domains come from hundreds of small fits on several threads, where scikit-learn's overhead
and its hold on the GIL would take most of the time.
"""

from __future__ import annotations

from copy import copy
from typing import NamedTuple

import numpy as np

from napari_strata.core.progress import checkpoint
from napari_strata.numerics.kernel import exp2, vector_kernel

BLOCK = 256  # points whose scores stay in the first-level cache


class Assignment(NamedTuple):
    labels: np.ndarray
    sizes: np.ndarray
    sums: np.ndarray
    fit: float  # the mean over points of the best score

    @property
    def means(self) -> np.ndarray:
        return np.asarray(self.sums / np.maximum(self.sizes, 1e-9)[:, None])


class Points:
    """An embedding, centred and scaled to a total variance of one."""

    def __init__(self, embedding: np.ndarray) -> None:
        centred = standardised(embedding)
        self.n, self.dimensions = centred.shape
        self.columns = np.ascontiguousarray(centred.T)

    def assign(self, slopes: np.ndarray, offsets: np.ndarray, *, soft: bool) -> Assignment:
        """Give each point to the cluster c with the highest ``slopes[c] · x + offsets[c]``, or share it by softmax."""
        checkpoint()
        slopes = np.ascontiguousarray(slopes, dtype=np.float32)
        return Assignment(*_assign(self.columns, slopes, offsets.astype(np.float32), soft))

    def thinned(self, most: int) -> Points:
        part = copy(self)
        part.columns = np.ascontiguousarray(self.columns[:, :: self.n // most + 1])
        part.n = part.columns.shape[1]
        return part

    def spread_seeds(self, k: int, rng: np.random.Generator) -> np.ndarray:
        """Greedy k-means++."""
        return np.asarray(self.columns[:, _spread_seeds(self.columns, rng.random((k, 3)))].T)


def standardised(embedding: np.ndarray) -> np.ndarray:
    centred = embedding - embedding.mean(axis=0, dtype=np.float64)
    centred /= max(centred.max(), -centred.min()) or 1
    centred /= np.sqrt(np.einsum("ij,ij->", centred, centred) / len(centred)) or 1
    return np.asarray(centred, dtype=np.float32)


@vector_kernel
def _assign(
    columns: np.ndarray, slopes: np.ndarray, offsets: np.ndarray, soft: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray, float]:
    (k, dimensions), n = slopes.shape, columns.shape[1]
    labels, sizes, sums, fit = np.zeros(n, np.int32), np.zeros(k), np.zeros((k, dimensions)), 0.0
    shares, best, total = np.empty((k, BLOCK), np.float32), np.empty(BLOCK, np.float32), np.empty(BLOCK, np.float32)
    for first in range(0, n, BLOCK):
        size, start = min(BLOCK, n - first), np.uint64(first)
        chosen = labels[first : first + size]
        for i in range(size):
            best[i], total[i] = -1e30, 0
        for c in range(k):
            for i in range(size):
                shares[c, i] = offsets[c]
            for axis in range(dimensions):
                slope = slopes[c, axis]
                for i in range(size):
                    shares[c, i] += slope * columns[axis, start + np.uint64(i)]
            for i in range(size):
                chosen[i] = c if shares[c, i] > best[i] else chosen[i]
                best[i] = max(best[i], shares[c, i])
        for c in range(k):
            if soft:
                for i in range(size):
                    shares[c, i] = exp2(np.float32(1 / np.log(2)) * (shares[c, i] - best[i]))
                    total[i] += shares[c, i]
            else:
                for i in range(size):
                    shares[c, i], total[i] = chosen[i] == c, 1
        for i in range(size):
            fit += best[i]
            total[i] = np.float32(1) / total[i]
        for c in range(k):
            weight = np.float32(0)
            for i in range(size):
                shares[c, i] *= total[i]
                weight += shares[c, i]
            sizes[c] += weight
            for axis in range(dimensions):
                weighted = np.float32(0)
                for i in range(size):
                    weighted += shares[c, i] * columns[axis, start + np.uint64(i)]
                sums[c, axis] += weighted
    return labels, sizes, sums, fit / n


@vector_kernel
def _spread_seeds(columns: np.ndarray, draws: np.ndarray) -> np.ndarray:
    n = columns.shape[1]
    seeds = np.empty(len(draws), np.int64)
    nearest, trial, kept = np.full(n, np.float32(1e20)), np.empty(n, np.float32), np.empty(n, np.float32)
    cost = 1e20 * n
    for c in range(len(draws)):
        least = 1e300
        for draw in draws[c]:
            seed, left = 0, draw * cost - nearest[0]
            while left > 0 and seed < n - 1:
                seed += 1
                left -= nearest[seed]
            for i in range(n):
                trial[i] = 0
            for column in columns:
                centre = column[seed]
                for i in range(n):
                    trial[i] += (column[i] - centre) ** 2
            total = 0.0
            for i in range(n):
                trial[i] = min(trial[i], nearest[i])
                total += trial[i]
            if total < least:
                least, seeds[c], kept, trial = total, seed, trial, kept
        nearest, kept, cost = kept, nearest, least
    return seeds
