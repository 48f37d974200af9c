"""Cell outlines, read from the instrument's file when they are wanted."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from napari_strata import slots
from napari_strata.errors import StrataError
from napari_strata.io.files import existing, reading
from napari_strata.io.formats.cosmx import take_names
from napari_strata.io.tables import read_table

if TYPE_CHECKING:
    from anndata import AnnData


def read_outlines(section: AnnData) -> pd.DataFrame:
    """The vertices of each cell's outline, in order, as ``x`` and ``y`` indexed by cell."""
    record = slots.recorded(section, "outlines")
    if not record:
        raise StrataError("The section has no cell outlines; they come with Xenium, MERSCOPE and CosMx folders.")
    path = existing(record["path"])
    with reading(path, "cell outlines"):
        table = read_table(path)
        if "Geometry" in table:  # MERSCOPE: a polygon for each plane
            import shapely

            table = table.drop_duplicates("EntityID")
            xy, row = shapely.get_coordinates(
                shapely.get_geometry(shapely.from_wkb(table["Geometry"]), 0), return_index=True
            )
            names = table["EntityID"].astype(str).to_numpy()[row]
        elif "vertex_x" in table:
            xy, names = table[["vertex_x", "vertex_y"]].to_numpy(), table["cell_id"].astype(str).to_numpy()
        else:
            xy, names = table[["x_global_px", "y_global_px"]].to_numpy(), take_names(table, path).to_numpy()
    outlines = pd.DataFrame(xy.astype(np.float64), pd.Index(names, name="cell"), ["x", "y"])
    return outlines[outlines.index.isin(section.obs_names)]


def outline_segments(outlines: pd.DataFrame) -> np.ndarray:
    """Segments × (start, end) × (x, y), closing each outline."""
    names, xy = outlines.index.to_numpy(), outlines.to_numpy()
    is_first = np.r_[True, names[1:] != names[:-1]][: len(names)]
    following = np.arange(1, len(names) + 1)
    following[np.roll(is_first, -1)] = np.flatnonzero(is_first)
    return np.stack([xy, xy[following]], axis=1)
