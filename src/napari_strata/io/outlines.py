"""Cell outlines, read from the instrument's file when they are wanted."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from napari_strata.core import slots
from napari_strata.core.errors import StrataError
from napari_strata.io import limits, packed
from napari_strata.io.barcodes import take_cosmx_names
from napari_strata.io.files import reading
from napari_strata.io.tables import read_table
from napari_strata.io.text import read_json

if TYPE_CHECKING:
    from anndata import AnnData


def read_outlines(section: AnnData) -> pd.DataFrame:
    """Read the outlines that the instrument drew around a section's cells.

    Parameters
    ----------
    section
        One that was read from a Xenium, MERSCOPE, CosMx or Space Ranger folder, which must still be there.

    Returns
    -------
    The vertices of each outline, in order, as ``x`` and ``y`` indexed by cell.

    Examples
    --------
    >>> strata.read_outlines(strata.read("xenium")).columns.tolist()
    ['x', 'y']
    """
    record = slots.recorded(section, "outlines")
    if not record:
        raise StrataError("The section has no cell outlines; they come with Xenium, MERSCOPE and CosMx folders.")
    path = packed.found(record["path"])
    with reading(path, "cell outlines"):
        xy, names = _vertices(path)
    outlines = pd.DataFrame(xy.astype(np.float64), pd.Index(names, name="cell"), ["x", "y"])
    if "y_mirror" in record:
        outlines["y"] = record["y_mirror"] - outlines["y"]
    return outlines[outlines.index.isin(section.obs_names)]


def read_segmentation(path: Path) -> pd.Series:
    """Space Ranger's cells as shapely polygons, under the names that they have in its matrix."""
    import shapely

    def compact(found: dict[str, Any]) -> Any:
        """As each is parsed, since a million outlines as lists of lists would take gigabytes."""
        if found.get("type") == "Polygon":
            return shapely.polygons(np.array(found["coordinates"][0], dtype=float))
        return shapely.geometry.shape(found) if "coordinates" in found else found

    with reading(path, "Space Ranger's cell outlines"):
        cells = [cell for cell in read_json(path, compact)["features"] if cell["geometry"] is not None]
        limits.check(path, "spots", len(cells))
        ids = [str(cell["properties"]["cell_id"]) for cell in cells]
        names = [f"cellid_{int(name):09}-1" if name.isdigit() else name for name in ids]
        return pd.Series([cell["geometry"] for cell in cells], names, dtype=object)


def _vertices(path: Path) -> tuple[np.ndarray, np.ndarray]:
    """Every vertex, and its cell."""
    import shapely

    if packed.plain_name(path).lower().endswith(".geojson"):
        polygons = read_segmentation(path)
    elif "Geometry" in (table := read_table(path, row_for_each_spot=False)):  # MERSCOPE: a polygon for each plane
        table = table.drop_duplicates("EntityID")
        polygons = pd.Series(shapely.from_wkb(table["Geometry"]).tolist(), table["EntityID"].astype(str), dtype=object)
    elif "vertex_x" in table:
        names = table["cell_id"].astype("category").map(lambda name: name.decode() if isinstance(name, bytes) else name)
        return table[["vertex_x", "vertex_y"]].to_numpy(), names.astype(str).to_numpy()
    else:
        return table[["x_global_px", "y_global_px"]].to_numpy(), np.asarray(take_cosmx_names(table))
    xy, row = shapely.get_coordinates(shapely.get_geometry(polygons.to_numpy(), 0), return_index=True)
    return xy, polygons.index.to_numpy()[row]


def outline_segments(outlines: pd.DataFrame) -> np.ndarray:
    """Segments × (start, end) × (x, y), closing each outline."""
    names, xy = outlines.index.to_numpy(), outlines.to_numpy()
    is_first = np.r_[True, names[1:] != names[:-1]][: len(names)]
    following = np.arange(1, len(names) + 1)
    following[np.roll(is_first, -1)] = np.flatnonzero(is_first)
    return np.stack([xy, xy[following]], axis=1)
