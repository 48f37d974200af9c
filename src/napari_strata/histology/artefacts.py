"""Spots on glass, in tears, on folds and in dried-out patches."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy import ndimage, sparse
from scipy.spatial import KDTree

from napari_strata.core import slots
from napari_strata.core.errors import StrataError
from napari_strata.core.labelling import Labelling, set_labels, update_final, with_corrections
from napari_strata.core.log import logged
from napari_strata.core.progress import report
from napari_strata.histology.pictured import Pictured, pictures_of
from napari_strata.histology.tissue import optical_density, tissue_mask
from napari_strata.numerics.parallel import serial_blas
from napari_strata.numerics.pca import principal_axes
from napari_strata.numerics.points import standardised
from napari_strata.preprocess.counts import expression_of, has_expression
from napari_strata.preprocess.expression import Expression, scale_rows
from napari_strata.spatial.sections import sections_of
from napari_strata.spatial.smoothing import diffuse
from napari_strata.spatial.spot_graph import SpotGraph

if TYPE_CHECKING:
    from anndata import AnnData

SOUND, GLASS, TEAR, FOLD, DRIED = KINDS = "none", "glass", "tear", "fold", "dried out"
COLOURS = dict(zip(KINDS, ("#d9dde3", "#0072b2", "#009e73", "#d55e00", "#f0e442"), strict=True))
AROUND, MOST_ANCHORS = 120, 6000  # the spots that a patch is judged against, which must outnumber it; and in all
N_GENES, N_COMPONENTS, MOST_FITTED = 500, 15, 20_000
BARE, BARE_DEPTH = 0.15, 0.5  # the most of a bare spot that is tissue, and the most that it has of the usual depth
DARKER, DEEPER = 1.5, 1.35  # a fold has two layers of stain, and nearly two of RNA
SHALLOWER = 3.7  # times, in a dried-out patch, than both its surroundings and what its genes foretell
FEWEST_SPOTS = {FOLD: 3, DRIED: 6}  # with full evidence
SOME, FULL_SHARE = 0.55, 0.3  # the evidence that a patch spreads over, and how much of it must have more
LONGEST_SIDE = 2000


@logged
@serial_blas
def find_artefacts(section: AnnData) -> pd.Series:
    """Flag the spots on glass, in tears, on folds and in dried-out patches.

    The picture and the counts must agree, so pale tissue is not glass, and a dense infiltrate is no fold. Low depth
    that a spot's genes foretell, as in white matter, is biology. Without a picture only dried-out patches are found.

    Parameters
    ----------
    section
        With counts, a picture or both. The picture must lie right: see `check_placement`.

    Returns
    -------
    By spot: "glass", "tear", "fold", "dried out" or "none". It goes to ``obs["strata_artefact"]``, and nothing is
    excluded until you call `exclude`.

    Examples
    --------
    >>> section = strata.simulate_section(n_spots=300, n_genes=100)
    >>> flags = strata.find_artefacts(section)
    >>> strata.exclude(section, flags != "none")
    """
    report("Looking for artefacts")
    expression = expression_of(section, all_genes=False) if has_expression(section) else None
    expression = expression if expression is not None and expression.are_counts else None
    pictures, sections = pictures_of(section), sections_of(section)
    if expression is None and not pictures:
        raise StrataError("The section has neither counts nor a picture; open it with one of them.")
    xy = np.where(slots.on_glass(section)[:, None], np.nan, slots.coordinates(section))
    codes = np.where(slots.on_glass(section), KINDS.index(GLASS), -1)
    on_one_slide = next((name for name in pictures if sections is None or name not in sections.categories), None)
    for graph in SpotGraph(xy, None if sections is None else sections.codes).parts():
        name = None if sections is None else sections[graph.rows[0]]
        library = name if name in pictures else on_one_slide
        codes[graph.rows] = _kinds(
            graph, expression, Pictured.of(section, library, with_excluded=True) if library else None
        )
    set_labels(section, slots.ARTEFACT, pd.Categorical.from_codes(codes, KINDS), COLOURS)
    update_final(section)
    return section.obs[slots.ARTEFACT]


def is_artefact(section: AnnData) -> np.ndarray | None:
    """With the user's corrections; None if they were not looked for."""
    if slots.ARTEFACT not in section.obs:
        return None
    kinds = with_corrections(section, Labelling(slots.ARTEFACT))
    return np.asarray(kinds.notna() & (kinds != SOUND))


