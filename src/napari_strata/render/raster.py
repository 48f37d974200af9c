"""Spots as an image: each pixel takes the value of the spot that covers it."""

from __future__ import annotations

import numpy as np
from scipy.spatial import KDTree


class Raster:
    """A grid of square pixels over the spots, ``side`` pixels along its longer edge."""

    def __init__(self, xy: np.ndarray, side: int) -> None:
        placed = np.flatnonzero(np.isfinite(xy).all(axis=1))
        tree = KDTree(xy[placed], balanced_tree=False)
        # Far enough to close the gaps between scattered cells, and on a lattice not much more than half a step.
        apart = tree.query(xy[placed[:: len(placed) // 2000 + 1]], k=min(5, len(placed)))[0][:, -1]
        spacing = float(np.median(apart) * 0.75 + apart.std() / 2) or 1.0
        low, high = xy[placed].min(axis=0) - spacing, xy[placed].max(axis=0) + spacing
        self.pixel_size = float((high - low).max() / side)
        self.first_centre = low + self.pixel_size / 2
        width, height = np.ceil((high - low) / self.pixel_size - 1e-6).astype(int)
        centres = np.stack(np.meshgrid(np.arange(width), np.arange(height)), axis=-1) * self.pixel_size
        nearest = tree.query(centres + self.first_centre, distance_upper_bound=max(spacing, self.pixel_size))[1]
        self.spot_of_pixel = np.append(placed, -1)[nearest]

    def paint(self, values: np.ndarray) -> np.ndarray:
        """The spots' values as pixels, zero off the tissue."""
        image = values[self.spot_of_pixel]
        image[self.spot_of_pixel < 0] = 0
        return np.asarray(image)
