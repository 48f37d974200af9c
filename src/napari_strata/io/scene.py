"""What it takes to draw a section: its spots and its histology, in one coordinate system.

The scene's coordinates are the section's own. Several sections are moved apart, each with its picture.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from napari_strata.core import slots
from napari_strata.io.histology import Histology, histology_of
from napari_strata.io.images import corners_of
from napari_strata.io.scale import TOLERANCE, grid_of, microns_per_unit, spot_diameter
from napari_strata.spatial.backdrop import Backdrop

if TYPE_CHECKING:
    from anndata import AnnData

GAP = 1.1  # several sections lie this many of their widths apart


@dataclass(frozen=True)
class Scene:
    xy: np.ndarray
    spot_diameter: float
    histologies: tuple[Histology, ...]
    offsets: dict[str, np.ndarray]  # how far each of several sections was moved
    microns: float | None  # in one unit, where that is known

    @cached_property
    def bounds(self) -> tuple[np.ndarray, np.ndarray]:
        """Two (x, y) corners around the spots."""
        low, high = np.transpose([(np.nanmin(axis), np.nanmax(axis)) for axis in self.xy.T])
        return low - 2 * self.spot_diameter, high + 2 * self.spot_diameter

    def offset_of(self, histology: Histology) -> np.ndarray:
        return self.offsets.get(histology.library, np.zeros(2))

    def backdrop(self, side: int) -> Backdrop | None:
        """The part under the spots as RGB, at most ``side`` pixels long; None if no picture reaches it."""
        low, high = self.bounds
        finest = min((abs(np.linalg.det(each.placement)) ** 0.5 / each.scale for each in self.histologies), default=0)
        size = max(float((high - low).max()) / side, finest)
        centres = np.stack(
            np.meshgrid(*(np.arange(a + size / 2, b + size / 2, size) for a, b in zip(low, high, strict=True))), -1
        )
        pixels, covered = np.full((*centres.shape[:2], 3), 255, np.uint8), False
        for histology in self.histologies:
            at, inside = histology.pixel_under(centres - self.offset_of(histology))
            pixels[inside] = np.atleast_3d(histology.pixels)[tuple(at[inside].T)]
            covered |= bool(inside.any())
        return Backdrop(pixels, low, size) if covered else None


def scene_of(section: AnnData) -> Scene:
    xy, libraries, grid = slots.coordinates(section), slots.libraries(section), grid_of(section)
    if (sections := slots.sections(section)) is None:
        name = slots.library_name(section) or ""
        return scene_from(xy, libraries.get(name, {}), grid, name)
    parts = {name: np.asarray(sections == name) for name in sections.categories}
    histologies = {name: histology_of(name, libraries.get(name, {}), xy[rows]) for name, rows in parts.items()}
    first: Mapping[str, Any] = next(iter(libraries.values()), {})
    scales = [
        microns_per_unit(xy[rows], libraries.get(name, first), None if grid is None else grid[rows])
        for name, rows in parts.items()
    ]
    is_one_scale = all(scale and np.isclose(scale, scales[0] or 0, TOLERANCE) for scale in scales)

    boxes = {name: _box(xy[rows], histologies[name]) for name, rows in parts.items()}
    cell, per_row = GAP * np.max([high - low for low, high in boxes.values()], axis=0), np.ceil(len(parts) ** 0.5)
    offsets = {name: cell * divmod(number, per_row)[::-1] - boxes[name][0] for number, name in enumerate(parts)}
    for name, rows in parts.items():
        xy[rows] += offsets[name]
    shown = tuple(filter(None, histologies.values()))
    return Scene(xy, spot_diameter(xy, first), shown, offsets, scales[0] if is_one_scale else None)


def scene_from(xy: np.ndarray, library: Mapping[str, Any], grid: np.ndarray | None = None, name: str = "") -> Scene:
    """Of one section, from its entry in scanpy's ``uns["spatial"]``, in memory or still in its HDF5 file."""
    histologies = tuple(filter(None, [histology_of(name, library, xy)]))
    return Scene(xy, spot_diameter(xy, library), histologies, {}, microns_per_unit(xy, library, grid))


def _box(xy: np.ndarray, histology: Histology | None) -> tuple[np.ndarray, np.ndarray]:
    if histology is not None:
        corners = histology.placement @ corners_of(np.divide(histology.pixels.shape[:2], histology.scale))
        xy = np.vstack([xy, corners[:2].T])
    placed = slots.complete(xy)
    xy = xy[placed] if placed.any() else np.zeros((1, 2))
    return xy.min(axis=0), xy.max(axis=0)