def _kinds(graph: SpotGraph, expression: Expression | None, pictured: Pictured | None) -> np.ndarray:
    # A cell's own depth and colour say more of its type than of the tissue, so cells are judged with their neighbours.
    time = 0 if graph.is_lattice and len(graph) <= MOST_ANCHORS else 6
    kinds, around = np.zeros(len(graph), int), _Surroundings(graph)
    is_shallow, deeper = np.full(len(graph), True), np.full(len(graph), np.inf)
    if expression is not None:
        depth = np.log(diffuse(graph.average, expression.depth[graph.rows], time) + 1)
        surprise, nearby = depth - _foretold(depth, expression, graph, time), around.median(depth)
        is_shallow = depth < np.log(BARE_DEPTH) + np.maximum(nearby, np.median(depth))
        deeper = np.minimum(surprise, depth - nearby) / np.log(DEEPER)
        shallower = -np.maximum.reduce([surprise, depth - nearby, depth - np.median(depth)]) / np.log(SHALLOWER)
        is_thin_tissue = depth - surprise < np.median(depth) - np.log(SHALLOWER) / 2
        kinds[_patches(np.where(is_thin_tissue, 0, shallower), graph, DRIED)] = KINDS.index(DRIED)
    if pictured is not None and (seen := _under_spots(pictured, graph, time)) is not None:
        cover, is_enclosed, density = seen
        darker = np.log(np.maximum(density / around.median(density, cover > 0.5), 1)) / np.log(DARKER)
        kinds[_patches(np.where(cover > 0.5, np.minimum(darker, deeper), 0), graph, FOLD)] = KINDS.index(FOLD)
        is_bare = (cover < BARE) & is_shallow
        kinds[is_bare] = np.where(is_enclosed, KINDS.index(TEAR), KINDS.index(GLASS))[is_bare]
    return kinds


class _Surroundings:
    def __init__(self, graph: SpotGraph) -> None:
        self._anchors = np.arange(0, len(graph), len(graph) // MOST_ANCHORS + 1)
        tree = KDTree(graph.xy[self._anchors])
        self._near = self._anchors[tree.query(tree.data, range(1, min(AROUND, tree.n) + 1))[1]]
        self._anchor_of_spot = tree.query(graph.xy)[1]

    def median(self, values: np.ndarray, counted: np.ndarray | bool = True) -> np.ndarray:
        known = pd.DataFrame(np.where(counted, values, np.nan)[self._near])
        return np.asarray(known.median(axis=1))[self._anchor_of_spot]


def _foretold(depth: np.ndarray, expression: Expression, graph: SpotGraph, time: float) -> np.ndarray:
    """Log depth, by a robust regression on the genes' plain shares, which unlike their logs do not depend on it."""
    fitted = slice(None, None, len(graph) // MOST_FITTED + 1)
    totals = expression.values[graph.rows[fitted]].sum(axis=0)
    genes = np.sort(np.argsort(-totals)[:N_GENES])
    counts = expression.values[:, genes][graph.rows]
    sizes = counts.sum(axis=1)
    shares = scale_rows(counts, 1 / np.maximum(sizes, 1)) * (totals[genes] + 1).astype(np.float32) ** -0.5
    trust = np.minimum(sizes / max(np.median(sizes), 1), 1)[:, None]  # shallow spots lean on their neighbours
    axes = principal_axes(scale_rows(sparse.csr_array(shares), trust[:, 0])[fitted], N_COMPONENTS)
    scores = diffuse(graph.average, trust * (shares @ axes), time + 1) / np.maximum(
        diffuse(graph.average, trust, time + 1), 1e-6
    )
    inputs, weights = np.column_stack([np.ones(len(graph)), standardised(scores)]), np.ones(len(graph))
    for _ in range(5):
        slopes = np.linalg.lstsq((inputs * weights[:, None])[fitted], (depth * weights)[fitted])[0]
        errors = depth - inputs @ slopes
        weights = 1 / (1 + (errors / (3 * np.median(np.abs(errors)) + 1e-6)) ** 2)
    return np.asarray(inputs @ slopes)


def _under_spots(pictured: Pictured, graph: SpotGraph, time: float) -> tuple[np.ndarray, ...] | None:
    """How much of each spot is tissue, whether tissue encloses it, and how dense the stain is."""
    scene, spacing = pictured.scene, graph.spacing
    picture = scene.backdrop(int(min(8 * np.ptp(scene.bounds, axis=0).max() / spacing, LONGEST_SIDE)))
    if picture is None or not scene.is_brightfield:  # fluorescence shows nuclei, not the tissue between them
        return None
    width, under = max(round(0.6 * spacing / picture.pixel_size), 1), picture.pixel_under(graph.xy)
    pixels = ndimage.gaussian_filter(picture.pixels.astype(np.float32), width / 4, axes=(0, 1))
    is_tissue = tissue_mask(pixels)
    reach = 2 * spacing / picture.pixel_size  # a tear that is open to the edge is a gap narrower than twice this
    near_tissue = ndimage.distance_transform_edt(~is_tissue) <= reach
    is_enclosed = ndimage.distance_transform_edt(np.pad(ndimage.binary_fill_holes(near_tissue), 1))[1:-1, 1:-1] > reach
    cover, density = (
        diffuse(graph.average, ndimage.uniform_filter(plane.astype(np.float32), width)[under], time / 3)
        for plane in (is_tissue, optical_density(pixels))
    )
    return np.where(pictured.histology.pixel_under(graph.xy)[1], cover, 1), is_enclosed[under], density


def _patches(evidence: np.ndarray, graph: SpotGraph, kind: str) -> np.ndarray:
    """Touching spots with some evidence, if enough of them have it in full, which is 1."""
    pieces, is_full = graph.pieces(evidence > SOME), evidence > 1
    is_patch = np.bincount(pieces, is_full) >= np.maximum(FEWEST_SPOTS[kind], FULL_SHARE * np.bincount(pieces))
    return np.asarray((evidence > SOME) & is_patch[pieces])
