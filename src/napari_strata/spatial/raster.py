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

    is_traced = False  # whether its borders follow a picture, and so are not to be smoothed away

    def __init__(self, xy: np.ndarray, side: int | None = None) -> None:
        side = side or int(np.clip(2 * len(xy) ** 0.5, *USUAL_SIDES))
        placed = np.flatnonzero(slots.complete(xy))
        tree = KDTree(xy[placed], balanced_tree=False)
        self.spacing = spot_spacing(xy)
        reach = REACH * self.spacing
        low, high = xy[placed].min(axis=0) - reach, xy[placed].max(axis=0) + reach
        self.pixel_size = float((high - low).max() / side)
        self.corner = low
        width, height = np.ceil((high - low) / self.pixel_size - 1e-6).astype(int)
        centres = np.stack(np.meshgrid(np.arange(width), np.arange(height)), axis=-1) + 0.5
        nearest = tree.query(
            low + centres * self.pixel_size, distance_upper_bound=max(reach, self.pixel_size), workers=thread_count()
        )[1]
        self.spot_of_pixel = np.append(placed, -1)[nearest]

    def close_gaps(self, radius: float) -> None:
        """Give the pixels of holes and inlets that are narrower than two radii to the nearest spot."""
        reach = radius / self.pixel_size
        spots, inner = (
            np.pad(self.spot_of_pixel, int(reach) + 2, constant_values=-1),
            slice(int(reach) + 2, -int(reach) - 2),
        )
        distance, nearest = ndimage.distance_transform_edt(spots < 0, return_indices=True)
        is_closed = (ndimage.distance_transform_edt(distance <= reach) > reach) | (spots >= 0)
        self.spot_of_pixel = np.where(is_closed, spots[tuple(nearest)], -1)[inner, inner]

    def paint(self, values: np.ndarray) -> np.ndarray:
        """The spots' values as pixels, zero off the tissue."""
        image = values[self.spot_of_pixel]
        image[self.spot_of_pixel < 0] = 0
        return np.asarray(image)

    def pixel_of(self, xy: np.ndarray) -> np.ndarray:
        """Each position's (row, column)."""
        at = ((xy - self.corner) / self.pixel_size).astype(np.int64)[:, ::-1]
        return np.asarray(at.clip(0, np.subtract(self.spot_of_pixel.shape, 1)))

    def picture(self, colours: np.ndarray, *, smooth: bool) -> Backdrop:
        """The spots' RGBA colours as an 8-bit picture without gaps, transparent off the tissue."""
        image = self.paint(colours.astype(np.float32) * 255)
        if smooth:
            on_tissue, blur = self.spot_of_pixel >= 0, REACH * self.spacing / self.pixel_size / 3
            weights = ndimage.gaussian_filter(on_tissue.astype(np.float32), blur)
            image = (
                ndimage.gaussian_filter(image, blur, axes=(0, 1)) * (on_tissue / np.maximum(weights, 1e-6))[..., None]
            )
        return Backdrop(np.rint(image).astype(np.uint8), self.corner, self.pixel_size)
