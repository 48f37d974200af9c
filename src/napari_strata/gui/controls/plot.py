"""A small plot in napari's colours."""

from __future__ import annotations

import numpy as np
import pyqtgraph as pg
from qtpy.QtCore import QSize, Signal
from qtpy.QtGui import QMouseEvent

from napari_strata.gui.controls.basic import plain_tooltip

DOT = 3  # pixels; the smallest whose colour can be told
INK = "#8a8f98"  # legible on the light and the dark theme


class Plot(pg.PlotWidget):
    """``lassoed`` gives the outline that was dragged, in the plot's units."""

    lassoed = Signal(object)

    def __init__(self, name: str, tooltip: str, x: str = "", y: str = "") -> None:
        super().__init__(background=None, enableMenu=False)
        self.setObjectName(name)
        self.setToolTip(plain_tooltip(tooltip))
        self.setMinimumHeight(140)
        self.setMouseEnabled(x=False, y=False)
        self.hideButtons()
        self.getPlotItem().layout.setContentsMargins(1, 1, 1, 6)  # or a caption loses its descenders
        self._trail: list[tuple[float, float]] = []
        self._lasso = pg.PlotCurveItem(pen={"color": INK, "width": 2})
        for side, caption in (("bottom", x), ("left", y)):
            axis = self.getAxis(side)
            axis.setPen(INK)
            axis.setTextPen(INK)
            axis.enableAutoSIPrefix(False)
            axis.setLabel(caption, color=INK)
            axis.setVisible(bool(caption))

    def scatter(self, xy: np.ndarray, colours: np.ndarray) -> None:
        """Points in RGBA colours. They are drawn as one image, which is far quicker than a symbol for each."""
        low, extent = xy.min(axis=0), np.maximum(np.ptp(xy, axis=0), 1e-9)
        size = np.array([max(self.width(), 300), max(self.height(), 140)])
        columns, rows = ((xy - low) / extent * (size - DOT)).astype(int).T
        pixels = np.zeros((*size, 4), np.uint8)
        dot = np.indices((DOT, DOT)).reshape(2, -1)
        pixels[columns[:, None] + dot[0], rows[:, None] + dot[1]] = (colours * 255)[:, None]
        self.addItem(pg.ImageItem(pixels, axisOrder="col-major", levels=(0, 255), rect=(*low, *extent)))

    def sizeHint(self) -> QSize:
        return QSize(300, 140)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._trail = [self._at(event)]
        self._lasso.setData([], [])
        self.addItem(self._lasso, ignoreBounds=True)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self._trail:
            self._trail.append(self._at(event))
            self._lasso.setData(*np.transpose(self._trail))

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        trail, self._trail = self._trail, []
        if trail:
            self.removeItem(self._lasso)
            self.lassoed.emit(np.array(trail))

    def _at(self, event: QMouseEvent) -> tuple[float, float]:
        point = self.getViewBox().mapSceneToView(self.mapToScene(event.position().toPoint()))
        return point.x(), point.y()
