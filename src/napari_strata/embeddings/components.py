"""Principal components of sparse expression, and their rotation towards what neighbours share."""

from __future__ import annotations

from typing import Literal

import numpy as np
from scipy import sparse

from napari_strata.embeddings.expression import Expression
from napari_strata.errors import StrataError
from napari_strata.progress import checkpoint
from napari_strata.spatial.autocorrelation import sparse_moments
from napari_strata.spatial.layout import Layout
from napari_strata.spatial.smoothing import diffuse

Genes = Literal["spatial", "variable"]

N_GENES = 2000
N_COMPONENTS = 50
LEAST_DETECTED = 0.01
LARGEST_Z = 10
POWER_ITERATIONS = 5
FIT_ROWS = 30_000


def gene_components(expression: Expression, layout: Layout, genes: Genes) -> np.ndarray:
    """Two views that err differently: square roots of spatially variable genes, or z-scored logs of variable ones."""
    values = expression.normalised("sqrt" if genes == "spatial" else "log")
    moments = sparse_moments(layout.graph, values).dropna()
    if moments.empty:
        raise StrataError("No gene varies between the spots; check that the section holds its counts.")
    common = moments["detected"] >= np.clip(LEAST_DETECTED * len(layout), 3, 100)
    moments = moments[common] if common.any() else moments
    merit = moments["variance"] * (moments["moran"] if genes == "spatial" else 1)
    moments = moments.loc[merit.nlargest(N_GENES).index.sort_values()]
    chosen, spread = values[:, moments.index], np.sqrt(moments["variance"].to_numpy(np.float32))
    np.minimum(
        chosen.data, (moments["mean"].to_numpy(np.float32) + LARGEST_Z * spread)[chosen.indices], out=chosen.data
    )
    if genes == "variable":
        chosen.data /= spread[chosen.indices]
    return principal_components(chosen, N_COMPONENTS)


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
    return _along(scores, scores.T @ scores)[:, :n]


def spatial_components(components: np.ndarray, layout: Layout, time: float = 0) -> np.ndarray:
    """Rotated so that the first axes covary most with the surroundings, diffused for that time."""
    shared = components.T @ (layout.average @ diffuse(layout.average, components, time))
    return _along(components, shared + shared.T)


def _along(scores: np.ndarray, form: np.ndarray) -> np.ndarray:
    """Scores on the form's eigenvectors, largest first, each with its longer tail on the positive side."""
    rotated = scores @ np.linalg.eigh(form.astype(np.float64))[1][:, ::-1].astype(np.float32)
    return np.asarray(
        rotated * np.where(np.einsum("ij,ij,ij->j", rotated, rotated, rotated) < 0, -1, 1).astype(np.float32)
    )
