"""A matplotlib figure in a dock. It is drawn on a worker, which would take the window too long."""

from __future__ import annotations

from collections.abc import Callable
from io import BytesIO
from typing import TYPE_CHECKING

from qtpy.QtCore import QRect, Qt
from qtpy.QtGui import QPainter, QPaintEvent, QPixmap
from qtpy.QtWidgets import QWidget

from napari_strata.gui.controls.basic import FIGURES, button, plain_tooltip, save_path
from napari_strata.gui.steps.dock import Dock
from napari_strata.report.figure import save_figure

if TYPE_CHECKING:
    from matplotlib.figure import Figure


LEGIBLE_WIDTH = 340  # pixels; narrower, and the tick labels blur
FITTED = Qt.AspectRatioMode.KeepAspectRatio


class Chart(QWidget):
    def __init__(self, dock: Dock, name: str, tooltip: str) -> None:
        super().__init__()
        self.setObjectName(name)
        self.setToolTip(plain_tooltip(tooltip))
        self._dock, self.picture = dock, QPixmap()
        self._make: Callable[[], Figure] | None = None
        self.save_button = button("Figure…", f"save_{name}", "Save the chart as PNG, SVG or PDF.", self._save)

    def draw(self, make: Callable[[], Figure] | None) -> None:
        def work() -> bytes:
            assert make is not None
            make().savefig(png := BytesIO(), format="png", dpi=180)
            return png.getvalue()

        def done(png: bytes) -> None:
            if make is self._make:
                self.picture.loadFromData(png)
                self.setMinimumHeight(LEGIBLE_WIDTH * self.picture.height() // self.picture.width())
                self.update()

        self._make, self.picture = make, QPixmap()
        self.save_button.setEnabled(make is not None)
        self.update()
        if make is not None:
            self._dock.launch(work, done)

    def paintEvent(self, event: QPaintEvent | None) -> None:
        if not self.picture.isNull():
            size = self.picture.size().scaled(self.size(), FITTED)
            scaled = self.picture.scaled(
                size * self.devicePixelRatio(), FITTED, Qt.TransformationMode.SmoothTransformation
            )
            QPainter(self).drawPixmap(QRect((self.width() - size.width()) // 2, 0, size.width(), size.height()), scaled)

    def _save(self) -> None:
        if (make := self._make) and (path := save_path(self, f"{self.objectName()}.png", FIGURES)):
            self._dock.launch(lambda: save_figure(make(), path), lambda _: self._dock.say(f"Wrote {path}."))
