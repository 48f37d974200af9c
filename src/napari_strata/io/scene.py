"""What it takes to draw a section: its spots and its histology, in one coordinate system.

The scene's coordinates are the section's own. Several sections are moved apart, each with its picture.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.spatial import KDTree

from napari_strata.core import slots
from napari_strata.io.histology import Histology, histology_of
from napari_strata.io.images import corners_of
from napari_strata.io.scale import TOLERANCE, grid_of, microns_per_unit, spot_diameter
from napari_strata.spatial.backdrop import Backdrop
from napari_strata.spatial.graph import lattice_radius
from napari_strata.spatial.spacing import spot_spacing, typical_spots

if TYPE_CHECKING:
    from anndata import AnnData

DARK = 80  # of 255; even dense H&E is brighter
SMALLEST_DRAWN = {"spots": 0.9, "bins": 0.9, "cells": 0.7}  # of the spacing; scattered cells overlap sooner
LARGEST_CELL = 40  # µm; a Visium spot is 55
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

    @cached_property
    def is_brightfield(self) -> bool:
        """As against fluorescence, in which nearly all is dark."""
        return all(np.median(each.pixels[::16, ::16]) > DARK for each in self.histologies)

    @cached_property
    def spacing(self) -> float:
        return spot_spacing(self.xy)

    @cached_property
    def drawn_diameter(self) -> float:
        """Spots are drawn nearly touching: with eosin between them, yellow would look orange."""
        return max(self.spot_diameter, SMALLEST_DRAWN[self.noun] * self.spacing)

    @cached_property
    def noun(self) -> str:
        """What the rows are called: "cells" if they are scattered and small, "bins" on a fine lattice, or "spots"."""
        size = self.spot_diameter * (self.microns or np.nan)
        if lattice_radius(KDTree(typical_spots(self.xy), balanced_tree=False)) is None:
            return "spots" if size > LARGEST_CELL else "cells"
        return "bins" if size < LARGEST_CELL else "spots"

    def backdrop(self, side: int, bounds: tuple[np.ndarray, np.ndarray] | None = None) -> Backdrop | None:
        """What is under the spots or in ``bounds``, as RGB at most ``side`` pixels long; None without a picture."""
        low, high = bounds or self.bounds
        wanted = float((high - low).max()) / side
        histologies = [each.as_fine_as(wanted) for each in self.histologies]
        size = max(wanted, min((each.pixel_size for each in histologies), default=0))
        centres = np.stack(
            np.meshgrid(*(np.arange(a + size / 2, b + size / 2, size) for a, b in zip(low, high, strict=True))), -1
        )
        pixels, covered = np.full((*centres.shape[:2], 3), 255, np.uint8), False
        for histology in histologies:
            at, inside = histology.pixel_under(centres - self.offset_of(histology))
            if inside.any():
                at, covered = at[inside], True
                first, last = at.min(axis=0), at.max(axis=0) + 1
                window = np.asarray(histology.pixels[first[0] : last[0], first[1] : last[1]])
                pixels[inside] = np.atleast_3d(window)[tuple((at - first).T)]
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
