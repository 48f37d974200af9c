"""From a spot's latent vector to cells: their genes and their types."""

from __future__ import annotations

from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.special import softmax

from napari_strata.clustering.discriminant import discriminant
from napari_strata.mapping.features import log_normalised, z_scores
from napari_strata.mapping.nearest import averaging, nearest
from napari_strata.nn.networks import ridge
from napari_strata.progress import checkpoint

NEAREST_CELLS = 20
ALIKE_SPOTS = 20
REGRESSION_CELLS = 20_000
SELF_TRAINING_ROUNDS = 3
UNMIXING_ROUNDS = 60
CORRELATED = 0.5
PENALTY = 0.002


class Transfer:
    """``cell_counts`` and ``spot_counts`` hold the shared genes; ``own`` is the spots' PCA of them."""

    def __init__(
        self,
        cell_latent: np.ndarray,
        spot_latent: np.ndarray,
        cell_counts: sparse.csr_array,
        spot_counts: sparse.csr_array,
        own: np.ndarray,
    ) -> None:
        self._cell_counts, self._spot_counts = cell_counts, spot_counts
        self._from_cells = averaging(nearest(spot_latent, cell_latent, NEAREST_CELLS)[1], len(cell_latent))
        self.own = own
        self.alike = nearest(self.own, self.own, ALIKE_SPOTS)[1]
        self._from_alike = averaging(self.alike, len(self.own))

    def impute(self, values: np.ndarray) -> np.ndarray:
        """Cells × genes to spots × genes, with the mean and spread of the nearest cells' values.

        Three estimates are added: the nearest cells, a ridge regression on the shared genes, and the shared
        genes that correlate with the gene. Each is denoised with the spot's look-alikes in the section.
        """
        from_cells = self._from_cells @ values
        rows, cells, spots = self._regressors
        targets = values[rows] - values[rows].mean(axis=0)
        regressed = spots @ (self._ridge @ (cells.T @ targets / len(rows))).astype(np.float32)
        correlation = cells.T @ targets / len(rows) / (targets.std(axis=0) + 1e-9)
        estimate = _standard(self._denoised(from_cells + regressed))
        estimate = _standard(estimate + CORRELATED * _standard(self._denoised(spots @ np.maximum(correlation, 0) ** 2)))
        return np.asarray(np.maximum(from_cells.mean(axis=0) + from_cells.std(axis=0) * estimate, 0))

    def classify(self, memberships: np.ndarray) -> np.ndarray:
        """Cells × types to each spot's probability of each type.

        The nearest cells vote. The section then learns what each type looks like on its own platform, which
        corrects the votes that the difference between platforms misled.
        """
        votes = self._votes(memberships)
        chances = np.eye(votes.shape[1])[(votes + self._from_alike @ votes).argmax(axis=1)]
        own = self.own[:, :20]
        for _ in range(SELF_TRAINING_ROUNDS):
            slopes, offsets = discriminant(own, chances, shrinkage=0.1)
            present = np.where(chances.sum(axis=0) > 0.5, 0, -np.inf)
            chances = softmax(own @ slopes + offsets + np.log(votes + 0.15) + present, axis=1)
        return np.asarray(chances)

    def unmix(self, memberships: np.ndarray) -> np.ndarray:
        """Cells × types to each spot's share of counts from each type, by expectation-maximisation.

        Each gene gets a platform factor, fitted along with the shares.
        """
        profiles = (self._cell_counts.T @ memberships).T + 0.1
        profiles = (profiles / profiles.sum(axis=1, keepdims=True)).astype(np.float32)
        counts = self._spot_counts.toarray()
        depth = counts.sum(axis=1, keepdims=True)
        votes = self._votes(memberships).astype(np.float32)
        shares = 0.8 * votes + 0.2 / votes.shape[1]
        for _ in range(UNMIXING_ROUNDS):
            checkpoint()
            profiles *= (counts.sum(axis=0) + 0.1) / ((depth * shares).sum(axis=0) @ profiles + 0.1)
            profiles /= profiles.sum(axis=1, keepdims=True)
            shares = shares * ((counts / (shares @ profiles)) @ profiles.T) + votes + 1e-6
            shares /= shares.sum(axis=1, keepdims=True)
        return np.asarray(shares)

    def _votes(self, memberships: np.ndarray) -> np.ndarray:
        """A common type's cells count for less, since a reference's proportions are not the tissue's."""
        votes = self._from_cells @ (memberships / np.sqrt(memberships.sum(axis=0) + 1e-9)) + 1e-12
        return np.asarray(votes / votes.sum(axis=1, keepdims=True))

    def _denoised(self, values: np.ndarray) -> np.ndarray:
        leading, centred = self.own[:, :15], values - values.mean(axis=0)
        return np.asarray(centred + 2 * (self._from_alike @ centred + leading @ ridge(leading, centred, 0.01)))

    @cached_property
    def _regressors(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """A sample of the cells, and its and the spots' shared genes, with and without normalising for depth."""
        rows = np.arange(0, self._cell_counts.shape[0], self._cell_counts.shape[0] // REGRESSION_CELLS + 1)
        cells, spots = (
            np.hstack([z_scores(log_normalised(counts)), z_scores(np.log1p(counts))]) * np.float32(0.5**0.5)
            for counts in (self._cell_counts[rows].toarray(), self._spot_counts.toarray())
        )
        return rows, cells, spots

    @cached_property
    def _ridge(self) -> np.ndarray:
        cells = self._regressors[1]
        return np.linalg.inv(cells.T @ cells / len(cells) + PENALTY * cells.shape[1] * np.eye(cells.shape[1]))


def _standard(values: np.ndarray) -> np.ndarray:
    return np.asarray((values - values.mean(axis=0)) / (values.std(axis=0) + 1e-12))
