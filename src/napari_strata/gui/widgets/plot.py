"""A small plot in napari's colours."""

from __future__ import annotations

import pyqtgraph as pg

from napari_strata.gui.widgets.controls import plain_tooltip

INK = "#8a8f98"  # legible on the light and the dark theme


class Plot(pg.PlotWidget):
    def __init__(self, name: str, tooltip: str, x: str = "", y: str = "") -> None:
        super().__init__(background=None, enableMenu=False)
        self.setObjectName(name)
        self.setToolTip(plain_tooltip(tooltip))
        self.setMinimumHeight(140)
        self.setMouseEnabled(x=False, y=False)
        self.hideButtons()
        for side, caption in (("bottom", x), ("left", y)):
            axis = self.getAxis(side)
            axis.setPen(INK)
            axis.setTextPen(INK)
            axis.enableAutoSIPrefix(False)
            axis.setLabel(caption, color=INK)
            axis.setVisible(bool(caption))
