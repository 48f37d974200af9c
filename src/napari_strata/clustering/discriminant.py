"""Linear discriminant analysis."""

from __future__ import annotations

import numpy as np


def discriminant(values: np.ndarray, memberships: np.ndarray, shrinkage: float) -> tuple[np.ndarray, np.ndarray]:
    """Slopes and offsets of each class's log-likelihood, from rows × classes memberships that may be soft."""
    sizes = memberships.sum(axis=0, dtype=np.float64)
    means = memberships.T @ values / (sizes[:, None] + 1e-3)
    within = (values.T @ values - (means.T * sizes) @ means) / len(values)
    slopes = np.linalg.solve(within + (shrinkage * within.diagonal().mean() + 1e-9) * np.eye(len(within)), means.T)
    return slopes, -(means.T * slopes).sum(axis=0) / 2
