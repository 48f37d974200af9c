"""Draws a section's display in napari's layers. Several panels are cells of napari's grid, which share a camera.

Making a layer, or first drawing it in another cell, takes napari up to a tenth of a second, so such work is done one
layer at a time with the window alive in between. Layers are hidden and used again, as removing is slower still.
"""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterator
from typing import TYPE_CHECKING

import numpy as np
from qtpy.QtCore import QObject, Signal

from napari_strata.gui.canvas import camera, layers, lines, spots
from napari_strata.gui.controls.basic import timer
from napari_strata.gui.workspace.open_section import OpenSection
from napari_strata.report.colouring import Colouring
from napari_strata.report.look import rows_and_columns

if TYPE_CHECKING:
    from napari.layers import Layer
    from napari.viewer import ViewerModel

PAUSE_MS = 15  # between steps: long enough for the window to repaint
GAP = 4  # pixels between panels


class Painter(QObject):
    painted = Signal()

    def __init__(self, viewer: ViewerModel, resized: Callable[[float], object]) -> None:
        """``resized`` hears of a size that was set in napari's own controls, as a share of the usual one."""
        super().__init__()
        self.viewer, self._resized = viewer, resized
        self.section: OpenSection | None = None
        self.panels: list[tuple[Colouring, Layer]] = []  # as they are drawn
        self._is_bare = False
        self._gridded: list[Layer] = []
        self._steps: Iterator[None] = iter(())
        self._next_step = timer(self, PAUSE_MS, self._advance)
        self._after_zoom = timer(self, 120, self._keep_line_width)
        viewer.scene.camera.events.zoom.connect(self._on_zoom)

    @property
    def is_busy(self) -> bool:
        return bool(self._next_step.isActive())

    def turn_to(self, section: OpenSection | None) -> None:
        self.section, self.panels, self._steps = section, [], iter(())
        if section is not None and section.display.catalogue is not None:
            self._steps = self._paint(section)
        elif self._gridded:
            self._steps = self._leave_grid()
        self._next_step.start()  # not now: napari may be in the middle of adding or removing a layer
        self.painted.emit()

    def paint(self, section: OpenSection, *, reveal: bool = False) -> None:
        self._is_bare &= not reveal
        self._steps = self._paint(section)
        self._advance()

    def toggle(self) -> None:
        """Hide the overlays to see the histology, or bring them back."""
        self._is_bare = not self._is_bare
        if self.section is not None:
            self.paint(self.section)

    def _advance(self) -> None:
        self._next_step.stop()
        for _ in self._steps:
            self._next_step.start()
            break

    def _leave_grid(self) -> Iterator[None]:
        self.viewer.canvas.grid.enabled, self._gridded = False, []
        if self.section is not None:
            camera.look_at(self.viewer, *self.section.scene.bounds)
        yield

    def _paint(self, section: OpenSection) -> Iterator[None]:
        viewer, display = self.viewer, section.display
        is_grid, segments = len(display.panels) > 1, lines.lines_of(section)
        cells: list[list[Layer]] = []
        panels, hidden = [], set()
        for number, panel in enumerate(display.panels or [None], 1):
            pictures = yield from self._pictures(section, number, is_grid)
            if panel is None:
                dots = layers.layers_of(viewer, section).get(layers.SPOTS)
            else:
                dots = yield from spots.layer_for(viewer, section, number, panel, self._resized)
                panels.append((panel, dots))
            borders = (yield from lines.layer_for(viewer, section, number)) if segments or is_grid else None
            cells.append([layer for layer in (*pictures, dots, borders) if layer is not None])
            hidden |= {dots, borders} if self._is_bare else set() if segments else {borders}
        in_order = [layer for cell in cells for layer in cell]
        if any(layer not in viewer.layers for layer in in_order):  # the user deleted one meanwhile
            yield from self._paint(section)
            return

        is_regridding = self._gridded != (in_order if is_grid else [])
        is_whole, center, zoom = camera.shows_all(viewer, section), viewer.scene.camera.center, viewer.scene.camera.zoom
        for role, layer in layers.layers_of(viewer, section).items():
            is_extra = not is_grid and (
                role == layers.OUTLINES or layer.metadata.get(layers.BESIDE) in section.view.items
            )
            if layer.visible and (is_regridding or layer in hidden or (layer not in in_order and not is_extra)):
                layer.visible = False
        if is_regridding:
            self._regrid(section, cells)
        elif not is_grid:
            layers.stack(viewer, in_order)
        for panel, layer in panels:
            spots.paint(layer, section, panel)
        for layer in in_order:
            if layer.metadata[layers.ROLE].endswith(lines.ROLE):
                lines.draw(layer, segments, viewer.scene.camera.zoom)
            elif layers.is_histology(layer):
                layers.fade(
                    layer, section, display.view.look.histology_opacity if display.panels and not self._is_bare else 1
                )
        self.panels = panels

        for layer in in_order:
            if (
                not layer.visible
                and layer not in hidden
                and (is_regridding or is_grid or not layers.is_histology(layer))
            ):
                layer.visible = True
                if is_regridding:
                    viewer.scene.camera.center, viewer.scene.camera.zoom = center, zoom
                    if is_whole:
                        camera.look_at(viewer, *section.scene.bounds)
                    self.painted.emit()
                if is_regridding or is_grid:
                    yield
        self._describe_under_mouse()
        self.painted.emit()

    def _pictures(self, section: OpenSection, number: int, is_grid: bool) -> Generator[None, None, list[Layer]]:
        """The first panel has the section's own layers, which the user may move; the others have copies."""
        pictures = []
        for histology in section.scene.histologies:
            data, options, _ = layers.histology_layer(section, histology, number)
            layer = layers.layers_of(self.viewer, section).get(options["metadata"][layers.ROLE])
            if layer is None and is_grid:
                layer = self.viewer.add_image(data, **options, visible=False)
                yield
            if layer is not None:
                if number > 1 and not np.array_equal(layer.affine.affine_matrix, options["affine"]):
                    layer.affine = options["affine"]
                pictures.append(layer)
        return pictures

    def _regrid(self, section: OpenSection, cells: list[list[Layer]]) -> None:
        """napari fills the cells from its list of layers, the same number to each."""
        grid, in_order = self.viewer.canvas.grid, [layer for cell in cells for layer in cell]
        grid.enabled, self._gridded = False, in_order if len(cells) > 1 else []
        for position, layer in enumerate(in_order):
            self.viewer.layers.move(self.viewer.layers.index(layer), position)
        if len(cells) > 1:
            low, high = section.scene.bounds
            grid.shape = rows_and_columns(len(cells), high - low, np.array(self.viewer.canvas.size[::-1]))
            grid.stride, grid.spacing, grid.enabled = len(cells[0]), GAP, True

    def _describe_under_mouse(self) -> None:
        """napari's status bar describes only the active layer. A picture that is being moved stays active."""
        active = self.viewer.layers.selection.active
        is_ours = active is None or (layers.SECTION in active.metadata and active.mode == "pan_zoom")
        if self.panels and is_ours and active is not (first := self.panels[0][1]) and first in self.viewer.layers:
            self.viewer.layers.selection.active = first
            self.viewer.help = ""  # napari's hint is about editing points, which these do not allow

    def _on_zoom(self, _event: object) -> None:
        self._after_zoom.start()

    def _keep_line_width(self) -> None:
        if self.section is not None and not self.is_busy and lines.lines_of(self.section):
            self.paint(self.section)
