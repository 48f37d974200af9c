"""A chart in a dock, with a button to save it."""

from __future__ import annotations

from napari_strata.gui.controls.basic import FIGURES, button, save_path
from napari_strata.gui.controls.preview import Preview
from napari_strata.gui.steps.dock import Dock
from napari_strata.report.figure import save_figure

LEGIBLE_WIDTH = 340  # pixels; narrower, and the tick labels blur
DPI = 180  # twice a dock's width, for sharp screens


class Chart(Preview):
    def __init__(self, dock: Dock, name: str, tooltip: str) -> None:
        super().__init__(name, tooltip, DPI)
        self._dock = dock
        self.save_button = button("Save chart…", f"save_{name}", "Save the chart as PNG, SVG or PDF.", self._save)
        self.drawn.connect(self._make_room)

    def _make_room(self) -> None:
        self.setMinimumHeight(LEGIBLE_WIDTH * self.picture.height() // self.picture.width())

    def _save(self) -> None:
        if (make := self.make) and (path := save_path(self, f"{self.objectName()}.png", FIGURES)):
            self._dock.launch(lambda: save_figure(make(), path), lambda _: self._dock.say_written(path))
