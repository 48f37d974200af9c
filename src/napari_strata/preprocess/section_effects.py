"""Removes what sets whole sections apart, judged only from the tissue that they share.

Each section is divided into regions, and those of two sections that are most like each other are taken for the same
tissue. A section's effect is the one shift that brings its pairs together. Nothing is moved region by region, so a
tissue that only some sections have stays as different as it was.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy import sparse

from napari_strata.core.progress import report
from napari_strata.numerics.agreement import cluster_sums
from napari_strata.numerics.kmeans import kmeans
from napari_strata.numerics.parallel import parallel_map
from napari_strata.numerics.pca import principal_axes, principal_components
from napari_strata.preprocess.expression import EvenedExpression, Expression
from napari_strata.spatial.smoothing import diffuse
from napari_strata.spatial.spot_graph import SpotGraph

REGIONS, FEWEST_SPOTS = 20, 8  # in each section, and in each region; with coarser ones, a narrow overlap is missed
MOST_REGIONS = 3000  # in all, since each is compared with each
TILES = 300  # in each section: neighbours are summed first, so that the cost does not grow with its size
N_GENES, N_AXES = 1000, 8  # the best-counted genes, and the ways in which they vary within a section
ROUNDS = 8  # each shift gives better pairs for the next
PSEUDOCOUNT, FULLY_COUNTED = 0.5, 30  # counts in a region; past the second, biology is noisier than counting
BIOLOGICAL_Z = 4  # a section's effect touches all genes alike, so a gene that stands out so far is the tissue's own


class _Regions(NamedTuple):
    of_spots: np.ndarray
    section: np.ndarray  # each region's
    share: np.ndarray  # of its section's spots


def evened(expression: Expression, spot_graph: SpotGraph) -> Expression:
    """Counts divided by a factor for each section and gene."""
    if spot_graph.sections is None or not expression.are_counts:
        return expression
    report("Comparing the sections")
    factors = np.exp(-_log_factors(expression, spot_graph)).astype(np.float32)
    return EvenedExpression(
        expression.values, expression.var, expression.source, True, factors, spot_graph.spread(spot_graph.sections, 0)
    )


def without_section_effects(values: np.ndarray, spot_graph: SpotGraph) -> np.ndarray:
    """The same for an embedding, in the spot graph's order, of which each section is shifted."""
    if spot_graph.sections is None:
        return values
    regions = _regions(values, spot_graph)
    sums, sizes = cluster_sums(values, regions.of_spots)
    means = sums / sizes[:, None]
    return np.asarray(values - (_shifts(means, regions) @ means)[spot_graph.sections], np.float32)


