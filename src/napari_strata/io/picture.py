"""What it takes to draw a section: its spots and its histology."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from napari_strata import slots

if TYPE_CHECKING:
    from anndata import AnnData


@dataclass(frozen=True)
class Histology:
    pixels: np.ndarray
    scale: float  # pixels for each unit of the coordinates
    corner: tuple[float, float] = (0, 0)

    def pixel_under(self, xy: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each position's (row, column), and whether it lies in the picture."""
        at = np.floor(np.nan_to_num(xy[:, ::-1] * self.scale, nan=-1)).astype(np.int64)
        return at, ((at >= 0) & (at < self.pixels.shape[:2])).all(axis=1)

    def cropped(self, low: np.ndarray, high: np.ndarray) -> Histology:
        (left, top), (right, bottom) = (np.array([low, high]) * self.scale).clip(0).astype(int)
        return Histology(self.pixels[top:bottom, left:right], self.scale, (left / self.scale, top / self.scale))


@dataclass(frozen=True)
class Picture:
    xy: np.ndarray
    spot_diameter: float
    histology: Histology | None

    @property
    def bounds(self) -> tuple[np.ndarray, np.ndarray]:
        """Two (x, y) corners around the spots."""
        return np.nanmin(self.xy, axis=0) - 2 * self.spot_diameter, np.nanmax(self.xy, axis=0) + 2 * self.spot_diameter


def picture_of(section: AnnData) -> Picture:
    return picture_from(slots.coordinates(section), section.uns.get(slots.SPATIAL))


def picture_from(xy: np.ndarray, libraries: Any) -> Picture:
    """From scanpy's ``uns["spatial"]``, in memory or still in its HDF5 file."""
    entries = libraries.values() if isinstance(libraries, Mapping) else []
    library = next((entry for entry in entries if isinstance(entry, Mapping)), {})
    factors = library.get("scalefactors", {})
    images = [
        Histology(np.asarray(pixels), float(np.asarray(factors.get(f"tissue_{name}_scalef", 1))))
        for name, pixels in library.get("images", {}).items()
        if np.ndim(pixels) >= 2
    ]
    diameter = float(np.asarray(factors.get("spot_diameter_fullres", 0))) or 0.9 * spot_spacing(xy)
    return Picture(xy, diameter, max(images, key=lambda image: _merit(image, xy), default=None))


def _merit(image: Histology, xy: np.ndarray) -> tuple[bool, float, float]:
    """The best image is not blank, covers the spots and has the most detail, in that order."""
    coarse = image.pixels[::8, ::8]
    return bool((coarse != coarse[0, 0]).any()), round(image.pixel_under(xy)[1].mean(), 1), image.scale


def spot_spacing(xy: np.ndarray) -> float:
    """The usual distance from a spot to the next."""
    from scipy.spatial import KDTree

    placed = xy[np.isfinite(xy).all(axis=1)]
    distances = KDTree(placed, balanced_tree=False).query(placed[:: len(placed) // 2000 + 1], k=[2, 3, 4])[0]
    apart = distances[np.isfinite(distances) & (distances > 0)]
    return float(np.quantile(apart, 0.3)) if len(apart) else 1.0
