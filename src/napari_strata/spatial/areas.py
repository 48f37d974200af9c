"""Labelled spots as polygons. Each spot brings the area nearer to it than to any other, up to a short reach."""

from __future__ import annotations

import numpy as np
import shapely

from napari_strata.core.progress import track
from napari_strata.spatial.raster import Raster
from napari_strata.spatial.spacing import spot_spacing

MOST_EXACT = 50_000  # spots; the union of more Voronoi cells is slow, so pixels take over
PIXELS_PER_SPOT = 9  # three across, which puts a border within a third of a spot


def areas(xy: np.ndarray, codes: np.ndarray, raster: Raster | None = None) -> dict[int, shapely.Geometry]:
    """The area of each code from 0: by a raster's pixels if one is given, or if Voronoi cells would take minutes."""
    if raster is None and len(xy) > MOST_EXACT:
        raster = Raster(xy, int(np.sqrt(PIXELS_PER_SPOT * len(xy))))
    pieces, owners, grid = _voronoi_cells(xy, codes) if raster is None else _pixel_runs(raster, codes)
    return {
        int(code): shapely.union_all(pieces[owners == code], grid_size=grid)
        for code in track(np.setdiff1d(owners, [-1]), "Outlining")
    }


def _voronoi_cells(xy: np.ndarray, codes: np.ndarray) -> tuple[np.ndarray, np.ndarray, float | None]:
    distinct_xy, first = np.unique(xy, axis=0, return_index=True)
    reach = spot_spacing(distinct_xy)
    distinct_xy += np.random.default_rng(0).normal(0, reach * 1e-4, distinct_xy.shape)  # GEOS fails on an exact lattice
    frame = shapely.box(*distinct_xy.min(axis=0) - 2 * reach, *distinct_xy.max(axis=0) + 2 * reach)
    cells = shapely.get_parts(shapely.voronoi_polygons(shapely.multipoints(distinct_xy), extend_to=frame, ordered=True))
    return (
        shapely.intersection(cells, shapely.buffer(shapely.points(distinct_xy), reach, quad_segs=3)),
        codes[first],
        reach * 1e-6,
    )


def _pixel_runs(raster: Raster, codes: np.ndarray) -> tuple[np.ndarray, np.ndarray, float | None]:
    """A rectangle for each stretch of equal pixels in a row."""
    image = np.pad(raster.paint(codes.astype(np.int16) + 1), [(0, 0), (1, 1)])
    rows, columns = np.nonzero(np.diff(image))
    owners = image[rows, columns + 1] - 1
    runs = np.flatnonzero(owners >= 0)
    corners = np.array([[columns[runs], rows[runs]], [columns[runs + 1], rows[runs] + 1]])
    return shapely.box(*(corners * raster.pixel_size + raster.corner[:, None]).reshape(4, -1)), owners[runs], None
