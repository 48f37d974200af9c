"""A scale bar in µm. napari's own would need every layer in µm, where ours keep the section's coordinates."""

from __future__ import annotations

from typing import TYPE_CHECKING

from qtpy.QtCore import QRect, Qt
from qtpy.QtGui import QPainter, QPaintEvent
from qtpy.QtWidgets import QWidget

from napari_strata.report.figure import scale_bar

if TYPE_CHECKING:
    from napari.viewer import ViewerModel

LONGEST = 130  # pixels on the screen


class ScaleBar(QWidget):
    def __init__(self, viewer: ViewerModel) -> None:
        super().__init__()
        self._viewer, self._microns = viewer, 0.0
        self.setToolTip("This length on the screen is this distance on the tissue.")
        self.setMinimumSize(LONGEST + 70, 18)
        viewer.scene.camera.events.zoom.connect(self._on_zoom)

    def measure(self, microns: float | None) -> None:
        self._microns = microns or 0.0
        self.setVisible(bool(microns))
        self.update()

    def reading(self) -> tuple[int, str]:
        """The bar's length on the screen, and its caption."""
        zoom = self._viewer.scene.camera.zoom
        length, caption = scale_bar(LONGEST / zoom, self._microns)
        return round(length * zoom), caption

    def paintEvent(self, event: QPaintEvent | None) -> None:
        if not self._microns:
            return
        length, caption = self.reading()
        painter = QPainter(self)
        painter.fillRect(0, 7, length, 4, self.palette().text())
        painter.drawText(QRect(length + 6, 0, 70, 18), Qt.AlignmentFlag.AlignVCenter, caption)

    def _on_zoom(self, _event: object) -> None:
        self.update()
