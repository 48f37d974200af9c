"""CosMx flat files. Coordinates are the slide's global pixels."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from napari_strata.errors import StrataError
from napari_strata.io.assemble import assemble, cell_table, describe, find
from napari_strata.io.count_tables import read_counts, without_controls
from napari_strata.io.formats import Options

if TYPE_CHECKING:
    from anndata import AnnData

CELLS = r"metadata_file\.csv(\.gz)?"
XY = ["CenterX_global_px", "CenterY_global_px"]
BACKGROUND = "_0"  # cell 0 of each field of view collects the transcripts outside any cell


def claims(path: Path) -> bool:
    return find(path, CELLS) is not None


def read(path: Path, options: Options) -> AnnData:
    file, table = find(path, CELLS), find(path, r"exprMat_file\.csv(\.gz)?")
    assert file is not None
    cells, counts = cell_table(file, "fov", *XY), None
    if table is not None:
        counts = read_counts(table, lambda block: take_names(block, table))
        counts = without_controls(counts[~counts.obs_names.str.endswith(BACKGROUND)].copy())
    fov = cells["fov"].to_numpy()
    cells = cells.set_axis(take_names(cells, file)).assign(fov=fov)
    return describe(assemble(counts, cells, XY, file), path, None, None, find(path, r"polygons\.csv(\.gz)?"))


def take_names(table: pd.DataFrame, path: Path) -> pd.Series:
    """Removes the two columns that together name a cell, whose numbers start again in each field of view."""
    names = [
        next((name for name in table if name in spellings), None)
        for spellings in (("fov", "FOV"), ("cell_ID", "cellID"))
    ]
    if None in names:
        raise StrataError(f"{path} lacks the columns fov and cell_ID; use the file as the instrument wrote it.")
    fov, cell = (pd.to_numeric(table.pop(name), errors="coerce").astype("Int64").astype(str) for name in names)
    return fov + "_" + cell
