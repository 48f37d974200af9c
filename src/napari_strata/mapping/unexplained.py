"""What the reference leaves unexplained in each spot, and the genes behind it.

Like spots are pooled into states, and each state is fitted as a mixture of the reference's own states. A platform acts
on a gene everywhere, while a missing type adds to it in some places. So a gene's factor is a median over the states,
and is bounded. What exceeds both the fit and any such factor belongs to no cell of the reference.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import expit

from napari_strata.core.progress import report
from napari_strata.mapping.features import Platform
from napari_strata.mapping.pair import Pair
from napari_strata.mapping.profiles import Profiles, on_platform, reference_profiles
from napari_strata.mapping.rows import even_sample
from napari_strata.numerics.agreement import cluster_sums
from napari_strata.numerics.kmeans import kmeans
from napari_strata.numerics.nearest import unit_rows
from napari_strata.numerics.pca import principal_axes

MOST_FITTED, N_COMPONENTS = 3000, 15  # rows, and dimensions, in which states are found
SPOTS_PER_STATE, MOST_SPOT_STATES = 15, 60
CELLS_PER_STATE, MOST_CELL_STATES = 40, 40  # in smaller ones, a few doublets would stand in for a missing type
ROUNDS, STEPS = 6, 12  # of the factors, and of the mixtures in each
OVERDISPERSED = 3  # counts; above them, a gene weighs no more in the fit than any other
FOLD = 2  # within it, a type may well differ between platforms
LARGEST_Z, LEAST_SPREAD = 1.5, 0.4  # a factor's bound, in robust standard deviations of the log factors
OWN_MARKER = 3  # times the average; a fitted state's own markers are explained, however high they are
LEAST, TIMES_USUAL = 0.05, 3  # unassigned above that share, plus so many times the section's median
N_GENES = 20


class Unexplained(NamedTuple):
    share: np.ndarray  # of each spot's counts
    genes: pd.DataFrame

    @property
    def presence(self) -> np.ndarray:
        """From 1 down to a half at the limit, and 0 beyond."""
        beyond = self.share / (LEAST + TIMES_USUAL * np.median(self.share))
        return np.where(beyond > 1, 0, expit(8 * (1 - beyond)))


def unexplained(pair: Pair) -> Unexplained:
    report("Comparing the spots with the reference")
    state, cells = (
        _states(pair.spots.counts, SPOTS_PER_STATE, MOST_SPOT_STATES),
        pair.cell_counts[even_sample(pair.cell_counts.sum(axis=1), 4 * MOST_FITTED)],
    )
    observed = cluster_sums(pair.spots.counts, state)[0].astype(float) + 1e-6
    excess = _excess(observed, reference_profiles(cells, _states(cells, CELLS_PER_STATE, MOST_CELL_STATES)))
    genes = pd.DataFrame(
        {"counts": excess.sum(axis=0), "share": excess.sum(axis=0) / observed.sum(axis=0)},
        pair.shared_genes.rename("gene"),
    )
    share = (excess.sum(axis=1) - excess.max(axis=1) / 2) / observed.sum(axis=1)  # one gene may be a probe's quirk
    return Unexplained(share[state], genes[genes["counts"] > 0].nlargest(N_GENES, "counts"))


def _states(counts: sparse.csr_array, size: int, most: int) -> np.ndarray:
    """Each row's group of look-alikes. It needs no seed, so no verdict depends on one."""
    sample = counts[even_sample(counts.sum(axis=1), MOST_FITTED)].toarray()
    platform = Platform.of(sample)
    axes = principal_axes(features := platform.features(sample), N_COMPONENTS)
    fitted = unit_rows(features @ axes)
    found = kmeans(fitted, int(np.clip(len(sample) // size, 1, most)), starts=1, tolerance=1e-3)
    centres = unit_rows(cluster_sums(fitted, found)[0])
    nearest = (platform.projected(counts, axes) @ centres.T).argmax(axis=1)
    return np.asarray((np.cumsum(np.bincount(nearest) > 0) - 1)[nearest])


def _excess(observed: np.ndarray, profiles: Profiles) -> np.ndarray:
    """States × genes, beyond a negative binomial fit."""
    own, depths = profiles.shares, observed.sum(axis=1, keepdims=True)
    factors = on_platform(profiles, observed.sum(axis=0)).shares.mean(axis=0) / own.mean(axis=0)
    factors /= np.median(factors)
    bound = np.exp(LARGEST_Z * max(1.48 * np.median(np.abs(np.log(factors))), LEAST_SPREAD))
    # This much of a gene is the platform's in any case.
    everywhere = depths * np.quantile(observed / depths, 0.3, axis=0)
    amounts = np.tile(depths / (own * factors).sum(), len(own))

    def bounded(factors: np.ndarray) -> np.ndarray:
        return np.asarray(np.minimum(factors, np.maximum(bound, everywhere.sum(axis=0) / (amounts.sum(axis=0) @ own))))

    for _ in range(ROUNDS):
        adapted = own * (factors := bounded(factors))
        for _ in range(STEPS):
            weights = 1 / (OVERDISPERSED + (expected := amounts @ adapted))
            amounts *= (weights * observed / expected) @ adapted.T / (weights @ adapted.T)
        expected = amounts @ adapted
        factors = factors * np.quantile(
            (observed + 0.5) / (expected + 0.5), 0.5, 0, weights=expected, method="inverted_cdf"
        )
    unadapted = amounts @ own
    allowed = np.maximum(FOLD * np.maximum(unadapted * bounded(factors), everywhere), np.sqrt(bound) * unadapted)
    is_own_marker = unadapted / depths > OWN_MARKER * unadapted.sum(axis=0) / depths.sum()
    return np.asarray(np.maximum(observed - allowed - 2 * np.sqrt(observed), 0) * ~is_own_marker)
