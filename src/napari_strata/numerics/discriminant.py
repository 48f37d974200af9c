"""Linear discriminant analysis."""

from __future__ import annotations

import numpy as np

from napari_strata.numerics.points import standardised


def discriminant(values: np.ndarray, memberships: np.ndarray, shrinkage: float) -> tuple[np.ndarray, np.ndarray]:
    """Slopes and offsets of each class's log-likelihood, from rows × classes memberships that may be soft."""
    sizes = memberships.sum(axis=0, dtype=np.float64)
    means = memberships.T @ values / (sizes[:, None] + 1e-3)
    within = (values.T @ values - (means.T * sizes) @ means) / len(values)
    slopes = np.linalg.solve(within + (shrinkage * within.diagonal().mean() + 1e-9) * np.eye(len(within)), means.T)
    return slopes, -(means.T * slopes).sum(axis=0) / 2


def extended(values: np.ndarray, fitted: np.ndarray | slice, labels: np.ndarray) -> np.ndarray:
    """Rows × labels: each row's probability of the labels that the ``fitted`` rows have."""
    values, memberships = standardised(values), np.eye(labels.max() + 1, dtype=np.float32)[labels]
    slopes, offsets = discriminant(values[fitted], memberships, shrinkage=0.01)
    chances = values @ slopes.astype(np.float32)
    chances += offsets + np.log(memberships.mean(axis=0) + 1e-12)
    chances -= chances.max(axis=1, keepdims=True)
    np.exp(chances, out=chances)
    chances /= chances.sum(axis=1, keepdims=True)
    return np.asarray(chances)
