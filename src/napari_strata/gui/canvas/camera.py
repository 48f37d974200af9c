"""Which part of the tissue is in view. Corners and sizes are (x, y)."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from napari_strata.io.scene import TITLE_ROOM

if TYPE_CHECKING:
    from napari.viewer import ViewerModel

    from napari_strata.gui.workspace.open_section import OpenSection

TOP, BOTTOM, SIDE = 30, 46, 6  # pixels left free for a panel's title, for its legend, and beside it


def panel_size(viewer: ViewerModel) -> np.ndarray:
    return np.array(viewer.canvas.viewbox_size(viewer.layers)[::-1], float)


def look_at(viewer: ViewerModel, low: np.ndarray, high: np.ndarray) -> None:
    camera, size = viewer.scene.camera, panel_size(viewer)
    camera.zoom = min(np.maximum(size - [2 * SIDE, TOP + BOTTOM], size / 2) / (high - low))
    x, y = (low + high) / 2
    camera.center = (0, y + (BOTTOM - TOP) / 2 / camera.zoom, x)


def in_view(viewer: ViewerModel) -> tuple[np.ndarray, np.ndarray]:
    center, reach = np.array(viewer.scene.camera.center[:0:-1]), panel_size(viewer) / 2 / viewer.scene.camera.zoom
    return center - reach, center + reach


def shows_all(viewer: ViewerModel, section: OpenSection, enlarged: np.ndarray | float = 1) -> bool:
    """Or would, if the canvas were so many times as wide and high."""
    (low, high), (left_top, right_bottom) = section.scene.bounds, in_view(viewer)
    slack = 0.05 * (high - low) + (enlarged - 1) * (right_bottom - left_top) / 2
    return bool((left_top <= low + slack).all() and (right_bottom >= high - slack).all())


def look_at_section(viewer: ViewerModel, study: OpenSection, name: str | None) -> None:
    """At one of a study's sections, or at all."""
    scene = study.scene
    if name is None:
        look_at(viewer, *scene.bounds)
    else:
        low, high = scene.frames[name].bounds
        look_at(viewer, low - scene.spot_diameter - [0, TITLE_ROOM / 2 * (high - low)[1]], high + scene.spot_diameter)
