"""Checks of the section itself, and of a segmentation against the histology."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy import ndimage
from scipy.spatial import KDTree

from napari_strata import slots
from napari_strata.io.picture import Backdrop, picture_of
from napari_strata.io.scale import spot_spacing
from napari_strata.preprocess.counts import describe_counts, expression_of, has_expression
from napari_strata.preprocess.gene_names import aliases
from napari_strata.progress import report
from napari_strata.qc.agreement import labels_of
from napari_strata.spatial.layout import Layout

if TYPE_CHECKING:
    from anndata import AnnData

SIDE = 900
GLASS = 0.3


@dataclass(frozen=True)
class Checks:
    spots: pd.DataFrame  # counts, genes, mitochondrial share and on_tissue, as far as they can be known
    source: str  # which matrix holds the counts, unless that is plain
    backdrop: Backdrop | None = None
    tissue: np.ndarray | None = None  # on the backdrop: 0 is glass, 1 tissue with spots, 2 tissue without
    border_auc: float | None = None

    @property
    def summary(self) -> str:
        facts = [
            f"Median {name}: {self.spots[name].median():,.0f}." for name in ("counts", "genes") if name in self.spots
        ]
        if "mitochondrial share" in self.spots:
            facts.append(f"Median mitochondrial share: {self.spots['mitochondrial share'].median():.1%}.")
        if self.tissue is not None:
            facts.append(f"Spots off the tissue: {(~self.spots['on_tissue']).sum():,}.")
            facts.append(f"Tissue without spots: {(self.tissue == 2).sum() / max((self.tissue > 0).sum(), 1):.0%}.")
        if self.border_auc is not None:
            facts.append(f"Domain borders on edges in the histology: AUC {self.border_auc:.2f} (0.5 is chance).")
        return " ".join(filter(None, [self.source, *facts])) or "There are no counts and no picture to check."


def check_section(section: AnnData, key: str | None = None) -> Checks:
    """Depth and quality of each spot, a tissue mask, and how well the borders of ``obs[key]`` follow the histology.

    The last is the chance that the colour changes more between neighbours across a border than within a domain.
    """
    report("Checking the section")
    spots = pd.DataFrame(index=section.obs_names.rename("barcode"))
    source = describe_counts(section)
    if has_expression(section) and (expression := expression_of(section)).are_counts:
        spots["counts"], spots["genes"] = expression.depth, np.diff(expression.values.indptr)
        if (mitochondrial := np.any([names.str.startswith("MT-") for names in aliases(expression.var)], axis=0)).any():
            spots["mitochondrial share"] = expression.values @ mitochondrial / np.maximum(expression.depth, 1)
        if (on_glass := slots.on_glass(section)).any():
            spots = spots.mask(pd.Series(on_glass, spots.index), axis=0)
    picture = picture_of(section)
    if (backdrop := picture.backdrop(SIDE)) is None:
        return Checks(spots, source)

    spacing = spot_spacing(picture.xy)
    smooth = ndimage.gaussian_filter(
        backdrop.pixels.astype(np.float32), max(spacing / backdrop.pixel_size / 4, 1), axes=(0, 1)
    )
    is_tissue, under = _tissue(smooth), backdrop.pixel_under(picture.xy)
    spots["on_tissue"] = is_tissue[under]
    centres = (np.argwhere(is_tissue)[:, ::-1] + 0.5) * backdrop.pixel_size + backdrop.corner
    tissue = is_tissue.astype(np.uint8)
    placed = picture.xy[slots.complete(picture.xy)]
    tissue[is_tissue] += np.isinf(
        KDTree(placed, balanced_tree=False).query(centres, distance_upper_bound=1.5 * spacing)[0]
    )
    key = key or slots.domain_key(section)
    return Checks(
        spots, source, backdrop, tissue, _border_auc(section, key, smooth[under]) if key in section.obs else None
    )


def _tissue(pixels: np.ndarray) -> np.ndarray:
    """Stained tissue has colour where glass is grey; in a dark or grey picture it differs from the ground."""
    from skimage.filters import threshold_otsu

    brightness = pixels.mean(axis=2)
    if np.median(brightness) < 80:
        return np.asarray(brightness > threshold_otsu(brightness) / 3)
    stain = np.ptp(pixels, axis=2) / (pixels.max(axis=2) + 1)
    if stain.max() < 0.02:
        return np.asarray(brightness < threshold_otsu(brightness))
    strong = stain > threshold_otsu(stain)
    weak_is_glass = stain[~strong].mean() < GLASS * stain[strong].mean()  # where all is tissue, Otsu cuts it in two
    return np.asarray(stain > (stain[~strong].mean() + threshold_otsu(stain)) / 2 if weak_is_glass else stain > 0.06)


def _border_auc(section: AnnData, key: str, colours: np.ndarray) -> float | None:
    from scipy.stats import mannwhitneyu

    layout = Layout.of(section).sample
    ends = layout.rows[layout.edges]
    first, second = labels_of(section, key).codes[ends]
    change, known = np.linalg.norm(colours[ends[0]] - colours[ends[1]], axis=1), (first >= 0) & (second >= 0)
    across, within = change[known & (first != second)], change[known & (first == second)]
    return (
        float(mannwhitneyu(across, within).statistic / len(across) / len(within))
        if len(across) and len(within)
        else None
    )
