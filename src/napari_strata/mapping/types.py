"""The types of single cells, from their latent vectors, their own counts and their neighbours."""

from __future__ import annotations

import numpy as np
import pandas as pd
from scipy.special import softmax

from napari_strata.mapping.aligning import Latents
from napari_strata.mapping.imputation import nearest_cells
from napari_strata.mapping.pair import Pair
from napari_strata.mapping.profiles import on_platform, reference_profiles
from napari_strata.numerics.discriminant import discriminant
from napari_strata.numerics.nearest import averaging, look_alikes

FLOOR = 0.01  # added to each witness's probabilities, so that none has a veto
LATENT_WEIGHT, COUNTS_WEIGHT, OWN_WEIGHT, NEIGHBOURS_WEIGHT = 1.2, 0.3, 1, 0.5
ROUNDS, OWN_WIDTH = 3, 20  # few rounds, since each also reinforces its own mistakes
ALIKE = 20  # cells, over which the reference's support for a label is averaged


def classified(pair: Pair, latents: Latents, types: pd.Categorical) -> np.ndarray:
    """Spots × types: probabilities.

    The section learns what each type looks like on its own platform, and where it lies. That corrects many labels, but
    makes any cluster sure of its label. So a label is only as probable as the reference itself makes it for like cells.
    """
    codes = types.codes.astype(int)
    evidence = LATENT_WEIGHT * np.log(_by_nearest_cells(latents, codes) + FLOOR)
    evidence += COUNTS_WEIGHT * np.log(_by_counts(pair, codes) + FLOOR)
    chances, own, average = softmax(4 * evidence, axis=1), latents.spot_pca[:, :OWN_WIDTH], pair.spots.graph.average
    for _ in range(ROUNDS):
        slopes, offsets = discriminant(own, chances, shrinkage=0.1)
        around = average @ (average @ chances) / (chances.mean(axis=0) + 1e-4)
        chances = softmax(
            evidence + OWN_WEIGHT * (own @ slopes + offsets) + NEIGHBOURS_WEIGHT * np.log(around + 0.3), axis=1
        )
    support = averaging(look_alikes(latents.spot_pca, ALIKE), len(own)) @ softmax(evidence, axis=1)
    return _tempered(chances, support)


def _tempered(chances: np.ndarray, support: np.ndarray) -> np.ndarray:
    """As much of the support as leaves each row's likeliest type in front."""
    best = chances.argmax(axis=1, keepdims=True)
    lead, supported_lead = (np.take_along_axis(each, best, 1) - each for each in (chances, support))
    most = np.where(supported_lead < 0, 0.99 * lead / np.maximum(lead - supported_lead, 1e-9), 1).min(
        axis=1, keepdims=True
    )
    share = np.minimum(most, 0.75)
    return np.asarray((1 - share) * chances + share * support, np.float32)


def _by_nearest_cells(latents: Latents, codes: np.ndarray) -> np.ndarray:
    """A common type's cells count for less, since a reference's proportions are not the tissue's."""
    known = np.flatnonzero(codes >= 0)
    memberships = np.eye(codes.max() + 1, dtype=np.float32)[codes[known]]
    votes = nearest_cells(latents.spots, latents.cells[known]) @ (memberships / np.sqrt(memberships.sum(axis=0))) + 1e-9
    return np.asarray(votes / votes.sum(axis=1, keepdims=True))


def _by_counts(pair: Pair, codes: np.ndarray) -> np.ndarray:
    """A multinomial likelihood, tempered since counts are far from independent."""
    counts = pair.spots.counts
    profiles = on_platform(reference_profiles(pair.cell_counts, codes), counts.sum(axis=0))
    return np.asarray(softmax(counts @ np.log(profiles.shares.T) * 2 / np.sqrt(pair.spots.depth + 1)[:, None], axis=1))
