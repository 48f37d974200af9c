"""Draws a section's display in napari's layers. Several panels are cells of napari's grid, which share a camera.

Making a layer, or first drawing it in another cell, takes napari up to a tenth of a second, so such work is done one
layer at a time with the window alive in between. Layers are hidden and used again, as removing is slower still.
"""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterator
from typing import TYPE_CHECKING, NamedTuple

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

PAUSE_MS = 10  # between steps: long enough for the window to repaint
HIDDEN_AT_ONCE = 5  # layers; each takes napari a fifth as long as making one
GAP = 4  # pixels between panels


class Cell(NamedTuple):
    """The layers of one panel."""

    pictures: list[Layer]
    spots: Layer | None
    lines: Layer | None

    @property
    def layers(self) -> list[Layer]:
        return [layer for layer in (*self.pictures, self.spots, self.lines) if layer is not None]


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
        self._framing: tuple[bool, tuple[float, ...], float] | None = None  # kept while the grid changes
        self._steps: Iterator[None] = iter(())
        self._next_step = timer(self, PAUSE_MS, self._advance)
        self._after_zoom = timer(self, 120, self._keep_line_width)
        viewer.scene.camera.events.zoom.connect(self._on_zoom)
        self._size, self._after_resize = viewer.canvas.size, timer(self, 30, self._fit)
        viewer.canvas.events.size.connect(self._on_resize)
        viewer.layers.events.removed.connect(self._on_removed)

    @property
    def is_busy(self) -> bool:
        return bool(self._next_step.isActive() or self._after_resize.isActive())

    def turn_to(self, section: OpenSection | None) -> None:
        self.section, self.panels, self._steps, self._framing = section, [], iter(()), None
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
        self._fit()
        yield

    def _paint(self, section: OpenSection) -> Iterator[None]:
        """It does only what is still to be done, so a new one may take over at any pause."""
        cells = yield from self._cells(section)
        is_grid, segments = len(cells) > 1, lines.lines_of(section)
        in_order = [layer for cell in cells for layer in cell.layers]
        wanted = [
            layer
            for cell in cells
            for layer in (*cell.pictures, cell.spots, cell.lines if segments else None)
            if layer is not None and (layer in cell.pictures or not self._is_bare)
        ]
        if self._gridded != (in_order if is_grid else []):
            yield from self._regrid(section, cells)
        for role, layer in layers.layers_of(self.viewer, section).items():
            is_extra = role == layers.OUTLINES or layer.metadata.get(layers.BESIDE) in section.view.items
            if layer.visible and layer not in wanted and (is_grid or not is_extra):
                layer.visible = False
        if not is_grid:
            layers.stack(self.viewer, in_order)
        self.panels = [(panel, cell.spots) for panel, cell in zip(section.display.panels, cells, strict=False)]
        for panel, layer in self.panels:
            if spots.paint(layer, section, panel) and is_grid and layers.are_many(section.scene.xy):
                yield
        self.painted.emit()

        for layer in wanted:
            is_users_choice = layers.is_histology(layer) and not is_grid and self._framing is None
            if is_changed := not layer.visible and not is_users_choice:
                layer.visible = True
                self._frame(section)
                self.painted.emit()
            if layer.metadata[layers.ROLE].endswith(lines.ROLE):  # only now: napari cannot fill a hidden one
                is_changed |= lines.draw(layer, segments, self.viewer.scene.camera.zoom)
            if is_changed and (is_grid or self._framing is not None):
                yield
        self._frame(section)
        self._framing = None
        self._describe_under_mouse()

    def _cells(self, section: OpenSection) -> Generator[None, None, list[Cell]]:
        """Each panel's layers, made where they are missing."""
        viewer, panels, cells = self.viewer, section.display.panels, []
        for number, panel in enumerate(panels or [None], 1):
            pictures = yield from self._pictures(section, number)
            if panel is None:
                dots = layers.layers_of(viewer, section).get(layers.SPOTS)
            else:
                dots = yield from spots.layer_for(viewer, section, number, panel, self._resized)
            has_lines = len(panels) > 1 or lines.lines_of(section)
            cells.append(
                Cell(pictures, dots, (yield from lines.layer_for(viewer, section, number)) if has_lines else None)
            )
        return cells

    def _pictures(self, section: OpenSection, number: int) -> Generator[None, None, list[Layer]]:
        """The first panel has the section's own layers, which the user may move; the others have copies."""
        display, pictures = section.display, []
        for histology in section.scene.histologies:
            data, options, _ = layers.histology_layer(section, histology, number)
            layer = layers.layers_of(self.viewer, section).get(options["metadata"][layers.ROLE])
            if layer is None and len(display.panels) > 1:
                layer = self.viewer.add_image(data, **options, visible=False)
                yield
            if layer is not None:
                if number > 1 and not np.array_equal(layer.affine.affine_matrix, options["affine"]):
                    layer.affine = options["affine"]
                is_under_spots = display.panels and not self._is_bare
                layers.fade(layer, section, display.view.look.histology_opacity if is_under_spots else 1)
                pictures.append(layer)
        return pictures

    def _regrid(self, section: OpenSection, cells: list[Cell]) -> Iterator[None]:
        """napari fills the cells from its list of layers, the same number to each."""
        viewer, grid, in_order = (
            self.viewer,
            self.viewer.canvas.grid,
            [layer for cell in cells for layer in cell.layers],
        )
        if self._framing is None:
            self._framing = camera.shows_all(viewer, section), viewer.scene.camera.center, viewer.scene.camera.zoom
        self.panels = []
        showing = [layer for layer in layers.layers_of(viewer, section).values() if layer.visible]
        for number, layer in enumerate(reversed(showing), 1):  # from the last, so that none moves up into an empty cell
            layer.visible = False
            if number % HIDDEN_AT_ONCE == 0:
                yield
        grid.enabled, self._gridded = False, []
        self.painted.emit()
        if len(cells) > 1:
            for position, layer in enumerate(in_order):
                if viewer.layers.move(viewer.layers.index(layer), position):
                    yield
            low, high = section.scene.bounds
            grid.shape = rows_and_columns(len(cells), high - low, np.array(viewer.canvas.size[::-1]))
            grid.stride, grid.spacing, grid.enabled = len(cells[0].layers), GAP, True
            self._gridded = in_order
        yield

    def _frame(self, section: OpenSection) -> None:
        """napari moves the camera when the grid changes. The whole section stays whole, and a detail stays put."""
        if self._framing is not None:
            is_whole, self.viewer.scene.camera.center, self.viewer.scene.camera.zoom = self._framing
            if is_whole:
                camera.look_at(self.viewer, *section.scene.bounds)

    def _on_removed(self, _event: object) -> None:
        """The steps that are left may need the layer that has gone."""
        if self._next_step.isActive() and self.section is not None:
            self._steps = self._paint(self.section)

    def _describe_under_mouse(self) -> None:
        """napari's status bar describes only the active layer. A picture that is being moved stays active."""
        active = self.viewer.layers.selection.active
        is_ours = active is None or (layers.SECTION in active.metadata and active.mode == "pan_zoom")
        if self.panels and is_ours and active is not (first := self.panels[0][1]) and first in self.viewer.layers:
            self.viewer.layers.selection.active = first
            self.viewer.help = ""  # napari's hint is about editing points, which these do not allow

    def _on_resize(self, _event: object) -> None:
        """napari keeps the zoom, so opening a dock would cut the tissue off."""
        before, self._size = self._size, self.viewer.canvas.size
        shrinkage = np.divide(before, np.maximum(self._size, 1))[::-1]
        if self.section is not None and camera.shows_all(self.viewer, self.section, shrinkage):
            self._after_resize.start()

    def _fit(self) -> None:
        if self.section is not None:
            camera.look_at(self.viewer, *self.section.scene.bounds)

    def _on_zoom(self, _event: object) -> None:
        self._after_zoom.start()

    def _keep_line_width(self) -> None:
        if self.section is not None and not self.is_busy and lines.lines_of(self.section):
            self.paint(self.section)
