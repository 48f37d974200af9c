"""A picture on an upright grid of square pixels."""

from typing import NamedTuple

import numpy as np


class Backdrop(NamedTuple):
    pixels: np.ndarray
    corner: np.ndarray  # the (x, y) of its top left
    pixel_size: float

    def pixel_under(self, xy: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        columns, rows = ((np.nan_to_num(xy) - self.corner) / self.pixel_size).astype(np.int64).T
        return rows.clip(0, self.pixels.shape[0] - 1), columns.clip(0, self.pixels.shape[1] - 1)
