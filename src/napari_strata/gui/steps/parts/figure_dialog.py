"""Saves what the canvas shows as a figure, with a preview."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QDialog, QFormLayout, QHBoxLayout, QVBoxLayout

from napari_strata.core.errors import StrataError
from napari_strata.gui.canvas import camera
from napari_strata.gui.controls.basic import (
    FIGURES,
    MAIN_BUTTON,
    Choice,
    button,
    check_box,
    label,
    line_edit,
    save_path,
    spin_box,
    timer,
    warn_in,
)
from napari_strata.gui.controls.layout import row
from napari_strata.gui.controls.preview import Preview
from napari_strata.gui.steps.dock import Dock
from napari_strata.gui.workspace.open_section import OpenSection
from napari_strata.report.drawing import LIMITS, MM_PER_INCH, Page, figure_of
from napari_strata.report.figure import save_figure

if TYPE_CHECKING:
    from matplotlib.figure import Figure

PREVIEW_PIXELS = 1100  # along the longer side: sharp in the dialog, and quick to draw
BACKGROUNDS = ("White", "Black", "Transparent")


class FigureDialog(QDialog):
    def __init__(self, dock: Dock, section: OpenSection) -> None:
        super().__init__(dock.window())
        self.setWindowTitle("Figure")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self._dock, self._name, self._scene, self._display = dock, section.name, section.scene, section.display
        (low, high), (left_top, right_bottom) = section.scene.bounds, camera.in_view(dock.viewer)
        self._in_view = np.maximum(low, left_top), np.minimum(high, right_bottom)
        self._grid = dock.viewer.canvas.grid.shape if len(self._display.panels) > 1 else None

        self.extent = Choice("extent", "Which part of the tissue.", ["What is on screen", "The whole section"])
        if (self._in_view[0] >= self._in_view[1]).any():
            self.extent.setCurrentIndex(1)
            self.extent.setEnabled(False)
        self.width_mm = spin_box(
            "width", "A journal's column is about 85 mm.", *LIMITS["width"], int(Page.width), " mm"
        )
        lowest, highest = LIMITS["height"]
        self.height_mm = spin_box("height", "The figure's height.", lowest - 1, highest, 0, " mm", lowest="As needed")
        self.dpi = spin_box("dpi", "Pixels per inch; journals ask for 300.", *LIMITS["dpi"], Page.dpi, " dpi")
        self.background = Choice("background", "The colour behind the panels.", BACKGROUNDS)
        self.titled = check_box(
            "Show titles", "titled", "Put a title above each panel.", lambda _: self._redraw.start()
        )
        self.titles = [line_edit("title", "This panel's title.", text=panel.title) for panel in self._display.panels]
        self.preview, self.size_note = Preview("preview", "The figure as it will be saved."), label("pixels")
        self._save_button = button("Save…", "save_figure", "Choose a PNG, SVG or PDF file.", self._save)
        self._save_button.setDefault(True)
        self._save_button.setStyleSheet(MAIN_BUTTON)
        self.extent.setMinimumContentsLength(14)

        form = QFormLayout()
        fields = {"Show": self.extent, "Width": self.width_mm, "Height": self.height_mm, "Resolution": self.dpi}
        for name, field in (fields | {"Background": self.background, "": self.titled}).items():
            form.addRow(name, field)
        for number, title in enumerate(self.titles, 1):
            form.addRow(f"Title {number}" if len(self.titles) > 1 else "Title", title)
        side = QVBoxLayout()
        side.addLayout(form)
        side.addWidget(self.size_note)
        side.addStretch()
        side.addWidget(row(button("Cancel", "close_figure", "Save nothing.", self.reject), self._save_button))
        layout = QHBoxLayout(self)
        layout.addWidget(self.preview, stretch=3)
        layout.addLayout(side, stretch=1)
        self.resize(960, 600)

        self._redraw = timer(self, 200, self._draw)
        for changed in (
            *(each.currentIndexChanged for each in (self.extent, self.background)),
            *(each.valueChanged for each in (self.width_mm, self.height_mm, self.dpi)),
            *(each.textChanged for each in self.titles),
        ):
            changed.connect(lambda _: self._redraw.start())
        self.titled.setChecked(True)
        self.finished.connect(lambda _: self.preview.draw(None))
        self._draw()

    def _page(self) -> Page | None:
        """None, with the reason on show, if the settings allow no figure."""
        try:
            return Page(
                self.width_mm.value(),
                self.height_mm.value() if self.height_mm.value() > self.height_mm.minimum() else None,
                self.dpi.value(),
                self.background.currentText().lower(),
                [title.text() * self.titled.isChecked() for title in self.titles],
                None if self.extent.currentIndex() else self._in_view,
                self._grid,
            )
        except StrataError as error:
            warn_in(self.size_note, str(error), is_error=True)
            return None

    def _figure(self, page: Page) -> Figure:
        return figure_of(self._scene, self._display.panels, self._display.view.look, self._display.outlines, page)

    def _draw(self) -> None:
        self._redraw.stop()
        self._save_button.setEnabled((page := self._page()) is not None)
        if page is not None:
            warn_in(self.size_note, f"{page.width / MM_PER_INCH * page.dpi:,.0f} pixels wide.", is_error=False)
            dpi = round(PREVIEW_PIXELS * MM_PER_INCH / max(page.width, page.height or 0))
            self.preview.draw(partial(self._figure, replace(page, dpi=dpi)))

    def _save(self) -> None:
        dock, make = self._dock, self._figure
        if (page := self._page()) and (path := save_path(self, f"{self._name}.png", FIGURES)):
            dock.start(lambda: save_figure(make(page), path, page.dpi), lambda _: dock.say_written(path))
            self.accept()
