"""From a spot's latent vector to cells: their genes and their types."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.special import softmax

from napari_strata.core.progress import report, track
from napari_strata.mapping.features import LARGEST_Z, in_blocks, log_normalised
from napari_strata.mapping.unmixing import improve_shares
from napari_strata.nn.networks import ridge
from napari_strata.numerics.discriminant import discriminant
from napari_strata.numerics.nearest import averaging, look_alikes, nearest

NEAREST_CELLS = 20  # averages out dropouts, and is smaller than most rare types
ALIKE_SPOTS = 20  # likewise for the spots
MOST_FITTED = 20_000  # a few profiles need no more spots
MOST_PAIRS = 20_000_000_000  # cells × spots; beyond this the search would take minutes, so cells are thinned
SELF_TRAINING_ROUNDS = 3  # few, since each round also reinforces its own mistakes
UNMIXING_ROUNDS = 60  # each is a pass over all the counts, and each gains less than the last
CORRELATED = 0.5  # the estimate from correlated genes counts half as much as the neighbours'
PENALTY = 0.002  # ridge, for each gene, since the genes are nearly collinear


class Transfer:
    """``cell_counts`` and ``spot_counts`` hold the shared genes; ``own`` is the spots' PCA of them."""

    def __init__(
        self,
        cell_latent: np.ndarray,
        spot_latent: np.ndarray,
        cell_counts: sparse.csr_array,
        spot_counts: sparse.csr_array,
        spot_pca: np.ndarray,
    ) -> None:
        self._cell_counts, self._spot_counts = cell_counts, spot_counts
        report("Finding each spot's nearest cells")
        step = len(cell_latent) * len(spot_latent) // MOST_PAIRS + 1
        self._from_cells = averaging(
            step * nearest(spot_latent, cell_latent[::step], NEAREST_CELLS)[1], len(cell_latent)
        )
        self.spot_pca = spot_pca
        self.alike = look_alikes(spot_pca, ALIKE_SPOTS)
        self._from_alike = averaging(self.alike, len(self.spot_pca))

    def impute(self, values: np.ndarray) -> np.ndarray:
        """Cells × genes to spots × genes, with the mean and spread of the nearest cells' values.

        Three estimates are added: the nearest cells, a ridge regression on the shared genes, and the shared
        genes that correlate with the gene. Each is denoised with the spot's look-alikes in the section.
        """
        from_cells = self._from_cells @ values
        rows, cells, of_spots = self._regressors
        targets = values[rows] - values[rows].mean(axis=0)
        covariance = cells.T @ targets / len(rows)
        correlation = covariance / (targets.std(axis=0) + 1e-9)
        slopes = np.hstack([self._ridge @ covariance, np.maximum(correlation, 0) ** 2], dtype=np.float32)
        regressed, correlated = np.hsplit(in_blocks(lambda block: of_spots(block) @ slopes, self._spot_counts), 2)
        estimate = _standard(self._denoised(from_cells + regressed))
        estimate = _standard(estimate + CORRELATED * _standard(self._denoised(correlated)))
        return np.asarray(np.maximum(from_cells.mean(axis=0) + from_cells.std(axis=0) * estimate, 0))

    def classify(self, memberships: np.ndarray) -> np.ndarray:
        """Cells × types to each spot's probability of each type.

        The nearest cells vote. The section then learns what each type looks like on its own platform, which
        corrects the votes that the difference between platforms misled.
        """
        votes = self._votes(memberships)
        chances = np.eye(votes.shape[1])[(votes + self._from_alike @ votes).argmax(axis=1)]
        spot_pca = self.spot_pca[:, :20]
        for _ in range(SELF_TRAINING_ROUNDS):
            slopes, offsets = discriminant(spot_pca, chances, shrinkage=0.1)
            present = np.where(chances.sum(axis=0) > 0.5, 0, -np.inf)
            chances = softmax(spot_pca @ slopes + offsets + np.log(votes + 0.15) + present, axis=1)
        return np.asarray(chances)

    def unmix(self, memberships: np.ndarray) -> np.ndarray:
        """Cells × types to each spot's share of counts from each type, by expectation-maximisation.

        Each gene gets a platform factor, fitted along with the shares.
        """
        profiles = (self._cell_counts.T @ memberships).T + 0.1
        profiles = (profiles / profiles.sum(axis=1, keepdims=True)).astype(np.float32)
        votes = self._votes(memberships).astype(np.float32)
        shares, step = 0.8 * votes + 0.2 / votes.shape[1], len(votes) // MOST_FITTED + 1
        counts, fitted = self._spot_counts[::step], shares[::step].copy()
        depth, totals = counts.sum(axis=1), counts.sum(axis=0)
        for _ in track(range(UNMIXING_ROUNDS), "Unmixing"):
            profiles *= (totals + 0.1) / (depth @ fitted @ profiles + 0.1)
            profiles /= profiles.sum(axis=1, keepdims=True)
            improve_shares(fitted, counts, profiles, votes[::step], rounds=1)
        return fitted if step == 1 else improve_shares(shares, self._spot_counts, profiles, votes, UNMIXING_ROUNDS)

    def _votes(self, memberships: np.ndarray) -> np.ndarray:
        """A common type's cells count for less, since a reference's proportions are not the tissue's."""
        votes = self._from_cells @ (memberships / np.sqrt(memberships.sum(axis=0) + 1e-9)) + 1e-12
        return np.asarray(votes / votes.sum(axis=1, keepdims=True))

    def _denoised(self, values: np.ndarray) -> np.ndarray:
        leading, centred = self.spot_pca[:, :15], values - values.mean(axis=0)
        return np.asarray(centred + 2 * (self._from_alike @ centred + leading @ ridge(leading, centred, 0.01)))

    @cached_property
    def _regressors(self) -> tuple[np.ndarray, np.ndarray, Callable[[np.ndarray], np.ndarray]]:
        """A sample of the cells, their regressors, and what makes those of the spots."""
        rows = np.arange(0, self._cell_counts.shape[0], self._cell_counts.shape[0] // MOST_FITTED + 1)
        cells, spots = self._cell_counts[rows].toarray(), self._spot_counts[:: len(self.spot_pca) // MOST_FITTED + 1]
        return rows, _regressors_like(cells)(cells), _regressors_like(spots.toarray())

    @cached_property
    def _ridge(self) -> np.ndarray:
        cells = self._regressors[1]
        return np.linalg.inv(cells.T @ cells / len(cells) + PENALTY * cells.shape[1] * np.eye(cells.shape[1]))


def _regressors_like(sample: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """Counts to their logs, with and without normalising for depth, as z-scores on the sample's scale."""
    depth = float(np.median(np.maximum(sample.sum(axis=1), 1)))

    def logs(counts: np.ndarray) -> np.ndarray:
        return np.hstack([log_normalised(counts, depth), np.log1p(counts)])

    mean, spread = (usual := logs(sample)).mean(axis=0), usual.std(axis=0) + 1e-3
    return lambda counts: ((logs(counts) - mean) / spread).clip(-LARGEST_Z, LARGEST_Z) * np.float32(0.5**0.5)


def _standard(values: np.ndarray) -> np.ndarray:
    return np.asarray((values - values.mean(axis=0)) / (values.std(axis=0) + 1e-12))
