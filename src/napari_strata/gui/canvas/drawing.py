"""Selecting spots by drawing on the tissue."""

from __future__ import annotations

from functools import cache
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.path import Path

from napari_strata.gui.canvas import display, layers
from napari_strata.gui.workspace.open_section import OpenSection

if TYPE_CHECKING:
    from napari.viewer import ViewerModel


def inside(polygon: np.ndarray, xy: np.ndarray) -> np.ndarray:
    if len(polygon) < 3:
        return np.zeros(len(xy), bool)
    (left, top), (right, bottom), (x, y) = polygon.min(axis=0), polygon.max(axis=0), xy.T
    found = (left <= x) & (x <= right) & (top <= y) & (y <= bottom)
    found[found] = Path(polygon).contains_points(xy[found])
    return np.asarray(found)


@cache
def prepare_lasso() -> None:
    """For a worker. napari's first layer of shapes takes a second to make, and on a fresh install five."""
    from napari.layers import Shapes

    Shapes(ndim=2)


def start_lasso(viewer: ViewerModel, section: OpenSection) -> None:
    layer = layers.layers_of(viewer, section).get(layers.DRAWN)
    if layer is None:
        look = {"face_color": "transparent", "edge_color": "black", "edge_width": section.scene.spot_diameter / 4}
        layer = viewer.add_shapes(ndim=2, **layers.identity(section, layers.DRAWN), **look)
        layer.events.data.connect(lambda event: _select_drawn(viewer, section, event.action))
    layer.visible = True
    viewer.layers.selection.active = layer
    layer.mode = "add_polygon_lasso"


def drawn_regions(viewer: ViewerModel, section: OpenSection) -> list[np.ndarray]:
    """A mask of spots for each shape, whichever of napari's tools drew it."""
    if (layer := layers.layers_of(viewer, section).get(layers.DRAWN)) is None:
        return []
    turn = np.linspace(0, 2 * np.pi, 60)[:, None]
    outlines = [
        corners.mean(axis=0) + (np.cos(turn) * (corners[1] - corners[0]) + np.sin(turn) * (corners[3] - corners[0])) / 2
        if kind == "ellipse"
        else corners
        for corners, kind in zip(layer.data, layer.shape_type, strict=True)
    ]
    return [inside(outline[:, ::-1], section.scene.xy) for outline in outlines]


def clear(viewer: ViewerModel, section: OpenSection) -> None:
    if (layer := layers.layers_of(viewer, section).get(layers.DRAWN)) is not None:
        viewer.layers.remove(layer)
    display.select(viewer, section, None)


def _select_drawn(viewer: ViewerModel, section: OpenSection, action: str) -> None:
    if str(action).lower().endswith("ed"):  # added, changed or removed, as against their announcements
        regions = drawn_regions(viewer, section)
        display.select(viewer, section, np.any(regions, axis=0) if regions else None)
