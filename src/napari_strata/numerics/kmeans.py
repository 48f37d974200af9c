"""k-means."""

from __future__ import annotations

import numpy as np

from napari_strata.numerics.points import Assignment, Points

MOST_ROUNDS = 100  # a safeguard; the tolerance stops it sooner
MOST_FITTED = 100_000  # more points hardly move the centres


def kmeans(embedding: np.ndarray, k: int, *, seed: int = 0, starts: int = 10, tolerance: float = 1e-5) -> np.ndarray:
    """Each row's cluster, from the best of several starts."""
    points, rng = Points(embedding), np.random.default_rng(seed)
    fitted = points.thinned(MOST_FITTED)
    best = max((lloyd(fitted, k, rng, tolerance) for _ in range(starts)), key=lambda found: found.fit)
    return best.labels if fitted.n == points.n else _nearest(points, best.means).labels


def lloyd(points: Points, k: int, rng: np.random.Generator, tolerance: float) -> Assignment:
    """One run, until the share of variance explained rises by less than the tolerance."""
    centres, last = points.spread_seeds(k, rng), -np.inf
    for _ in range(MOST_ROUNDS):
        found = _nearest(points, centres)
        if 2 * (found.fit - last) < tolerance:
            break
        centres, last = found.means, found.fit
    return found


def _nearest(points: Points, centres: np.ndarray) -> Assignment:
    return points.assign(centres, -np.square(centres).sum(axis=1) / 2, soft=False)
