"""The clusterings that vote on the domains."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal

import numpy as np

from napari_strata.core.progress import track
from napari_strata.domains.tree import Members
from napari_strata.numerics.kmeans import kmeans
from napari_strata.numerics.leiden import leiden
from napari_strata.numerics.mixture import mixture
from napari_strata.numerics.parallel import parallel_map

Clusterer = Literal["mixture", "kmeans", "leiden"]

MEMBERS = {"mixture": 40, "kmeans": 20, "leiden": 6}
LEVELS = (*range(2, 17), 18, 21, 25, 30)  # numbers of clusters; the higher they are, the less one more changes
SPOTS_PER_CLUSTER = 10  # smaller clusters are mostly chance
OVERCLUSTERING = 1.2  # the mixture's start; the levels that matter most lie far below the highest anyway


def cluster_candidates(
    embeddings: Sequence[np.ndarray], edges: np.ndarray, diffusion_time: float, clusterer: Clusterer, seed: int
) -> Members:
    """Labellings of the candidates in turn, each from its own random start."""
    levels = [k for k in LEVELS if k <= max(len(embeddings[0]) // SPOTS_PER_CLUSTER, 2)]

    def cluster(member: int) -> dict[int, np.ndarray]:
        embedding, start = embeddings[member % len(embeddings)], seed * 1000 + member
        if clusterer == "mixture":
            return mixture(embedding, edges, diffusion_time, levels, start, overclustering=OVERCLUSTERING, rounds=3)
        if clusterer == "kmeans":
            return {k: kmeans(embedding, k, seed=start, starts=2, tolerance=1e-3) for k in levels}
        return leiden(embedding, levels, start)

    total = max(MEMBERS[clusterer] // len(embeddings), 1) * len(embeddings)
    members = list(track(parallel_map(cluster, range(total)), "Clustering", total))
    return {k: [member[k] for member in members] for k in levels}
