"""Whether a section has spatial structure at all, and how much of what smoothing shows is real."""

from __future__ import annotations

import numpy as np

from napari_strata.embeddings.pca_views import PcaViews
from napari_strata.preprocess.components import gene_components, spatial_components
from napari_strata.spatial.autocorrelation import moran_z, morans_i
from napari_strata.spatial.smoothing import diffuse
from napari_strata.spatial.spot_graph import SpotGraph

STRUCTURE_Z = 4.5  # shuffled data pass this in fewer than one section in a thousand
PLAIN_Z = 7  # needs no second test; uneven depth makes noise uneven, which can take it a little past STRUCTURE_Z
WIDE = 5  # a diffusion time; faint domains show better over several spots than between neighbours
NOISE_DRAWS = 50  # for the spread of a statistic
TESTED, MEASURED = 20, 5  # leading components


def is_structured(pca: PcaViews) -> bool:
    """Whether any leading component has more autocorrelation than chance.

    The first test is on components that were made without the positions. Shallow counts can hide their structure from
    it, so the second looks for the most spatial genes and axes, and does the same with the spots shuffled.
    """
    sample = pca.spot_graph.sample
    if pca.expression is None:
        return _highest_z(sample, pca.own["all"]) > STRUCTURE_Z
    if _highest_z(sample, pca.own["variable"]) > PLAIN_Z:
        return True
    shuffled = pca.expression.of_rows(np.random.default_rng(0).permutation(sample.rows))
    by_chance = gene_components(shuffled, sample.renumbered(), "spatial")
    noise = np.random.default_rng(0).standard_normal((len(sample), NOISE_DRAWS), np.float32)
    real, chance = (
        _wide_moran(sample, spatial_components(each, sample, WIDE)[:, :MEASURED]).max()
        for each in (pca.own["spatial"], by_chance)
    )
    return bool(real > chance + STRUCTURE_Z * _wide_moran(sample, noise).std())


def signal_share(pca: PcaViews) -> float:
    """Of the smoothed components' variance, the share that shuffled spots would not have given."""
    sample, view = pca.spot_graph.sample, next(iter(pca.own.values()))

    def smoothed_variance(values: np.ndarray) -> float:
        leading = spatial_components(values, sample, pca.diffusion_time)[:, :MEASURED]
        return float(
            np.einsum("ij,ij->", leading, sample.average @ diffuse(sample.average, leading, 2 * pca.diffusion_time))
        )

    real = smoothed_variance(view)
    return max(1 - smoothed_variance(np.random.default_rng(0).permutation(view)) / real, 0) if real > 0 else 0


def _wide_moran(sample: SpotGraph, components: np.ndarray) -> np.ndarray:
    from scipy.stats import rankdata

    ranks = (rankdata(components, axis=0) - (len(components) + 1) / 2).astype(np.float32)
    around = sample.average @ diffuse(sample.average, ranks, WIDE)
    return np.asarray((ranks * around).sum(axis=0) / np.maximum(np.square(ranks).sum(axis=0), 1))


def _highest_z(sample: SpotGraph, components: np.ndarray) -> float:
    """Of their ranks, because Moran's I of heavy-tailed values is far from normal."""
    from scipy.stats import rankdata

    moran = morans_i(sample.connectivities, rankdata(components[:, :TESTED], axis=0))
    return float(np.nan_to_num(moran_z(sample.connectivities, moran, kurtosis=1.8)).max())