def _log_factors(expression: Expression, spot_graph: SpotGraph) -> np.ndarray:
    """Sections × genes."""
    assert spot_graph.sections is not None
    glimpse = expression.values[:: expression.values.shape[0] // 5000 + 1].sum(axis=0)
    genes = np.argsort(-glimpse, kind="stable")[:N_GENES]
    tile = spot_graph.tiles(np.sqrt(np.bincount(spot_graph.sections) / TILES).clip(0.5))
    tiles = _sums(expression.values, tile, spot_graph, genes)
    roots = np.sqrt(tiles / np.maximum(tiles.sum(axis=1, keepdims=True), 1))
    section_of_tile = spot_graph.sections[np.unique(tile, return_index=True)[1]]
    regions = _regions(principal_components(_centred(roots, section_of_tile), N_AXES + 2)[tile], spot_graph)

    counts = _sums(expression.values, regions.of_spots, spot_graph)
    depths = counts.sum(axis=1, keepdims=True)
    expected = depths * (counts.sum(axis=0) / depths.sum())
    usual = np.divide(*(cluster_sums(each, regions.section)[0] + PSEUDOCOUNT for each in (counts, expected)))
    logs = np.log((counts + PSEUDOCOUNT * usual[regions.section]) / (expected + PSEUDOCOUNT))
    precision = np.minimum(np.median(expected[:, genes], axis=0), FULLY_COUNTED) + 1e-9
    logs -= np.average(logs[:, genes], axis=1, weights=precision)[:, None]

    found = _shifts(logs[:, genes] * np.sqrt(precision), regions) @ logs
    well_counted = genes[: max(len(genes) // 2, 1)] if len(genes) == N_GENES else genes
    found -= np.median(found[:, well_counted], axis=1, keepdims=True)
    reach = BIOLOGICAL_Z * 1.48 * np.median(np.abs(found[:, well_counted]), axis=1, keepdims=True)
    return np.asarray(found.clip(-reach, reach))


def _sums(
    counts: sparse.csr_array, groups: np.ndarray, spot_graph: SpotGraph, genes: np.ndarray | slice = slice(None)
) -> np.ndarray:
    """Groups × genes, a section at a time. The groups are numbered section by section."""

    def of_section(spots: np.ndarray) -> np.ndarray:
        return cluster_sums(counts[spot_graph.rows[spots]][:, genes], groups[spots] - groups[spots].min())[0]

    return np.vstack(list(parallel_map(of_section, spot_graph.spots_by_section)))


def _regions(values: np.ndarray, spot_graph: SpotGraph) -> _Regions:
    smooth, parts = diffuse(spot_graph.average, np.asarray(values, np.float32), 1), spot_graph.spots_by_section
    most = max(min(REGIONS, MOST_REGIONS // len(parts)), 1)

    def divide(spots: np.ndarray) -> np.ndarray:
        found = kmeans(smooth[spots], int(np.clip(len(spots) // FEWEST_SPOTS, 1, most)), starts=1, tolerance=1e-3)
        return np.unique(found, return_inverse=True)[1]

    within = list(parallel_map(divide, parts))
    counts = [labels.max() + 1 for labels in within]
    return _Regions(
        np.concatenate([labels + first for labels, first in zip(within, np.cumsum([0, *counts]), strict=False)]),
        np.repeat(np.arange(len(parts)), counts),
        np.concatenate([np.bincount(labels) / len(labels) for labels in within]),
    )


def _shifts(profiles: np.ndarray, regions: _Regions) -> np.ndarray:
    """Sections × regions: the weights that take the regions' values to each section's effect on them.

    Regions are paired along the axes on which they vary within sections, where a section's effect shows least.
    """
    section, share = regions.section, regions.share
    axes = principal_axes((_centred(profiles, section) * np.sqrt(share)[:, None]).astype(np.float32), N_AXES)
    places, members = profiles @ axes, np.eye(section.max() + 1)[section]
    firsts, shifts = np.unique(section, return_index=True)[1], np.zeros(members.T.shape)
    for _ in range(ROUNDS):
        moved = places - (shifts @ places)[section]
        lengths = np.square(moved).sum(axis=1)
        apart = np.maximum(lengths[:, None] + lengths - 2 * moved @ moved.T, 0)
        is_nearest = apart <= np.minimum.reduceat(apart, firsts, axis=1)[:, section]
        are_paired = is_nearest & is_nearest.T & (section[:, None] != section)
        if not are_paired.any():
            break
        # Sections with nothing in common have a nearest pair too, but it is far apart beside the true ones.
        weights = (
            are_paired * np.sqrt(np.outer(share, share)) / (1 + apart / (np.quantile(apart[are_paired], 0.25) + 1e-9))
        )
        pulls = members.T @ (np.diag(weights.sum(axis=1)) - weights)
        stiffness = pulls @ members
        shifts = np.linalg.solve(stiffness + 1e-3 * stiffness.diagonal().mean() * np.eye(len(stiffness)), pulls)
    return shifts


def _centred(values: np.ndarray, section: np.ndarray) -> np.ndarray:
    sums, sizes = cluster_sums(values, section)
    return np.asarray(values - (sums / sizes[:, None])[section], np.float32)
