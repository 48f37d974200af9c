"""Components of sparse expression, and their rotation towards what neighbours share."""

from __future__ import annotations

from typing import Literal

import numpy as np

from napari_strata.embeddings.expression import Expression
from napari_strata.errors import StrataError
from napari_strata.pca import principal_components, rotation
from napari_strata.spatial.autocorrelation import sparse_moments
from napari_strata.spatial.layout import Layout
from napari_strata.spatial.smoothing import diffuse

Genes = Literal["spatial", "variable"]

N_GENES = 2000
N_COMPONENTS = 50
LEAST_DETECTED = 0.01
LARGEST_Z = 10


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


def spatial_components(components: np.ndarray, layout: Layout, time: float = 0) -> np.ndarray:
    """Rotated so that the first axes covary most with the surroundings, diffused for that time."""
    shared = components.T @ (layout.average @ diffuse(layout.average, components, time))
    return np.asarray(components @ rotation(components, shared + shared.T))
