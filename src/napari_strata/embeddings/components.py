"""Components of sparse expression, and their rotation towards what neighbours share."""

from __future__ import annotations

from typing import Literal

import numpy as np
from scipy import sparse

from napari_strata.errors import StrataError
from napari_strata.parallel import over_rows
from napari_strata.pca import principal_axes, rotation
from napari_strata.preprocess.expression import ROWS_PER_BLOCK, Expression, Transform
from napari_strata.spatial.autocorrelation import sparse_moments
from napari_strata.spatial.layout import Layout
from napari_strata.spatial.smoothing import diffuse

Genes = Literal["spatial", "variable"]

N_GENES = 2000
N_COMPONENTS, N_SPATIAL = 50, 15
LEAST_DETECTED = 0.01
LARGEST_Z = 10


def gene_components(expression: Expression, layout: Layout, genes: Genes) -> np.ndarray:
    """Two views that err differently: square roots of spatially variable genes, or z-scored logs of variable ones.

    The expression is in the section's order, and the components in the layout's.
    """
    transform: Transform = "sqrt" if genes == "spatial" else "log"
    fitted = expression.of_rows(layout.sample.rows)
    values = fitted.normalised(transform)
    moments = sparse_moments(layout.sample.graph, values).dropna()
    if moments.empty:
        raise StrataError("No gene varies between the spots; check that the section holds its counts.")
    common = moments["detected"] >= np.clip(LEAST_DETECTED * len(layout), 3, 100)
    moments = moments[common] if common.any() else moments
    merit = moments["variance"] * (moments["moran"] if genes == "spatial" else 1)
    moments = moments.loc[merit.nlargest(N_GENES).index.sort_values()]
    spread = np.sqrt(moments["variance"].to_numpy(np.float32))
    highest = moments["mean"].to_numpy(np.float32) + LARGEST_Z * spread

    def chosen(normalised: sparse.csr_array) -> sparse.csr_array:
        kept = normalised[:, moments.index]
        np.minimum(kept.data, highest[kept.indices], out=kept.data)
        if genes == "variable":
            kept.data /= spread[kept.indices]
        return kept

    def project(start: int, stop: int) -> np.ndarray:
        block = expression.of_rows(layout.rows[start:stop])
        return np.asarray(chosen(block.normalised(transform, fitted.usual_depth)) @ axes)

    axes = principal_axes(values := chosen(values), N_COMPONENTS)
    scores = (
        values @ axes if layout.sample is layout else np.concatenate(over_rows(project, len(layout), ROWS_PER_BLOCK))
    )
    scores -= scores.mean(axis=0, dtype=np.float64)
    return np.asarray(scores)


def spatial_components(components: np.ndarray, layout: Layout, time: float = 0) -> np.ndarray:
    """The axes that covary most with the surroundings, diffused for that time."""
    fitted, average = components[layout.sampled], layout.sample.average
    shared = fitted.T @ (average @ diffuse(average, fitted, time))
    return np.asarray(components @ rotation(fitted, shared + shared.T)[:, :N_SPATIAL])
