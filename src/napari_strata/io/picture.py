"""What it takes to draw a section: its spots and its histology, in one scene.

The scene's coordinates are the section's own. Several sections are moved apart, each with its picture.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from napari_strata import slots
from napari_strata.io.histology import Histology, histology_of

if TYPE_CHECKING:
    import pandas as pd
    from anndata import AnnData

VISIUM_PITCH = 100.0  # µm
GAP = 1.1
MOST_MEASURED = 50_000


class Backdrop(NamedTuple):
    """A picture on an upright grid in the scene."""

    pixels: np.ndarray
    corner: np.ndarray
    pixel_size: float

    def pixel_under(self, xy: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        columns, rows = ((np.nan_to_num(xy) - self.corner) / self.pixel_size).astype(np.int64).T
        return rows.clip(0, self.pixels.shape[0] - 1), columns.clip(0, self.pixels.shape[1] - 1)


@dataclass(frozen=True)
class Picture:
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


def picture_of(section: AnnData) -> Picture:
    return picture_from(slots.coordinates(section), section.uns.get(slots.SPATIAL), slots.sections(section))


def picture_from(xy: np.ndarray, libraries: Any, sections: pd.Categorical | None = None) -> Picture:
    """From scanpy's ``uns["spatial"]``, in memory or still in its HDF5 file."""
    entries = libraries.items() if isinstance(libraries, Mapping) else []
    held = {str(name): entry for name, entry in entries if isinstance(entry, Mapping)}
    if sections is None:
        parts = {next(iter(held), ""): np.full(len(xy), True)}
    else:
        parts = {name: np.asarray(sections == name) for name in sections.categories}
    histologies = {name: histology_of(name, held.get(name, {}), xy[rows]) for name, rows in parts.items()}

    offsets = {}
    if sections is not None:
        boxes = {name: _box(xy[rows], histologies[name]) for name, rows in parts.items()}
        cell, per_row, xy = (
            GAP * np.max([high - low for low, high in boxes.values()], axis=0),
            np.ceil(len(parts) ** 0.5),
            xy.copy(),
        )
        for number, (name, rows) in enumerate(parts.items()):
            offsets[name] = cell * divmod(number, per_row)[::-1] - boxes[name][0]
            xy[rows] += offsets[name]

    factors: Any = next((entry["scalefactors"] for entry in held.values() if "scalefactors" in entry), {})
    diameter, microns = (
        float(np.asarray(factors.get(key, 0))) for key in ("spot_diameter_fullres", "microns_per_pixel")
    )
    if not microns and "fiducial_diameter_fullres" in factors:
        microns = VISIUM_PITCH / spot_spacing(xy)
    return Picture(
        xy, diameter or 0.9 * spot_spacing(xy), tuple(filter(None, histologies.values())), offsets, microns or None
    )


def spot_spacing(xy: np.ndarray) -> float:
    """The usual distance from a spot to the next."""
    from scipy.spatial import KDTree

    placed = xy[slots.complete(xy)]
    if len(placed) > 2 * MOST_MEASURED:  # a strip through the middle will do
        off_centre = np.abs(placed[:, 0] - np.median(placed[::100, 0]))
        placed = placed[off_centre <= np.quantile(off_centre[::100], MOST_MEASURED / len(placed))]
    distances = KDTree(placed, balanced_tree=False).query(placed[:: len(placed) // 2000 + 1], k=[2, 3, 4])[0]
    apart = distances[np.isfinite(distances) & (distances > 0)]
    return float(np.quantile(apart, 0.3)) if len(apart) else 1.0


def _box(xy: np.ndarray, histology: Histology | None) -> tuple[np.ndarray, np.ndarray]:
    if histology is not None:
        height, width = np.divide(histology.pixels.shape[:2], histology.scale)
        xy = np.vstack([xy, (histology.placement @ [[0, 0, width, width], [0, height, 0, height], [1, 1, 1, 1]])[:2].T])
    placed = slots.complete(xy)
    xy = xy[placed] if placed.any() else np.zeros((1, 2))
    return xy.min(axis=0), xy.max(axis=0)
