"""How sure each spot's domain is."""

from __future__ import annotations

import numpy as np
from scipy.special import expit

from napari_strata.domains.tree import Tree
from napari_strata.numerics.agreement import cluster_sums
from napari_strata.numerics.discriminant import ROWS_PER_BLOCK, discriminant, probabilities
from napari_strata.numerics.parallel import over_rows

TEMPERATURE = 6  # smoothing lends a spot its neighbours' counts, so a discriminant is about this much too sure
STEEPNESS = 2  # of the curve between two centres: a half at the midpoint, and 0.88 at the centre
COHESION_WEIGHT = 0.3  # an exponent: the margin says more, and fine clusterings divide even a pure domain
MOST_FITTED = 20_000  # spots


def confidence(tree: Tree, k: int, leaves: np.ndarray, features: np.ndarray, signal: float) -> np.ndarray:
    """From four things that the clusterings' agreement at this number does not show.

    These are how near the spot lies to its domain's centre, its margin to the other domains, whether fine clusterings
    keep its part with the rest of its domain, and the share of the section's smoothed variation that is ``signal`` and
    not smoothed noise. The roots bring the mean near the share of spots that are right on annotated sections.
    """
    owners, sizes = tree.cut(k), np.bincount(leaves, minlength=len(tree))
    fellows = (owners[:, None] == owners) * sizes
    cohesion = (tree.likeness * fellows).sum(axis=1) / np.maximum(fellows.sum(axis=1), 1)
    labels = owners[leaves]
    evidence = _centrality(features, labels) ** 2 * margins(features, labels) * (cohesion**COHESION_WEIGHT)[leaves]
    return np.asarray(evidence**0.25 * signal**0.5, np.float32)


def _centrality(features: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """From 0 to 1: where each spot lies on the line from the nearest other domain's centre to its own.

    A discriminant is sure of nearly every spot once they are smoothed. This still tells a mixed spot from a pure one.
    """
    sums, sizes = cluster_sums(features, labels)
    centres = (sums / np.maximum(sizes, 1)[:, None]).astype(np.float32)
    apart = np.square(centres[:, None] - centres).sum(axis=2) + 1e-12

    def of_block(start: int, stop: int) -> np.ndarray:
        own, spots = labels[start:stop], np.arange(stop - start)
        distances = np.square(centres).sum(axis=1)[:, None] - 2 * centres @ features[start:stop].T  # less a constant
        to_own = distances[own, spots]
        distances[own, spots] = np.inf
        rival = distances.argmin(axis=0)
        return np.asarray((distances[rival, spots] - to_own) / apart[own, rival])

    return np.asarray(expit(STEEPNESS * np.concatenate(over_rows(of_block, len(labels), ROWS_PER_BLOCK))))


def margins(features: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Each spot's probability of its own label."""
    fitted = np.flatnonzero(
        np.arange(len(labels)) % np.maximum(np.bincount(labels) * (labels.max() + 1) // MOST_FITTED, 1)[labels] == 0
    )
    memberships = np.eye(labels.max() + 1, dtype=np.float32)[labels[fitted]]
    weights = (np.bincount(labels) / np.maximum(memberships.sum(axis=0), 1))[labels[fitted]]
    slopes, offsets = discriminant(features[fitted], memberships, shrinkage=0.05, weights=weights)
    return probabilities(
        features,
        slopes / TEMPERATURE,
        offsets / TEMPERATURE,
        lambda chances, rows: chances[np.arange(len(chances)), labels[rows]],
    )
