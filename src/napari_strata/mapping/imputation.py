"""Carries genes from cells to spots."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property

import numpy as np
from scipy import sparse

from napari_strata.core.progress import report
from napari_strata.mapping.features import LARGEST_Z, in_blocks, log_normalised
from napari_strata.nn.networks import ridge
from napari_strata.numerics.nearest import averaging, look_alikes, nearest

NEAREST_CELLS = 20  # averages out dropouts, and is smaller than most rare types
ALIKE_SPOTS = 20  # likewise for the spots
MOST_FITTED = 20_000  # rows; a regression needs no more
MOST_PAIRS = 20_000_000_000  # cells × spots; beyond this the search would take minutes, so cells are thinned
CORRELATED = 0.5  # the estimate from correlated genes counts half as much as the neighbours'
PENALTY = 0.002  # ridge, for each gene, since the genes are nearly collinear


def nearest_cells(spot_latent: np.ndarray, cell_latent: np.ndarray) -> sparse.csr_array:
    """Spots × cells: the weights of a mean over each spot's nearest."""
    report("Finding each spot's nearest cells")
    step = len(cell_latent) * len(spot_latent) // MOST_PAIRS + 1
    return averaging(step * nearest(spot_latent, cell_latent[::step], NEAREST_CELLS)[1], len(cell_latent))


class Imputer:
    """``cell_counts`` and ``spot_counts`` hold the shared genes; ``spot_pca`` is the spots' PCA of them."""

    def __init__(
        self,
        cell_latent: np.ndarray,
        spot_latent: np.ndarray,
        cell_counts: sparse.csr_array,
        spot_counts: sparse.csr_array,
        spot_pca: np.ndarray,
    ) -> None:
        self._cell_counts, self._spot_counts = cell_counts, spot_counts
        self.from_cells = nearest_cells(spot_latent, cell_latent)
        self.spot_pca = spot_pca
        self.alike = look_alikes(spot_pca, ALIKE_SPOTS)
        self._from_alike = averaging(self.alike, len(self.spot_pca))

    def impute(self, values: np.ndarray) -> np.ndarray:
        """Cells × genes to spots × genes, with the mean and spread of the nearest cells' values.

        Three estimates are added: the nearest cells, a ridge regression on the shared genes, and the shared
        genes that correlate with the gene. Each is denoised with the spot's look-alikes in the section.
        """
        from_cells = self.from_cells @ values
        rows, cells, of_spots = self._regressors
        targets = values[rows] - values[rows].mean(axis=0)
        covariance = cells.T @ targets / len(rows)
        correlation = covariance / (targets.std(axis=0) + 1e-9)
        slopes = np.hstack([self._ridge @ covariance, np.maximum(correlation, 0) ** 2], dtype=np.float32)
        regressed, correlated = np.hsplit(in_blocks(lambda block: of_spots(block) @ slopes, self._spot_counts), 2)
        estimate = _standard(self._denoised(from_cells + regressed))
        estimate = _standard(estimate + CORRELATED * _standard(self._denoised(correlated)))
        return np.asarray(np.maximum(from_cells.mean(axis=0) + from_cells.std(axis=0) * estimate, 0))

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
