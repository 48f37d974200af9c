"""Repairs labels from a few dabs: tissue that resembles a dab follows it, and the rest keeps its label."""

from __future__ import annotations

import numpy as np

from napari_strata.domains.confidence import margins
from napari_strata.numerics.discriminant import discriminant, probabilities
from napari_strata.spatial.surroundings import Surroundings

WIDTH = 15  # leading features; one dab cannot place a mean in more
SHRINKAGE = 0.3  # a dab says little about the covariance
ROUNDS = 5  # of EM, in which a dab's group grows; with many it takes half of any domain
MOST_FITTED = 8000  # spots of one domain
DOUBT_REACH = 2  # spacings: about a dab


def steered(features: np.ndarray, labels: np.ndarray, dabs: np.ndarray, surroundings: Surroundings) -> np.ndarray:
    """The new labels. All are numbers from 0, or -1: in ``dabs`` for none, and in ``labels`` for a spot to leave alone.

    A dab draws spots only from the domain that it lies in. One that repeats its spots' label holds them back.
    """
    result = np.where((dabs >= 0) & (labels >= 0), dabs, labels)
    for home in np.unique(labels[result != labels]):
        inside = np.flatnonzero(labels == home)
        classes = np.array([home, *np.setdiff1d(dabs[inside], [-1, home])])
        drawn = np.where(dabs[inside] < 0, -1, (dabs[inside, None] == classes).argmax(axis=1))
        nearness = np.column_stack(
            [surroundings.nearness(inside[drawn == each])[surroundings.cell[inside]] for each in range(len(classes))]
        )
        # Staying is as near as most.
        nearness[:, 0] = np.maximum(nearness[:, 0], np.median(nearness[:, 1:].max(axis=1)))
        followed = _followed(features[inside, :WIDTH], drawn, nearness)
        result[inside] = classes[np.where(drawn < 0, followed, drawn)]
    return result


def next_dab(features: np.ndarray, labels: np.ndarray, dabbed: np.ndarray, surroundings: Surroundings) -> int:
    """The spot with the most doubt around it that lies well away from the ``dabbed`` ones."""
    known = np.flatnonzero(labels >= 0)
    doubt = surroundings.density(known, 1 - margins(features[known], labels[known]), DOUBT_REACH)
    away = 1 - np.exp(surroundings.nearness(dabbed) / DOUBT_REACH)
    return int(known[(doubt * away)[surroundings.cell[known]].argmax()])


def _followed(features: np.ndarray, drawn: np.ndarray, nearness: np.ndarray) -> np.ndarray:
    """Each spot's class, in a mixture that starts with every spot without a dab in class 0."""
    fitted = np.flatnonzero((drawn >= 0) | (np.arange(len(drawn)) % (len(drawn) // MOST_FITTED + 1) == 0))
    features, start = (
        features - features.mean(axis=0),
        np.eye(nearness.shape[1], dtype=np.float32)[drawn[fitted].clip(0)],
    )

    def chances(memberships: np.ndarray, rows: np.ndarray | slice) -> np.ndarray:
        slopes, offsets = discriminant(features[fitted], memberships, SHRINKAGE)
        offsets += np.log(memberships.sum(axis=0) + 1e-9)
        return probabilities(features[rows], slopes, offsets, extra=nearness[rows].__getitem__)

    grown = start
    for _ in range(ROUNDS):
        grown = np.where(drawn[fitted, None] < 0, chances(grown, fitted), start)
    return np.asarray(chances(grown, slice(None)).argmax(axis=1))
