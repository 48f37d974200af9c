"""How large spots are, and how many µm one unit of the coordinates is."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from napari_strata.core import slots
from napari_strata.spatial.spacing import neighbour_distances

if TYPE_CHECKING:
    from anndata import AnnData

VISIUM_PITCH = 100.0  # µm between the centres of two spots
PITCH_IN_DIAMETERS = (1.35, 1.95)  # Space Ranger draws a spot 55 to 70 µm wide
TOLERANCE = 0.05  # of a length that was estimated from the positions


def spot_diameter(xy: np.ndarray, library: Mapping[str, Any]) -> float:
    """As the file gives it, or else so small that few neighbours overlap."""
    if stated := scale_factor(library, "spot_diameter_fullres"):
        return stated
    distances = neighbour_distances(xy, [1, 2, 3])
    return 0.9 * float(np.quantile(distances, 0.3)) if len(distances) else 1.0


def scale_factor(library: Mapping[str, Any], key: str) -> float:
    """From a library in memory or in its HDF5 file; 0 where there is no such number."""
    value = np.asarray(library.get("scalefactors", {}).get(key, 0))
    return float(value.item()) if value.size == 1 and value.dtype.kind in "fiu" and value > 0 else 0.0


def grid_of(section: AnnData) -> np.ndarray | None:
    """Each spot's row and column on a Visium slide."""
    import pandas as pd

    if not set(slots.GRID) <= set(section.obs):
        return None
    columns = [pd.to_numeric(section.obs[name], errors="coerce") for name in slots.GRID]
    return np.column_stack([column.to_numpy(float, na_value=np.nan) for column in columns])


def microns_per_unit(xy: np.ndarray, library: Mapping[str, Any], grid: np.ndarray | None) -> float | None:
    """None where nothing says. Visium's grid holds even after coordinates were rescaled, so it checks the rest."""
    stated, fitted = scale_factor(library, "microns_per_pixel"), None if grid is None else _from_grid(xy, grid)
    if fitted and not np.isclose(stated, fitted, TOLERANCE):
        return fitted
    if (
        stated
        or not scale_factor(library, "fiducial_diameter_fullres")
        or not len(apart := neighbour_distances(xy, [1]))
    ):
        return stated or None
    pitch = float(np.quantile(apart, 0.02))  # even among few of the spots, some are next to each other
    low, high = np.multiply(PITCH_IN_DIAMETERS, scale_factor(library, "spot_diameter_fullres"))
    return VISIUM_PITCH / pitch if low < pitch < high else None


def _from_grid(xy: np.ndarray, grid: np.ndarray) -> float | None:
    """Visium's columns are half a pitch apart, and its rows √3 times that."""
    known = np.flatnonzero(slots.complete(xy) & slots.complete(grid))[:: len(xy) // 2000 + 1]
    steps = np.column_stack([grid[known] * [3**0.5, 1] * VISIUM_PITCH / 2, np.ones(len(known))])
    fit, _, rank, _ = np.linalg.lstsq(steps, xy[known])
    down, across = np.linalg.norm(fit[:2], axis=1)
    if rank < 3 or not across > 0 or not np.isclose(down, across, TOLERANCE):
        return None
    is_exact = np.abs(steps @ fit - xy[known]).mean() < 2 * TOLERANCE * VISIUM_PITCH * across
    return float(2 / (down + across)) if is_exact else None
