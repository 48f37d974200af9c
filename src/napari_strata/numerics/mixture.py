"""A Gaussian mixture with one shared covariance, fitted by starting with too many clusters and merging.

A start from k-means cuts large uniform regions into equal parts and overlooks thin layers. Merging does
neither, and one run passes through every number of clusters.
"""

from __future__ import annotations

from collections.abc import Collection

import numpy as np

from napari_strata.numerics.agreement import contingency
from napari_strata.numerics.kmeans import lloyd
from napari_strata.numerics.points import Assignment, Points

OVERCLUSTERING = 2.5  # starting with more clusters lets thin domains get one of their own
CONTACT_WEIGHT = 6.0  # clusters that interlock in the tissue merge before ones that are merely alike
ROUNDS_BETWEEN_MERGES = 2  # a merge moves few spots
FINAL_ROUNDS = 5  # more for the clusterings that are returned
SMALLEST = 4  # spots; fewer have no spread to estimate


def mixture(
    embedding: np.ndarray,
    edges: np.ndarray,
    diffusion_time: float,
    ks: Collection[int],
    seed: int | list[int],
    *,
    overclustering: float = OVERCLUSTERING,
    rounds: int = FINAL_ROUNDS,
) -> dict[int, np.ndarray]:
    """Each row's cluster, for each number of clusters in ``ks``.

    ``edges`` joins neighbours on the tissue, and ``time`` is the section's smoothing time. Where that is
    short, true layers may be one spot thick, so touching says less about belonging together.
    """
    points = Points(embedding)
    columns = points.columns.astype(np.float64)
    total = np.einsum("ai,bi->ab", columns, columns) / points.n + 1e-4 / points.dimensions * np.eye(points.dimensions)

    def within(clusters: Assignment) -> np.ndarray:
        return np.asarray(total - clusters.sums.T @ clusters.means / points.n)

    def improved(clusters: Assignment, rounds: int) -> Assignment:
        for _ in range(rounds):
            means = clusters.means
            slopes = np.linalg.solve(within(clusters), means.T).T
            offsets = np.log(clusters.sizes / points.n + 1e-12) - (slopes * means).sum(axis=1) / 2
            clusters = points.assign(slopes, offsets, soft=True)
        return clusters

    start = max(min(round(overclustering * max(ks)), points.n // 4), max(ks))
    clusters = lloyd(points, start, np.random.default_rng(seed), tolerance=1e-3)
    found = {}
    for k in range(start, min(ks) - 1, -1):
        clusters = improved(clusters, rounds if k in ks else min(ROUNDS_BETWEEN_MERGES, rounds - 2))
        if k in ks:
            found[k] = clusters.labels
        if k > min(ks):
            clusters = _merged(clusters, within(clusters), edges, CONTACT_WEIGHT * diffusion_time**0.5)
    return found


def _merged(clusters: Assignment, covariance: np.ndarray, edges: np.ndarray, contact_weight: float) -> Assignment:
    """Join the two clusters whose union loses the least likelihood, favouring those that intermingle on the tissue."""
    means, shares, k = clusters.means, clusters.sizes / clusters.sizes.sum() + 1e-12, len(clusters.sizes)
    apart = means[:, None] - means
    distances = (apart @ np.linalg.inv(covariance) * apart).sum(axis=2)
    loss = np.log1p(distances * np.outer(shares, shares) / np.add.outer(shares, shares)) / 2
    contacts = contingency(clusters.labels[edges[0]], clusters.labels[edges[1]], (k, k))
    loss -= contact_weight * (contacts + contacts.T) / 2 / max(edges.shape[1], 1)
    np.fill_diagonal(loss, np.inf)
    if clusters.sizes.min() < SMALLEST:  # a few odd spots are not a domain
        gone = clusters.sizes.argmin()
        kept = loss[gone].argmin()
    else:
        kept, gone = divmod(loss.argmin(), k)
    join = np.eye(k)
    join[kept, gone] = 1
    join = np.delete(join, gone, axis=0)
    return clusters._replace(sizes=join @ clusters.sizes, sums=join @ clusters.sums)
