"""From a few labelled spots to all: linear discriminants on the pooled embeddings, improved by the unlabelled spots."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from napari_strata.domains.confidence import TEMPERATURE
from napari_strata.numerics.discriminant import discriminant, probabilities

WIDTHS = (10, 20, 30)  # leading features; narrow discriminants are steady, and wide ones see thin layers
ROUNDS = 6  # of EM; many more drift from the dabs to the data's own clusters
DAB_WEIGHT = 0.5  # all dabs together, as a share of the other spots
FIRST_SHRINKAGE, SHRINKAGE = 1.0, 0.05  # dabs alone say little about the covariance
# Smoothed features count a spot's evidence several times over, so the other two terms are raised to match.
SIZE_WEIGHT, NEARNESS_WEIGHT = 4, 2
MOST_FITTED = 8000  # unlabelled spots, and as many labelled ones


def guided(features: np.ndarray, dabs: np.ndarray, nearness: Callable[[np.ndarray | slice], np.ndarray]) -> np.ndarray:
    """Spots × labels: each one's probability. ``dabs`` is -1 where unknown, and ``nearness(rows)`` is rows × labels."""
    known, others = (
        rows[:: len(rows) // MOST_FITTED + 1]
        for rows in map(np.flatnonzero, (dabs >= 0, (dabs < 0) & np.isfinite(features[:, 0])))
    )
    known = np.union1d(known, np.unique(dabs, return_index=True)[1][int(dabs.min() < 0) :])  # no label may be lost
    drawn, rows = np.eye(dabs.max() + 1, dtype=np.float32)[dabs[known]], np.concatenate([known, others])
    weights = np.repeat([max(DAB_WEIGHT * len(others) / len(known), 1), 1], [len(known), len(others)])
    is_drawn, near = np.where(drawn.any(axis=0), 0, -np.inf), NEARNESS_WEIGHT * nearness(rows)
    total = np.zeros((len(dabs), drawn.shape[1]), np.float32)
    for width in WIDTHS:
        fitted = np.ascontiguousarray(features[rows, :width])
        slopes, offsets = discriminant(fitted[: len(known)], drawn, FIRST_SHRINKAGE)
        for _ in range(ROUNDS):
            chances = probabilities(fitted, slopes, offsets + is_drawn, extra=near.__getitem__)
            chances[: len(known)] = drawn
            slopes, offsets = discriminant(fitted, chances, SHRINKAGE, weights)
            offsets += SIZE_WEIGHT * np.log(weights @ chances + 1e-9)
        slopes, offsets = slopes / TEMPERATURE, (offsets + is_drawn) / TEMPERATURE
        total += probabilities(
            features[:, :width], slopes, offsets, extra=lambda part: NEARNESS_WEIGHT / TEMPERATURE * nearness(part)
        )
    return total / np.float32(len(WIDTHS))
