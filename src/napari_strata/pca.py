"""Principal components of dense or sparse tables."""

from __future__ import annotations

import numpy as np
from scipy import sparse

from napari_strata.progress import checkpoint

POWER_ITERATIONS = 5
FIT_ROWS = 30_000


def principal_components(values: np.ndarray | sparse.csr_array, n: int) -> np.ndarray:
    """By subspace iteration, which centres a sparse table without making it dense."""
    fitted = values[:: values.shape[0] // FIT_ROWS + 1]
    mean = np.asarray(fitted.mean(axis=0), dtype=np.float32)
    axes = np.random.default_rng(0).standard_normal((len(mean), min(n + 14, len(mean))), dtype=np.float32)
    for _ in range(POWER_ITERATIONS if axes.shape[1] < len(mean) else 1):
        checkpoint()
        axes = np.linalg.qr(fitted.T @ (fitted @ axes - mean @ axes) if axes.shape[1] < len(mean) else axes)[0]
    scores = values @ axes
    scores -= scores.mean(axis=0, dtype=np.float64)
    return along_axes(scores, scores.T @ scores)[:, :n]


def along_axes(scores: np.ndarray, form: np.ndarray) -> np.ndarray:
    """Scores on the form's eigenvectors, largest first, each with its longer tail on the positive side."""
    rotated = scores @ np.linalg.eigh(form.astype(np.float64))[1][:, ::-1].astype(np.float32)
    return np.asarray(
        rotated * np.where(np.einsum("ij,ij,ij->j", rotated, rotated, rotated) < 0, -1, 1).astype(np.float32)
    )
