"""Counts of the shared genes as inputs that mean the same on both platforms."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from napari_strata.numerics.parallel import over_rows
from napari_strata.preprocess.expression import scale_rows

LARGEST_Z = 6  # so that a rare gene's few counts do not dominate a distance
ROWS_PER_CHUNK = 2048  # a dense chunk stays at a few megabytes


def z_scores(values: np.ndarray) -> np.ndarray:
    return np.asarray(
        ((values - values.mean(axis=0)) / (values.std(axis=0) + 1e-3)).clip(-LARGEST_Z, LARGEST_Z), dtype=np.float32
    )


def log_normalised(counts: np.ndarray, usual_depth: float | None = None) -> np.ndarray:
    depth = np.maximum(counts.sum(axis=1, keepdims=True), 1)
    return np.asarray(np.log1p(counts * ((usual_depth or np.median(depth)) / depth)))


def centred_within(values: np.ndarray, batch: np.ndarray | None) -> np.ndarray:
    """Removes each batch's mean, in place."""
    for label in () if batch is None else np.unique(batch):
        values[batch == label] -= values[batch == label].mean(axis=0)
    return values


@dataclass(frozen=True)
class Platform:
    """One platform's terms: how well it captures each gene, and each gene's usual level and spread."""

    weights: np.ndarray
    mean: np.ndarray
    spread: np.ndarray

    @classmethod
    def of(cls, counts: np.ndarray) -> Self:
        # Damping abundant genes keeps one of them, or its ambient RNA, from setting every cell's size.
        weights = (counts.mean(axis=0) + 1e-3) ** -0.5
        values = _relative(counts, weights)
        return cls(weights, values.mean(axis=0), values.std(axis=0) + 1e-3)

    def features(
        self, counts: np.ndarray | sparse.csr_array, then: Callable[[np.ndarray], np.ndarray] = np.asarray
    ) -> np.ndarray:
        """``then`` is applied to each block of rows, so that a large section's features never exist at once."""

        def of_block(block: np.ndarray) -> np.ndarray:
            values = (_relative(block, self.weights) - self.mean) / self.spread
            return then(values.clip(-LARGEST_Z, LARGEST_Z).astype(np.float32, copy=False))

        return in_blocks(of_block, counts)

    def projected(self, counts: sparse.csr_array, axes: np.ndarray) -> np.ndarray:
        """``features(counts) @ axes``, at the cost of the non-zero counts alone."""
        zero = (-self.mean / self.spread).clip(-LARGEST_Z).astype(np.float32)

        def of_rows(start: int, stop: int) -> np.ndarray:
            block = counts[start:stop]
            block = sparse.csr_array(
                (block.data * self.weights[block.indices], block.indices, block.indptr), block.shape
            )
            block = scale_rows(block, block.shape[1] / np.maximum(block.sum(axis=1), 1e-3))
            below = zero[block.indices]
            block.data = np.minimum(np.log1p(block.data) / self.spread[block.indices], LARGEST_Z - below)
            return np.asarray(block @ axes + zero @ axes)

        return np.concatenate(over_rows(of_rows, counts.shape[0], 2 * ROWS_PER_CHUNK))


def in_blocks(function: Callable[[np.ndarray], np.ndarray], counts: np.ndarray | sparse.csr_array) -> np.ndarray:
    """A function of dense rows, applied to counts that may be sparse."""

    def of_rows(start: int, stop: int) -> np.ndarray:
        rows = counts[start:stop]
        return function(rows if isinstance(rows, np.ndarray) else rows.toarray())

    return np.concatenate(over_rows(of_rows, counts.shape[0], ROWS_PER_CHUNK))


def _relative(counts: np.ndarray, weights: np.ndarray) -> np.ndarray:
    damped = counts * weights
    return np.asarray(np.log1p(damped * (counts.shape[1] / np.maximum(damped.sum(axis=1, keepdims=True), 1e-3))))
