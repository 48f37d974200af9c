"""What it takes to draw a section: its spots and its histology, in one coordinate system.

The scene's coordinates are the section's own. Several sections are brought to one scale and moved apart, each with its
picture, in rows by their condition.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.spatial import KDTree

from napari_strata.core import slots
from napari_strata.io.histology import Histology, histology_of
from napari_strata.io.images import corners_of, is_stain
from napari_strata.io.scale import TOLERANCE, grid_of, microns_per_unit, spot_diameter
from napari_strata.spatial.backdrop import Backdrop
from napari_strata.spatial.graph import lattice_radius
from napari_strata.spatial.sections import conditions_of, sections_of
from napari_strata.spatial.spacing import spot_spacing, typical_spots

if TYPE_CHECKING:
    from anndata import AnnData

SMALLEST_DRAWN = {"spots": 0.9, "bins": 0.9, "cells": 0.7}  # of the spacing; scattered cells overlap sooner
LARGEST_CELL = 40  # µm; a Visium spot is 55
GAP, TITLE_ROOM = 0.06, 0.12  # between sections and above each, as shares of their size
WIDE = 1.3  # the shape that a grid of sections aims at
OTHER_UNIT = 1.5  # without a scale, sections whose spacing differs by more are taken to be in other units


@dataclass(frozen=True)
class Frame:
    """Where one of several sections lies in the scene."""

    zoom: float
    offset: np.ndarray
    bounds: tuple[np.ndarray, np.ndarray]  # two (x, y) corners around its spots, in the scene
    title: str
    room: float  # the width that its title may take

    @property
    def title_place(self) -> np.ndarray:
        """The middle of its top edge."""
        return np.array([(self.bounds[0][0] + self.bounds[1][0]) / 2, self.bounds[0][1]])

    def place(self, xy: np.ndarray) -> np.ndarray:
        return np.asarray(xy * self.zoom + self.offset)


@dataclass(frozen=True)
class Scene:
    xy: np.ndarray
    spot_diameter: float
    histologies: tuple[Histology, ...]
    frames: dict[str, Frame]  # of each of several sections
    microns: float | None  # in one unit, where that is known

    @cached_property
    def bounds(self) -> tuple[np.ndarray, np.ndarray]:
        """Two (x, y) corners around the spots."""
        low, high = np.transpose([(np.nanmin(axis), np.nanmax(axis)) for axis in self.xy.T])
        headroom = TITLE_ROOM * max((np.ptp(each.bounds, axis=0).max() for each in self.frames.values()), default=0)
        return low - 2 * self.spot_diameter - [0, headroom], high + 2 * self.spot_diameter

    def matrix_of(self, histology: Histology) -> np.ndarray:
        """From its section's own coordinates to the scene's."""
        if (frame := self.frames.get(histology.library)) is None:
            return np.eye(3)
        return np.array([[frame.zoom, 0, frame.offset[0]], [0, frame.zoom, frame.offset[1]], [0, 0, 1]])

    @cached_property
    def is_brightfield(self) -> bool:
        """As against fluorescence, in which nearly all is dark."""
        return all(is_stain(each.pixels) for each in self.histologies)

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
        placed = (replace(each, placement=self.matrix_of(each) @ each.placement) for each in self.histologies)
        histologies = [each.as_fine_as(wanted) for each in placed]
        size = max(wanted, min((each.pixel_size for each in histologies), default=0))
        centres = np.stack(
            np.meshgrid(*(np.arange(a + size / 2, b + size / 2, size) for a, b in zip(low, high, strict=True))), -1
        )
        pixels, covered = np.full((*centres.shape[:2], 3), 255, np.uint8), False
        for histology in histologies:
            at, inside = histology.pixel_under(centres)
            if inside.any():
                at, covered = at[inside], True
                first, last = at.min(axis=0), at.max(axis=0) + 1
                window = np.asarray(histology.pixels[first[0] : last[0], first[1] : last[1]])
                pixels[inside] = np.atleast_3d(window)[tuple((at - first).T)]
        return Backdrop(pixels, low, size) if covered else None


def scene_of(section: AnnData) -> Scene:
    xy, libraries, grid = slots.coordinates(section), slots.libraries(section), grid_of(section)
    if (sections := sections_of(section)) is None:
        name = slots.library_name(section) or ""
        return scene_from(xy, libraries.get(name, {}), grid, name)
    parts = {name: np.flatnonzero(sections.codes == code) for code, name in enumerate(sections.categories)}
    conditions = conditions_of(section, sections)
    titles = section_titles(conditions)
    if (
        len(libraries) == 1
        and not set(libraries) & set(parts)
        and _lie_apart([_box(xy[rows]) for rows in parts.values()])
    ):
        ((name, library),) = libraries.items()  # pieces on one slide stay on its picture
        frames = {
            name: Frame(1, np.zeros(2), box, titles[name], box[1][0] - box[0][0])
            for name, box in ((name, _box(xy[rows])) for name, rows in parts.items())
        }
        return replace(scene_from(xy, library, grid, name), frames=frames)

    first: Mapping[str, Any] = next(iter(libraries.values()), {})
    own = {name: libraries.get(name, {} if set(libraries) & set(parts) else first) for name in parts}
    scales = [
        microns_per_unit(xy[rows], own[name], None if grid is None else grid[rows]) for name, rows in parts.items()
    ]
    zooms = _zooms(scales, [xy[rows] for rows in parts.values()])
    histologies = {name: histology_of(name, libraries.get(name, {}), xy[rows]) for name, rows in parts.items()}
    boxes = [
        np.multiply(_box(xy[parts[name]], histologies[name]), zoom) for name, zoom in zip(parts, zooms, strict=True)
    ]
    cell = np.ptp(boxes, axis=1).max(axis=0)
    cell = cell + cell.max() * np.array([GAP, GAP + TITLE_ROOM])
    leading = next(iter(parts))
    diameter, frames = spot_diameter(xy[parts[leading]], own[leading]), {}
    for name, zoom, box, place in zip(parts, zooms, boxes, _places(list(conditions.values()), cell), strict=True):
        offset = cell * place - [box[:, 0].mean(), box[0, 1]]
        xy[parts[name]] = xy[parts[name]] * zoom + offset
        frames[name] = Frame(zoom, offset, _box(xy[parts[name]]), titles[name], cell[0] * (1 - GAP))
    return Scene(xy, diameter, tuple(filter(None, histologies.values())), frames, scales[0] if all(scales) else None)


def section_titles(conditions: dict[str, str]) -> dict[str, str]:
    return {name: " · ".join(filter(None, [name, condition])) for name, condition in conditions.items()}


def _zooms(scales: list[float | None], parts: list[np.ndarray]) -> list[float]:
    """What brings each section to the first one's unit."""
    if all(scales):
        ratios = np.array(scales, float) / scales[0]
        return list(np.where(np.isclose(ratios, 1, TOLERANCE / 5), 1, ratios))
    ratios = spot_spacing(parts[0]) / np.array(list(map(spot_spacing, parts)))
    return list(np.where(np.abs(np.log(ratios)) < np.log(OTHER_UNIT), 1, ratios))


