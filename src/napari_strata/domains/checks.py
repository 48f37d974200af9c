"""Checks of the section itself, and of a segmentation against the histology."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy import ndimage
from scipy.spatial import KDTree

from napari_strata.core import slots
from napari_strata.core.labelling import labelling_of, labels_of
from napari_strata.core.progress import report
from napari_strata.histology.tissue import tissue_mask
from napari_strata.io.scene import scene_of
from napari_strata.preprocess.counts import describe_counts, expression_of, has_expression
from napari_strata.preprocess.gene_names import aliases
from napari_strata.spatial.backdrop import Backdrop
from napari_strata.spatial.spacing import spot_spacing
from napari_strata.spatial.spot_graph import SpotGraph

if TYPE_CHECKING:
    from anndata import AnnData

SIDE = 900  # pixels; a mask of tissue and glass needs no more


@dataclass(frozen=True)
class Checks:
    spots: pd.DataFrame  # counts, genes, mitochondrial share and on_tissue, as far as they can be known
    source: str  # which matrix holds the counts, unless that is plain
    backdrop: Backdrop | None = None
    tissue: np.ndarray | None = None  # on the backdrop: 0 is glass, 1 tissue with spots, 2 tissue without
    border_auc: float | None = None
    left_out: np.ndarray | None = None

    @property
    def summary(self) -> str:
        return " ".join(filter(None, [self.source, *self.findings]))

    @property
    def findings(self) -> list[str]:
        facts = [
            f"Median {name}: {self.spots[name].median():,.0f}." for name in ("counts", "genes") if name in self.spots
        ]
        if "mitochondrial share" in self.spots:
            facts.append(f"Median mitochondrial share: {self.spots['mitochondrial share'].median():.1%}.")
        if self.tissue is not None and self.left_out is not None:
            facts.append(f"Spots off the tissue: {(~self.spots['on_tissue'] & ~self.left_out).sum():,}.")
            facts.append(f"Tissue without spots: {(self.tissue == 2).sum() / max((self.tissue > 0).sum(), 1):.0%}.")
        if self.border_auc is not None:
            facts.append(f"Domain borders on edges in the histology: AUC {self.border_auc:.2f} (0.5 is chance).")
        return facts or ([] if self.source else ["There are no counts and no picture to check."])


def check_section(section: AnnData, key: str | None = None) -> Checks:
    """Check each spot's depth and quality, where the tissue is, and how well a labelling follows the histology.

    Parameters
    ----------
    section
        It is not changed.
    key
        The labelling whose borders are checked; by default the domains, if there are any.

    Returns
    -------
    ``summary`` in words; ``spots``, a table of each one's depth and whether it is ``on_tissue``; the ``tissue``
    mask; and ``border_auc``, the chance that the colour changes more between neighbours across a border than within
    a domain.

    Examples
    --------
    >>> section = strata.simulate_section(n_spots=200)
    >>> strata.check_section(section, "domain").border_auc > 0.5
    True
    """
    report("Checking the section")
    spots = pd.DataFrame(index=section.obs_names.rename("barcode"))
    source, left_out = describe_counts(section), slots.left_out(section)
    labels = labels_of(section, key) if key or labelling_of(section).is_in(section) else None
    if has_expression(section) and (expression := expression_of(section)).are_counts:
        spots["counts"], spots["genes"] = expression.depth, np.diff(expression.values.indptr)
        if (mitochondrial := np.any([names.str.startswith("MT-") for names in aliases(expression.var)], axis=0)).any():
            spots["mitochondrial share"] = expression.values @ mitochondrial / np.maximum(expression.depth, 1)
        if left_out.any():
            spots = spots.mask(pd.Series(left_out, spots.index), axis=0)
    scene = scene_of(section)
    if (backdrop := scene.backdrop(SIDE)) is None:
        return Checks(spots, source)

    spacing = spot_spacing(scene.xy)
    smooth = ndimage.gaussian_filter(
        backdrop.pixels.astype(np.float32), max(spacing / backdrop.pixel_size / 4, 1), axes=(0, 1)
    )
    is_tissue, under = tissue_mask(smooth), backdrop.pixel_under(scene.xy)
    spots["on_tissue"] = is_tissue[under]
    centres = (np.argwhere(is_tissue)[:, ::-1] + 0.5) * backdrop.pixel_size + backdrop.corner
    tissue = is_tissue.astype(np.uint8)
    placed = scene.xy[slots.complete(scene.xy)]
    tissue[is_tissue] += np.isinf(
        KDTree(placed, balanced_tree=False).query(centres, distance_upper_bound=1.5 * spacing)[0]
    )
    border_auc = None if labels is None else _border_auc(section, labels, smooth[under])
    return Checks(spots, source, backdrop, tissue, border_auc, left_out)


def _border_auc(section: AnnData, labels: pd.Categorical, colours: np.ndarray) -> float | None:
    from scipy.stats import mannwhitneyu

    spot_graph = SpotGraph.of(section).sample
    ends = spot_graph.rows[spot_graph.edges]
    first, second = labels.codes[ends]
    change, known = np.linalg.norm(colours[ends[0]] - colours[ends[1]], axis=1), (first >= 0) & (second >= 0)
    across, within = change[known & (first != second)], change[known & (first == second)]
    return (
        float(mannwhitneyu(across, within).statistic / len(across) / len(within))
        if len(across) and len(within)
        else None
    )
