"""CosMx flat files. Coordinates are the slide's global pixels, turned over because its y grows upward."""

from __future__ import annotations

import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from napari_strata.core import slots
from napari_strata.core.errors import StrataError
from napari_strata.io import packed
from napari_strata.io.assemble import assemble, cell_table, describe, sparing_the_section, unless_it_lacks
from napari_strata.io.barcodes import take_cosmx_names
from napari_strata.io.count_tables import read_counts, without_controls
from napari_strata.io.formats import Options
from napari_strata.io.histology import library_of
from napari_strata.io.images import is_image
from napari_strata.io.mosaic import read_mosaic, size_of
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
LOCAL = ["CenterX_local_px", "CenterY_local_px"]
PICTURE_FOLDERS, _FIELD = ("CellComposite", "CellOverlay"), re.compile(r"_F(?:OV)?(\d+)\.\w+$")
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
    section, library = assemble(counts, cells, XY, sample.positions), {}

    y = section.obsm[slots.SPATIAL][:, 1]
    mirror = float(np.nanmin(y) + np.nanmax(y))
    y[:] = mirror - y
    with sparing_the_section():
        library = _stitched(section, sample)
    describe(section, sample, library, _pixel_size(cells))
    if outlines := slots.recorded(section, "outlines"):
        slots.record(section, "outlines", **outlines, y_mirror=mirror)
    return section


def _stitched(section: AnnData, sample: Sample) -> dict[str, Any]:
    """Each field's picture is placed by its cells, which have positions both in it and on the slide."""
    folders = [sample.positions.parent / name for name in PICTURE_FOLDERS]
    files = next(filter(None, (packed.contents(folder) for folder in folders if packed.is_folder(folder))), [])
    fields = {
        int(found[1]): file for file in files if is_image(file) and (found := _FIELD.search(packed.plain_name(file)))
    }
    if not fields or not set(LOCAL) <= set(section.obs):
        return {}
    local, xy = section.obs[LOCAL].to_numpy(float), section.obsm[slots.SPATIAL]
    cells = pd.DataFrame(np.column_stack([xy - local, xy[:, 1] + local[:, 1]]), columns=["left", "top", "bottom"])
    by_field = cells.groupby(pd.to_numeric(section.obs["fov"].to_numpy(object), errors="coerce"))
    corners, spread = by_field.median().dropna().filter(list(fields), axis=0), by_field.std().mean()
    if corners.empty:
        return {}
    paths = [fields[int(number)] for number in corners.index]
    sizes = np.array(list(map(size_of, paths)))
    # The prototypes counted a field's y from its bottom, and AtoMx counts it from its top.
    tops = corners["top"] if spread["top"] < spread["bottom"] else corners["bottom"] - sizes[:, 1]
    places = np.column_stack([corners["left"], tops])
    boxes = np.column_stack([np.rint(places - (corner := places.min(axis=0))).astype(int), sizes])
    names = [str(path.absolute()) for path in paths]
    library = library_of(
        read_mosaic(names, boxes), None, placement=np.array([[1, 0, corner[0]], [0, 1, corner[1]], [0, 0, 1]])
    )
    sample.use(*paths)
    return library | {"metadata": {"source_field_paths": np.array(names, object), "source_field_boxes": boxes}}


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
