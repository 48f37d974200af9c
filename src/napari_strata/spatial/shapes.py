"""Which spots lie in a shape that was drawn by hand."""

import numpy as np
import shapely


def inside_lasso(path: np.ndarray, xy: np.ndarray) -> np.ndarray:
    """Whatever the closed path surrounds, however often it crosses itself."""
    if len(np.unique(path, axis=0)) < 3:
        return np.zeros(len(xy), bool)
    loops = shapely.polygonize([shapely.node(shapely.LineString([*path, path[0]]))])
    return _covered(shapely.union_all(shapely.get_parts(loops)), xy)


def under_brush(path: np.ndarray, radius: float, xy: np.ndarray) -> np.ndarray:
    return _covered(shapely.LineString([path[0], *path]).buffer(radius), xy)


def _covered(shape: shapely.Geometry, xy: np.ndarray) -> np.ndarray:
    (left, top, right, bottom), (x, y) = shape.bounds, xy.T
    found = (left <= x) & (x <= right) & (top <= y) & (y <= bottom)
    shapely.prepare(shape)
    found[found] = shapely.intersects_xy(shape, x[found], y[found])
    return np.asarray(found)
