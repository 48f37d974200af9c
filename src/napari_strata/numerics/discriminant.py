"""Linear discriminant analysis."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from napari_strata.numerics.parallel import over_rows
from napari_strata.numerics.points import standardised

ROWS_PER_BLOCK = 20_000  # whose scores stay in the cache


def discriminant(
    values: np.ndarray, memberships: np.ndarray, shrinkage: float, weights: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Slopes and offsets of each class's log-likelihood, from rows × classes memberships that may be soft."""
    weighted = values if weights is None else values * weights[:, None]
    sizes = memberships.sum(axis=0, dtype=np.float64) if weights is None else weights @ memberships
    means = memberships.T @ weighted / (sizes[:, None] + 1e-3)
    within = (values.T @ weighted - (means.T * sizes) @ means) / (len(values) if weights is None else weights.sum())
    slopes = np.linalg.solve(within + (shrinkage * within.diagonal().mean() + 1e-9) * np.eye(len(within)), means.T)
    return slopes, -(means.T * slopes).sum(axis=0) / 2


def probabilities(
    values: np.ndarray,
    slopes: np.ndarray,
    offsets: np.ndarray,
    keep: Callable[[np.ndarray, slice], np.ndarray] = lambda chances, _: chances,
    extra: Callable[[slice], np.ndarray | float] = lambda _: 0,
) -> np.ndarray:
    """Rows × classes, or what ``keep`` takes of each block of rows. ``extra`` adds to a block's log-likelihoods."""
    slopes, offsets = slopes.astype(np.float32), offsets.astype(np.float32)

    def of_block(start: int, stop: int) -> np.ndarray:
        rows = slice(start, stop)
        chances = np.ascontiguousarray((values[rows] @ slopes + offsets + extra(rows)).T)  # reducing rows is slow
        chances -= chances.max(axis=0)
        np.exp(chances, out=chances)
        chances /= chances.sum(axis=0)
        return keep(chances.T, rows)

    return np.concatenate(over_rows(of_block, len(values), ROWS_PER_BLOCK))


def extended(values: np.ndarray, fitted: np.ndarray | slice, labels: np.ndarray) -> np.ndarray:
    """Each row's likeliest label, of those that the ``fitted`` rows have."""
    values, memberships = standardised(values), np.eye(labels.max() + 1, dtype=np.float32)[labels]
    slopes, offsets = discriminant(values[fitted], memberships, shrinkage=0.01)
    offsets += np.log(memberships.mean(axis=0) + 1e-12)
    return probabilities(values, slopes, offsets, lambda chances, _: chances.argmax(axis=1))
