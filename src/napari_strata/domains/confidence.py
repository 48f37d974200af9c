"""How sure each spot's domain is."""

from __future__ import annotations

import numpy as np

from napari_strata.domains.tree import Tree
from napari_strata.numerics.discriminant import discriminant, probabilities

TEMPERATURE = 6  # smoothing lends a spot its neighbours' counts, so a discriminant is about this much too sure
COHESION_WEIGHT = 0.3  # an exponent: the margin says more, and fine clusterings divide even a pure domain
MOST_FITTED = 20_000  # spots


def confidence(tree: Tree, k: int, leaves: np.ndarray, features: np.ndarray, signal: float) -> np.ndarray:
    """The root of the product of three things that the clusterings' agreement at this number does not show.

    These are the spot's margin to the other domains, whether fine clusterings keep its part with the rest of its
    domain, and the share of the section's smoothed variation that is ``signal`` and not smoothed noise. The root
    brings the mean near the share of spots that are right on annotated sections.
    """
    owners, sizes = tree.cut(k), np.bincount(leaves, minlength=len(tree))
    fellows = (owners[:, None] == owners) * sizes
    cohesion = (tree.likeness * fellows).sum(axis=1) / np.maximum(fellows.sum(axis=1), 1)
    labels = owners[leaves]
    return np.asarray(np.sqrt(margins(features, labels) * (signal * cohesion**COHESION_WEIGHT)[leaves]), np.float32)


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
