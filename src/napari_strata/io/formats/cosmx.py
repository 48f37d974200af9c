"""CosMx flat files. Coordinates are the slide's global pixels, turned over because its y grows upward."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from napari_strata.core import slots
from napari_strata.core.errors import StrataError
from napari_strata.io.assemble import assemble, cell_table, describe, unless_it_lacks
from napari_strata.io.barcodes import take_cosmx_names
from napari_strata.io.count_tables import read_counts, without_controls
from napari_strata.io.formats import Options
from napari_strata.io.samples.names import COUNTS, POSITIONS, Match, Wish, match_name
from napari_strata.io.samples.sample import Sample

if TYPE_CHECKING:
    from anndata import AnnData

FILES = {
    POSITIONS: [("metadata_file", "csv|parquet")],
    COUNTS: [("exprMat_file", "csv|parquet")],
    "outlines": [("(?<![a-z])polygons", "csv|parquet")],
}
XY = ["CenterX_global_px", "CenterY_global_px"]
BACKGROUND = "_0"  # cell 0 of each field of view collects the transcripts outside any cell
ATOMX_PIXEL = 0.12028  # µm. The prototypes' pixels were larger, and their files do not say by how much.


def recognise(file: Path, _: Wish) -> Match | None:
    return unless_it_lacks(XY, file, match_name(file, FILES))


def read(sample: Sample, options: Options) -> AnnData:
    cells, counts = cell_table(sample.positions, "fov", *XY), None
    if table := sample.counts(options.expression):
        counts = read_counts(table, lambda block: take_names(block, table))
        counts = without_controls(counts[~counts.obs_names.str.endswith(BACKGROUND)].copy())
    fov = cells["fov"].to_numpy()
    cells = cells.set_axis(take_names(cells, sample.positions)).assign(fov=fov)
    section = describe(assemble(counts, cells, XY, sample.positions), sample, {}, _pixel_size(cells))

    y = section.obsm[slots.SPATIAL][:, 1]
    mirror = float(np.nanmin(y) + np.nanmax(y))
    y[:] = mirror - y
    if outlines := slots.recorded(section, "outlines"):
        slots.record(section, "outlines", **outlines, y_mirror=mirror)
    return section


def take_names(table: pd.DataFrame, path: Path) -> pd.Series:
    if (names := take_cosmx_names(table)) is None:
        raise StrataError(f"{path} lacks the columns fov and cell_ID; use the file as the instrument wrote it.")
    return names


def _pixel_size(cells: pd.DataFrame) -> float | None:
    """From the cells' areas in both units, or else from their having AtoMx's names."""
    if {"Area", "Area.um2"} <= set(cells):
        in_pixels, in_microns = (pd.to_numeric(cells[name], errors="coerce") for name in ("Area", "Area.um2"))
        if (ratio := (in_microns / in_pixels).median()) > 0:
            return float(ratio**0.5)
    is_atomx = any(str(cells[name].iloc[0]).startswith("c_") for name in ("cell", "cell_id") if name in cells)
    return ATOMX_PIXEL if is_atomx else None
