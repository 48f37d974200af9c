"""Which of the reference's cells have a counterpart in the section."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import expit

from napari_strata.numerics.agreement import cluster_sums
from napari_strata.numerics.kmeans import kmeans
from napari_strata.numerics.nearest import nearest, unit_rows

ROWS_PER_STATE, MOST_STATES = 12, 300  # enough rows for a steady mean, in a small table of matches
BEST_MATCHES = 20  # averaged, so that no single noisy row sets the markers
ABSENT = 0.3  # of the match that a state finds among its own side
WEAK = 0.45  # a match below this counts only if it clearly beats chance


@dataclass(frozen=True)
class Presence:
    """How strongly the markers of one side's states occur together on the other side.

    It is measured on the genes, because an aligned latent space fills the gap that a missing type leaves.
    """

    states: np.ndarray
    strength: np.ndarray  # 1 where the other side shows a state's markers as clearly as its own side does
    absent_below: float

    @classmethod
    def of(cls, latent: np.ndarray, features: np.ndarray, others: np.ndarray, seed: int) -> Self:
        n_states = int(np.clip(len(latent) // ROWS_PER_STATE, 1, MOST_STATES))
        state = np.unique(
            kmeans(unit_rows(latent), n_states, seed=seed, starts=1, tolerance=1e-3), return_inverse=True
        )[1]
        states = cluster_sums(unit_rows(latent), state)[0]
        markers = np.maximum(features[nearest(states, latent, BEST_MATCHES)[1]].mean(axis=1), 0)
        shuffled = np.random.default_rng(seed).permuted(others, axis=0)  # each gene by itself
        theirs, ours, chance = (
            nearest(markers, side, BEST_MATCHES)[0].mean(axis=1) for side in (others, features, shuffled)
        )
        strength, beyond_chance = np.array([theirs, theirs - chance]) / np.maximum(ours, 1e-6)
        strength[(strength < WEAK) & (beyond_chance < 0.03)] = 0  # with few genes, chance alone gives fair matches
        # Where every match is weak the data are shallow, and only what is weaker still counts as absent.
        return cls(states, strength, min(ABSENT, 0.8 * float(np.median(strength[state]))))

    def __call__(self, latent: np.ndarray) -> np.ndarray:
        """From 0 to 1, and exactly 0 for what has no counterpart."""
        strength = self.strength[nearest(latent, self.states, 2)[1]]
        strength = 0.7 * strength[:, 0] + 0.3 * strength[:, -1]
        return np.where(strength <= self.absent_below, 0, expit((strength - self.absent_below - 0.1) / 0.04))


def mixing(cell_latent: np.ndarray, spot_latent: np.ndarray, rng: np.random.Generator) -> float:
    """In equal samples of both, twice the share of neighbours from the other side: 0 is apart, 1 is fully mixed."""
    n = min(len(cell_latent), len(spot_latent), 2000)
    both = np.vstack([rng.choice(latent, n, replace=False) for latent in (cell_latent, spot_latent)])
    across = (nearest(both, both, 31)[1][:, 1:] < n) != (np.arange(2 * n) < n)[:, None]
    return float(min(2 * across.mean(), 1))
