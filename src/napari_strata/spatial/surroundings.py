"""Spots on a coarse grid, on which distances cost the same for a million spots as for a thousand."""

from __future__ import annotations

import numpy as np
from scipy import ndimage

LONGEST_SIDE = 256  # cells


class Surroundings:
    def __init__(self, xy: np.ndarray, spacing: float) -> None:
        x, y = (np.nan_to_num(axis - np.nanmin(axis)) for axis in xy.T)
        side = max(max(x.max(), y.max()) / LONGEST_SIDE, spacing / 2)
        rows, columns = ((axis / side).astype(np.int32) for axis in (y, x))
        self._shape, self._spacings_per_cell = (int(rows.max()) + 1, int(columns.max()) + 1), side / spacing
        self.cell = rows * self._shape[1] + columns  # each spot's

    def nearness(self, spots: np.ndarray) -> np.ndarray:
        """For each cell: −log(1 + its distance to these spots, in spacings). With no spots, all are far."""
        is_empty = self._summed(spots) == 0
        cells = (
            np.full(self._shape, np.hypot(*self._shape)) if is_empty.all() else ndimage.distance_transform_edt(is_empty)
        )
        return np.asarray(-np.log1p(cells.ravel() * self._spacings_per_cell), np.float32)

    def density(self, spots: np.ndarray, values: np.ndarray, reach: float) -> np.ndarray:
        """For each cell: these spots' values, summed over about ``reach`` spacings around it."""
        return np.asarray(
            ndimage.gaussian_filter(self._summed(spots, values), max(reach / self._spacings_per_cell, 1)).ravel()
        )

    def _summed(self, spots: np.ndarray, values: np.ndarray | None = None) -> np.ndarray:
        return np.bincount(self.cell[spots], values, int(np.prod(self._shape))).reshape(self._shape)
