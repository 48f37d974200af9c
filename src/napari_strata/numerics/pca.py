"""Principal components of dense or sparse tables."""

from __future__ import annotations

import numpy as np
from scipy import sparse

from napari_strata.core.progress import checkpoint

POWER_ITERATIONS = 5  # as is usual for a randomised SVD
FIT_ROWS = 30_000  # more rows hardly move the leading axes


def principal_components(values: np.ndarray | sparse.csr_array, n: int) -> np.ndarray:
    scores = values @ principal_axes(values, n)
    scores -= scores.mean(axis=0, dtype=np.float64)
    return np.asarray(scores)


def principal_axes(values: np.ndarray | sparse.csr_array, n: int) -> np.ndarray:
    """By subspace iteration, which centres a sparse table without making it dense."""
    fitted = values if values.shape[0] <= FIT_ROWS else values[:: values.shape[0] // FIT_ROWS + 1]
    mean = np.asarray(fitted.mean(axis=0), dtype=np.float32)
    axes = np.random.default_rng(0).standard_normal((len(mean), min(n + 14, len(mean))), dtype=np.float32)
    for _ in range(POWER_ITERATIONS if axes.shape[1] < len(mean) else 1):
        checkpoint()
        axes = np.linalg.qr(fitted.T @ (fitted @ axes - mean @ axes) if axes.shape[1] < len(mean) else axes)[0]
    scores = fitted @ axes
    scores -= scores.mean(axis=0, dtype=np.float64)
    return np.asarray(axes @ rotation(scores, scores.T @ scores)[:, :n])


def rotation(scores: np.ndarray, form: np.ndarray) -> np.ndarray:
    """The form's eigenvectors, largest first, each with the scores' longer tail on its positive side."""
    axes = np.linalg.eigh(form.astype(np.float64))[1][:, ::-1].astype(np.float32)
    rotated = scores @ axes
    return np.asarray(
        axes * np.where(np.einsum("ij,ij,ij->j", rotated, rotated, rotated) < 0, -1, 1).astype(np.float32)
    )
