"""Spots as an image: each pixel takes the value of the spot that covers it."""

from __future__ import annotations

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from napari_strata.core import slots
from napari_strata.numerics.parallel import thread_count
from napari_strata.spatial.backdrop import Backdrop
from napari_strata.spatial.spacing import spot_spacing

USUAL_SIDES = (900, 2400)  # pixels: smooth on a screen, and quick to search for a million spots
REACH = 0.9  # of the spacing: it closes the gaps between scattered cells, but not the hole of a missing spot


class Raster:
    """A grid of square pixels over the spots, ``side`` pixels along its longer edge."""

    def __init__(self, xy: np.ndarray, side: int | None = None) -> None:
        side = side or int(np.clip(2 * len(xy) ** 0.5, *USUAL_SIDES))
        placed = np.flatnonzero(slots.complete(xy))
        tree = KDTree(xy[placed], balanced_tree=False)
        spacing = REACH * spot_spacing(xy)
        low, high = xy[placed].min(axis=0) - spacing, xy[placed].max(axis=0) + spacing
        self._spacing, self.pixel_size = spacing, float((high - low).max() / side)
        self.corner = low
        width, height = np.ceil((high - low) / self.pixel_size - 1e-6).astype(int)
        centres = np.stack(np.meshgrid(np.arange(width), np.arange(height)), axis=-1) + 0.5
        nearest = tree.query(
            low + centres * self.pixel_size, distance_upper_bound=max(spacing, self.pixel_size), workers=thread_count()
        )[1]
        self.spot_of_pixel = np.append(placed, -1)[nearest]

    def paint(self, values: np.ndarray) -> np.ndarray:
        """The spots' values as pixels, zero off the tissue."""
        image = values[self.spot_of_pixel]
        image[self.spot_of_pixel < 0] = 0
        return np.asarray(image)

    def pixel_of(self, xy: np.ndarray) -> np.ndarray:
        """Each position's (row, column)."""
        at = ((xy - self.corner) / self.pixel_size).astype(np.int64)[:, ::-1]
        return np.asarray(at.clip(0, np.subtract(self.spot_of_pixel.shape, 1)))

    def blend(self, colours: np.ndarray) -> Backdrop:
        """The spots' RGBA colours as a continuous 8-bit picture, transparent off the tissue."""
        image = self.paint(colours.astype(np.float32) * 255)
        on_tissue, blur = self.spot_of_pixel >= 0, self._spacing / self.pixel_size / 3
        weights = ndimage.gaussian_filter(on_tissue.astype(np.float32), blur)
        image = ndimage.gaussian_filter(image, blur, axes=(0, 1)) * (on_tissue / np.maximum(weights, 1e-6))[..., None]
        return Backdrop(np.rint(image).astype(np.uint8), self.corner, self.pixel_size)
