"""Suggests how many domains there are."""

from __future__ import annotations

import numpy as np
import pandas as pd

from napari_strata.domains.tree import Members, Tree, level_for
from napari_strata.numerics.agreement import adjusted_rand, cluster_sums

USUAL, SPREAD = 6, 1.5  # a weak prior, in the log of the number: two or three domains are stable almost anywhere
SPOTS_ACROSS = 10  # a large section has room for more: as many as bands this wide are no less likely
DISTINCT_Z = 4  # standard deviations of a chi-square
UNANIMOUS, NO_LOSS = 0.95, 0.005  # further domains that leave them so stable are kept, however small they are


def _stability_curve(tree: Tree, leaves: np.ndarray, members: Members) -> pd.Series:
    """For each number of domains, the mean ARI between the tree's cut and the clusterings into as many or more."""
    stability = {}
    for k in range(2, min(max(members), len(tree)) + 1):
        cut = tree.cut(k)[leaves].astype(np.int32)
        stability[k] = np.mean([adjusted_rand(cut, labels) for labels in members[level_for(members, k)]])
    return pd.Series(stability, name="stability", dtype=float).rename_axis("n_domains")


def suggest(tree: Tree, leaves: np.ndarray, members: Members, own: np.ndarray, n_spots: int) -> tuple[int, pd.Series]:
    """The most stable number of distinct domains, and the curve. It is never the top of the range."""
    curve = _stability_curve(tree, leaves, members)
    sound = (curve * [_are_distinct(tree.cut(k)[leaves], own) for k in curve.index]).iloc[: max(len(curve) - 1, 1)]
    usual = np.clip(sound.index, USUAL, max(USUAL, n_spots**0.5 / SPOTS_ACROSS))
    merit = sound * np.exp(-np.square(np.log(sound.index / usual) / SPREAD) / 2)
    unanimous = sound.index[sound >= max(sound.max() - NO_LOSS, UNANIMOUS)]
    return int(max([merit.idxmax(), *unanimous])), curve


def _are_distinct(labels: np.ndarray, own: np.ndarray) -> bool:
    """Whether every two domains differ in their spots' ``own`` values, which are in units of their noise.

    Smoothing makes a strip along each border that all clusterings agree on, yet its spots are like those beside it.
    """
    sums, sizes = cluster_sums(own, labels)
    first, second = np.triu_indices(len(sizes), 1)
    means, width = sums / sizes[:, None], own.shape[1]
    chi_square = np.square(means[first] - means[second]).sum(axis=1) / (1 / sizes[first] + 1 / sizes[second])
    return bool((chi_square > width + DISTINCT_Z * np.sqrt(2 * width)).all())
