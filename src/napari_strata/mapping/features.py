"""Counts of the shared genes as inputs that mean the same on both platforms."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

LARGEST_Z = 6
ROWS_PER_CHUNK = 8192


def z_scores(values: np.ndarray) -> np.ndarray:
    return np.asarray(
        ((values - values.mean(axis=0)) / (values.std(axis=0) + 1e-3)).clip(-LARGEST_Z, LARGEST_Z), dtype=np.float32
    )


def unit_rows(values: np.ndarray) -> np.ndarray:
    return np.asarray(values / (np.linalg.norm(values, axis=1, keepdims=True) + 1e-9))


def log_normalised(counts: np.ndarray) -> np.ndarray:
    depth = np.maximum(counts.sum(axis=1, keepdims=True), 1)
    return np.asarray(np.log1p(counts * (np.median(depth) / depth)))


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

    def features(self, counts: np.ndarray | sparse.csr_array) -> np.ndarray:
        features = np.empty(counts.shape, np.float32)
        for start in range(0, len(features), ROWS_PER_CHUNK):
            rows = counts[start : start + ROWS_PER_CHUNK]
            values = _relative(rows if isinstance(rows, np.ndarray) else rows.toarray(), self.weights)
            features[start : start + ROWS_PER_CHUNK] = ((values - self.mean) / self.spread).clip(-LARGEST_Z, LARGEST_Z)
        return features


def _relative(counts: np.ndarray, weights: np.ndarray) -> np.ndarray:
    damped = counts * weights
    return np.asarray(np.log1p(damped * (counts.shape[1] / np.maximum(damped.sum(axis=1, keepdims=True), 1e-3))))
