"""Components of sparse expression, and their rotation towards what neighbours share."""

from __future__ import annotations

from typing import Literal

import numpy as np
from scipy import sparse

from napari_strata.core.errors import StrataError
from napari_strata.numerics.parallel import over_rows
from napari_strata.numerics.pca import principal_axes, rotation
from napari_strata.preprocess.depth import DepthEffect
from napari_strata.preprocess.expression import Expression, Transform, scale_rows
from napari_strata.spatial.autocorrelation import sparse_moments
from napari_strata.spatial.smoothing import diffuse
from napari_strata.spatial.spot_graph import SpotGraph

Genes = Literal["spatial", "variable"]

N_GENES = 2000  # the field's usual number of variable genes
N_COMPONENTS, N_SPATIAL = 50, 15  # scanpy's default, and the few of them that vary in space
LEAST_DETECTED = 0.01  # of the spots; rarer genes are mostly noise once scaled
SPECK = 4  # so many extreme spots are clipped, or smoothing would spread them into a domain
LARGEST_Z = 10  # as Seurat clips, so that a rare gene's few counts do not dominate


def gene_components(
    expression: Expression, spot_graph: SpotGraph, genes: Genes, *, keep_depth: bool = False
) -> np.ndarray:
    """Two views that err differently: square roots of spatially variable genes, or z-scored logs of variable ones.

    The expression is in the section's order, and the components in the spot graph's. What depth alone does to them is
    taken out, unless it is to be kept.
    """
    transform: Transform = "sqrt" if genes == "spatial" else "log"
    fitted = expression.of_rows(spot_graph.sample.rows)
    values = fitted.normalised(transform)
    moments = sparse_moments(spot_graph.sample.connectivities, values).dropna()
    if moments.empty:
        raise StrataError("No gene varies between the spots; check that the section holds its counts.")
    common = moments["detected"] >= np.clip(LEAST_DETECTED * len(spot_graph), 3, 100)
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

    def shares(counts: Expression) -> sparse.csr_array:
        return scale_rows(counts.values[:, moments.index], 1 / np.maximum(counts.depth, 1e-9))

    def project(start: int, stop: int) -> np.ndarray:
        block = expression.of_rows(spot_graph.rows[start:stop])
        scores = chosen(block.normalised(transform, fitted.usual_depth)) @ axes
        return np.asarray(scores if effect is None else scores - effect.of(shares(block), block.depth))

    axes, effect = principal_axes(values := chosen(values), N_COMPONENTS), None
    scores = values @ axes
    if expression.are_counts and not keep_depth:
        linear = shares(fitted)
        like_spread = _spread_of(values) / np.maximum(_spread_of(linear), 1e-12)
        effect = DepthEffect(scores, linear, axes * like_spread[:, None], fitted.depth)
        scores -= effect.of(linear, fitted.depth)
    if spot_graph.sample is not spot_graph:
        scores = np.concatenate(over_rows(project, len(spot_graph), expression.rows_per_block))
    if (rank := min(SPECK, len(scores) // 40)) > 0:
        sample = np.partition(scores[spot_graph.sampled], [rank, -rank - 1], axis=0)
        scores.clip(sample[rank], sample[-rank - 1], out=scores)
    scores -= scores.mean(axis=0, dtype=np.float64)
    return np.asarray(scores)


def _spread_of(values: sparse.csr_array) -> np.ndarray:
    return np.asarray(np.sqrt(np.maximum(values.power(2).mean(axis=0) - values.mean(axis=0) ** 2, 0)))


def spatial_components(components: np.ndarray, spot_graph: SpotGraph, diffusion_time: float = 0) -> np.ndarray:
    """The axes that covary most with the surroundings, diffused for that time."""
    fitted, average = components[spot_graph.sampled], spot_graph.sample.average
    shared = fitted.T @ (average @ diffuse(average, fitted, diffusion_time))
    return np.asarray(components @ rotation(fitted, shared + shared.T)[:, :N_SPATIAL])
