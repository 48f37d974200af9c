"""The clusterings that vote on the domains."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal

import numpy as np

from napari_strata.core.progress import track
from napari_strata.embeddings.pca_views import PcaViews
from napari_strata.numerics.kmeans import kmeans
from napari_strata.numerics.leiden import leiden
from napari_strata.numerics.mixture import mixture
from napari_strata.numerics.parallel import parallel_map

Clusterer = Literal["mixture", "kmeans", "leiden"]

MEMBERS = {"mixture": 72, "kmeans": 48, "leiden": 10}


def cluster_candidates(
    embeddings: Sequence[np.ndarray], pca: PcaViews, counts: Sequence[int], clusterer: Clusterer, seed: int
) -> dict[int, list[np.ndarray]]:
    """For each number of clusters, labellings of the candidates in turn, each from its own random start."""

    def cluster(member: int) -> dict[int, np.ndarray]:
        embedding, start = embeddings[member % len(embeddings)], seed * 1000 + member
        if clusterer == "mixture":
            return mixture(embedding, pca.spot_graph.sample.edges, pca.diffusion_time, counts, start)
        if clusterer == "kmeans":
            return {k: kmeans(embedding, k, seed=start, starts=2, tolerance=1e-4) for k in counts}
        return {k: leiden(embedding, k, start) for k in counts}

    total = max(MEMBERS[clusterer] // len(embeddings), 1) * len(embeddings)
    members = list(track(parallel_map(cluster, range(total)), "Clustering", total))
    return {k: [member[k] for member in members] for k in counts}
