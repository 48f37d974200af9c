"""Selecting spots on the tissue, with a lasso or a brush, in any panel."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
from qtpy.QtCore import QObject, Signal

from napari_strata.gui.canvas.presenter import Presenter
from napari_strata.spatial.shapes import inside_lasso, under_brush

LASSO, BRUSH, GUIDE, LANDMARK = "lasso", "brush", "guide", "landmark"
SMALLEST_DAB = 0.6  # spacings, so that a click between spots still has one
WIDTHS = {LASSO: 1.5, BRUSH: 22, GUIDE: 22}  # pixels on the screen; zooming in makes the brush finer


class Selecting(QObject):
    """While a tool is in hand, dragging selects instead of panning."""

    tool_changed = Signal()
    traced = Signal(object, float)  # the path so far on the screen, and its width
    drawn = Signal()
    pointed = Signal(object)  # where a landmark was clicked
    dabbed = Signal(object)  # the spots under a stroke of the guiding brush, which selects nothing

    def __init__(self, presenter: Presenter) -> None:
        super().__init__(presenter)
        self._presenter, self._viewer = presenter, presenter.painter.viewer
        self.tool = ""
        self._strokes: list[tuple[str, np.ndarray, float, str]] = []  # those not yet in the selection
        self._viewer.mouse_drag_callbacks.append(self._drag)
        self._viewer.scene.camera.events.mouse_pan.connect(self._hold_still)
        self._viewer.bind_key("Escape", lambda _: self.take(""), overwrite=True)
        presenter.workspace.changed.connect(self._on_workspace)

    def take(self, tool: str) -> None:
        if tool != self.tool:
            self.tool = tool
            self._viewer.scene.camera.mouse_pan = not tool
            self.tool_changed.emit()

    def stroke(self, path: np.ndarray, modifiers: tuple[str, ...] = ()) -> None:
        """Along (x, y) positions. A lasso selects anew and a brush adds; Shift adds, and Control takes away."""
        section = self._presenter.section
        if section is None or not section.is_loaded:
            return
        if self.tool == LANDMARK:
            self.pointed.emit(path[-1])
            return
        radius = WIDTHS[BRUSH] / 2 / self._viewer.scene.camera.zoom
        if self.tool == GUIDE:
            self.dabbed.emit(under_brush(path, max(radius, section.scene.spacing * SMALLEST_DAB), section.scene.xy))
            return
        way = "subtract" if "Control" in modifiers else "add" if "Shift" in modifiers or self.tool == BRUSH else "new"
        self._strokes.append((self.tool, path, radius, way))
        strokes, before, xy = list(self._strokes), section.selection, section.scene.xy

        def work() -> np.ndarray:
            selection = np.zeros(len(xy), bool) if before is None else before
            for tool, points, reach, how in strokes:
                hit = under_brush(points, reach, xy) if tool == BRUSH else inside_lasso(points, xy)
                selection = hit if how == "new" else selection | hit if how == "add" else selection & ~hit
            return selection

        def done(selection: np.ndarray) -> None:
            self._strokes = []
            self._presenter.select(selection)
            self.drawn.emit()

        self._presenter.run("stroke", work, done)

    def _drag(self, _viewer: object, event: Any) -> Iterator[None]:
        if not self.tool or event.button != 1:
            return
        modifiers, on_screen, on_tissue = tuple(key.name for key in event.modifiers), [], []
        while event.type != "mouse_release":
            on_screen.append(tuple(map(float, event.pos)))
            on_tissue.append(event.position[:-3:-1])
            self.traced.emit(on_screen, WIDTHS.get(self.tool, 0))
            yield
        self.traced.emit([], 0)
        self.stroke(np.array([*on_tissue, event.position[:-3:-1]]), modifiers)

    def _hold_still(self, _event: object) -> None:
        """napari lets the mouse pan again whenever another layer becomes active."""
        if self.tool:
            self._viewer.scene.camera.mouse_pan = False

    def _on_workspace(self) -> None:
        self._strokes = []
        self.take("")


def selecting_of(presenter: Presenter) -> Selecting:
    found: Selecting | None = presenter.findChild(Selecting)
    return found or Selecting(presenter)
