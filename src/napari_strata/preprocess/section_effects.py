"""Removes the differences between sections, so that none of them becomes a domain."""

from __future__ import annotations

import numpy as np

from napari_strata.numerics.agreement import cluster_sums
from napari_strata.numerics.kmeans import kmeans
from napari_strata.spatial.smoothing import diffuse
from napari_strata.spatial.spot_graph import SpotGraph

CLUSTERS = 12  # about a section's kinds of tissue, each with spots enough for a mean
ROUNDS = 4  # each correction gives better clusters for the next
RIDGE = 20  # spots


def without_section_effects(values: np.ndarray, spot_graph: SpotGraph) -> np.ndarray:
    """Each section is shifted so that the clusters it shares with the others coincide with theirs.

    Matching the sections' means alone would go wrong where one of them lacks a region.
    """
    if spot_graph.sections is None:
        return values
    section, n = spot_graph.sections, spot_graph.sections.max() + 1
    sums, sizes = cluster_sums(values, section)
    values = (values - (sums / np.maximum(sizes, 1)[:, None])[section]).astype(np.float32)
    for round_ in range(ROUNDS):
        cluster = kmeans(diffuse(spot_graph.average, values, 1.4), CLUSTERS, seed=round_, starts=1, tolerance=1e-3)
        sums, sizes = (
            part.reshape(CLUSTERS, n, -1) for part in cluster_sums(values, cluster * n + section, CLUSTERS * n)
        )
        totals = np.maximum(sizes.sum(axis=1, keepdims=True), 1)
        apart = sums - sizes * sums.sum(axis=1, keepdims=True) / totals
        shift = apart.sum(axis=0) / (sizes.sum(axis=0) + RIDGE)
        within_cluster = (apart - sizes * shift) / (sizes + RIDGE) / 2
        values = values - (shift + within_cluster)[cluster, section].astype(np.float32)
    return values
