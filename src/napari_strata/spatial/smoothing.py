"""Diffusion over the tissue, and how much of it a section needs."""

from __future__ import annotations

import numpy as np
from scipy import sparse

from napari_strata.core.progress import checkpoint
from napari_strata.numerics.kernel import vector_kernel
from napari_strata.spatial.graph import row_standardised
from napari_strata.spatial.spot_graph import SpotGraph

LONGEST_STEP = 0.7  # a full step would make a square lattice flicker like a chessboard
TIME_RANGE = (0.1, 10.0)  # from next to none to a few spots' width
BORDER_SHARPNESS = 1.5  # a step of twice the median passes a twentieth as much as none


def diffuse(average: sparse.csr_array, values: np.ndarray, diffusion_time: float) -> np.ndarray:
    """Spread values over neighbours. A time of 1 is about one round of averaging."""
    steps = int(np.ceil(diffusion_time / LONGEST_STEP))
    if not steps:
        return values
    step = np.float32(diffusion_time / steps) * average + np.float32(1 - diffusion_time / steps) * sparse.eye_array(
        len(values), dtype=np.float32
    )
    for _ in range(steps):
        checkpoint()
        values = step @ values
    return values


def diffuse_within_borders(spot_graph: SpotGraph, values: np.ndarray, diffusion_time: float) -> np.ndarray:
    """Diffusion that is slow between spots that differ. It runs twice as long, to smooth as much elsewhere."""
    guide = diffuse(spot_graph.average, values, diffusion_time / 8)
    steps = _squared_steps(guide, spot_graph.edges)
    likeness = spot_graph.connectivities.copy()
    likeness.data = np.exp(-BORDER_SHARPNESS * steps / (np.median(steps[:: len(steps) // 1_000_000 + 1]) or 1)) + 1e-6
    itself = sparse.eye_array(len(spot_graph), dtype=np.float32) * np.float32(np.exp(-BORDER_SHARPNESS))
    return diffuse(row_standardised(sparse.csr_array(likeness + itself)).astype(np.float32), values, 2 * diffusion_time)


def smoothing_time(spot_graph: SpotGraph, values: np.ndarray) -> float:
    """The variogram's nugget over its slope: much noise on a slowly changing signal calls for much smoothing."""
    graph = spot_graph.connectivities[:: len(spot_graph) // 20_000 + 1]
    centres = values[:: len(spot_graph) // 20_000 + 1]
    itself = sparse.eye_array(len(spot_graph), format="csr")[:: len(spot_graph) // 20_000 + 1]
    second_ring = ((graph @ spot_graph.connectivities) > 0) > ((graph + itself) > 0)

    def semivariance(ring: sparse.csr_array) -> float:
        near, far = ring.tocoo().coords
        return float(np.square(centres[near] - values[far]).sum() / max(len(near), 1))

    first, second = semivariance(graph), semivariance(second_ring)
    return float(np.clip(first / max(second - first, 1e-9) - 1, *TIME_RANGE))


@vector_kernel
def _squared_steps(values: np.ndarray, edges: np.ndarray) -> np.ndarray:
    steps = np.zeros(edges.shape[1], np.float32)
    for edge in range(len(steps)):
        near, far = values[edges[0, edge]], values[edges[1, edge]]
        for axis in range(len(near)):
            steps[edge] += (near[axis] - far[axis]) ** 2
    return steps
