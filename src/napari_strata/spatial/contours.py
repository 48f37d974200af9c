"""Smooth lines around labelled spots, and the area that spots cover."""

from __future__ import annotations

from typing import Any

import numpy as np
import shapely
from scipy import ndimage

from napari_strata.core import slots
from napari_strata.core.progress import checkpoint
from napari_strata.spatial.raster import REACH, Raster
from napari_strata.spatial.spacing import spot_spacing

PIXELS_PER_SPACING, LONGEST_SIDE = 6, 1600  # enough for a curve around one spot; bounds the time for a million
BLUR = 0.3  # of the spacing: it rounds a lattice's corners, and leaves a lone spot its ring
TRACED_BLUR = 0.45  # of the usual blur
SMOOTH = 1 / 400  # of the section's length: finer wiggles are a few pixels on a screen, and only clutter it
TOLERANCES = (0.15, 0.3, 0.6, 1.2, 2.4)  # pixels by which lines may be straightened, until they are few enough
MOST_SEGMENTS = 15_000  # more would slow panning down
BRIDGED = 1.5  # spacings; scattered cells leave gaps of twice that in whole tissue


def tracing_raster(xy: np.ndarray, *, are_cells: bool, fineness: int = 1) -> Raster:
    longest = np.ptp(xy[slots.complete(xy)], axis=0).max() / spot_spacing(xy) + 2 * REACH
    raster = Raster(xy, min(round(fineness * PIXELS_PER_SPACING * longest), LONGEST_SIDE))
    if are_cells:
        raster.close_gaps(BRIDGED * raster.spacing)
    return raster


def contours(raster: Raster, codes: np.ndarray, level: float, *, smooth: bool) -> tuple[np.ndarray, np.ndarray]:
    """Segments × (start, end) × (x, y) around the spots of each code from 0, and each segment's code.

    Where they would be too many even when straightened, the shortest lines are left out.
    """
    blur = max(BLUR * raster.spacing / raster.pixel_size, smooth * SMOOTH * max(raster.spot_of_pixel.shape))
    blur *= TRACED_BLUR if raster.is_traced else 1
    margin = int(3 * blur) + 1
    image = np.pad(raster.paint(codes.astype(np.int32) + 1), margin)
    lines, owners = [np.empty(0, object)], [np.empty(0, int)]
    for code, box in enumerate(ndimage.find_objects(image)):
        if box is not None:
            checkpoint()
            rows, columns = (slice(part.start - margin, part.stop + margin) for part in box)
            inside = ndimage.gaussian_filter((image[rows, columns] == code + 1).astype(np.float32), blur)
            lines.append(_level_lines(inside, level, (columns.start - margin, rows.start - margin)))
            owners.append(np.full(len(lines[-1]), code))
    traced = np.concatenate(lines)
    longest = np.argsort(-shapely.length(traced))[: MOST_SEGMENTS // 4]
    for tolerance in TOLERANCES:
        straightened = shapely.simplify(traced[longest], tolerance, preserve_topology=False)
        if shapely.get_num_points(straightened).sum() <= MOST_SEGMENTS:
            break
    points, line = shapely.get_coordinates(straightened, return_index=True)
    points = raster.corner + (points + 0.5) * raster.pixel_size
    first = np.flatnonzero(line[1:] == line[:-1])[:MOST_SEGMENTS]
    return np.stack([points[first], points[first + 1]], axis=1), np.concatenate(owners)[longest[line[first]]]


def _level_lines(image: np.ndarray, level: float, offset: tuple[int, int]) -> np.ndarray:
    from contourpy import contour_generator

    found: Any = contour_generator(z=image, line_type="ChunkCombinedOffset").lines(level)
    (points,), (starts,) = found
    if points is None:
        return np.empty(0, object)
    line_of_point = np.repeat(np.arange(len(starts) - 1), np.diff(starts))
    return np.asarray(shapely.linestrings(np.add(points, offset), indices=line_of_point))


def spot_areas(raster: Raster, n_spots: int) -> np.ndarray:
    """The tissue nearest to each spot, in the coordinates' units. It ends half a spacing beyond the outermost."""
    spot_of_pixel = np.pad(raster.spot_of_pixel, 1, constant_values=-1)
    depth = ndimage.distance_transform_edt(spot_of_pixel >= 0) * raster.pixel_size
    share_inside = np.clip((depth - (REACH - 0.5) * raster.spacing) / raster.pixel_size + 0.5, 0, 1)
    return np.bincount(spot_of_pixel.ravel() + 1, share_inside.ravel(), n_spots + 1)[1:] * raster.pixel_size**2