def _places(conditions: list[str], cell: np.ndarray) -> np.ndarray:
    """Each section's column and row. A condition starts a row, unless each has one section."""
    groups = [np.flatnonzero(np.array(conditions) == each) for each in dict.fromkeys(conditions)]
    groups = [np.arange(len(conditions))] if len(groups) == len(conditions) else groups

    def longer_side(columns: int) -> float:
        return float(max(columns * cell[0] / WIDE, sum(-(-len(group) // columns) for group in groups) * cell[1]))

    columns = min(range(max(map(len, groups)), 0, -1), key=longer_side)
    places, row = np.zeros((len(conditions), 2)), 0
    for group in groups:
        places[group] = np.column_stack(divmod(np.arange(len(group)), columns)[::-1]) + np.array([0, row])
        row += -(-len(group) // columns)
    return places


def _lie_apart(boxes: list[tuple[np.ndarray, np.ndarray]]) -> bool:
    """Whether no piece's middle lies within another."""
    lows, highs = np.moveaxis(np.array(boxes), 1, 0)
    middles = (lows + highs)[:, None] / 2
    return bool(((lows <= middles) & (middles <= highs)).all(axis=2).sum() == len(boxes))


def scene_from(xy: np.ndarray, library: Mapping[str, Any], grid: np.ndarray | None = None, name: str = "") -> Scene:
    """Of one section, from its entry in scanpy's ``uns["spatial"]``, in memory or still in its HDF5 file."""
    histologies = tuple(filter(None, [histology_of(name, library, xy)]))
    return Scene(xy, spot_diameter(xy, library), histologies, {}, microns_per_unit(xy, library, grid))


def _box(xy: np.ndarray, histology: Histology | None = None) -> tuple[np.ndarray, np.ndarray]:
    if histology is not None:
        corners = histology.placement @ corners_of(np.divide(histology.pixels.shape[:2], histology.scale))
        xy = np.vstack([xy, corners[:2].T])
    placed = slots.complete(xy)
    xy = xy[placed] if placed.any() else np.zeros((1, 2))
    return xy.min(axis=0), xy.max(axis=0)
