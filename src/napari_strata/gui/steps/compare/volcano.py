"""A volcano plot in which a click picks a gene."""

from __future__ import annotations

from html import escape

import numpy as np
import pandas as pd
import pyqtgraph as pg
from qtpy.QtCore import Signal
from qtpy.QtGui import QMouseEvent

from napari_strata.gui.controls.plot import INK, Plot
from napari_strata.report.study_charts import Volcano

DOT, REACH = 5, 20  # pixels: a gene's size, and how near it a click must be


class VolcanoPlot(Plot):
    picked = Signal(str)

    def __init__(self) -> None:
        super().__init__("volcano", "Click a gene to see it in every section. Colour marks an adjusted p under 0.05.")
        self.volcano: Volcano | None = None
        self._ring = pg.ScatterPlotItem(size=3 * DOT, brush=None, pen={"color": "#56b4e9", "width": 2})

    def show_volcano(self, volcano: Volcano | None) -> None:
        self.clear()
        self.volcano = volcano if volcano and volcano.genes else None
        for side in ("bottom", "left"):
            self.getAxis(side).setVisible(self.volcano is not None)
        if (volcano := self.volcano) is None:
            return
        self.getAxis("bottom").setLabel(escape(volcano.x_label), color=INK)
        self.getAxis("left").setLabel(volcano.y_label, color=INK)
        for colour in pd.unique(volcano.colours[::-1]):  # one brush for each item is far quicker than one for each dot
            self.addItem(
                pg.ScatterPlotItem(pos=volcano.xy[volcano.colours == colour], size=DOT, brush=colour, pen=None)
            )
        for at in volcano.named():
            self.addItem(name := pg.TextItem(volcano.genes[at], INK, anchor=(0.5, 0.9)))
            name.setPos(*volcano.xy[at])
        self.addItem(self._ring)
        low, high = volcano.xy.min(axis=0), volcano.xy.max(axis=0)
        self.setRange(xRange=(low[0], high[0]), yRange=(low[1], high[1]), padding=0.09)

    def mark(self, gene: str) -> None:
        is_there = self.volcano is not None and gene in self.volcano.genes
        self._ring.setData(pos=[self.volcano.xy[self.volcano.genes.index(gene)]] if self.volcano and is_there else [])

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if self.volcano is not None:
            distances = np.hypot(*((self.volcano.xy - self._at(event)) / self.getViewBox().viewPixelSize()).T)
            if distances.min() < REACH:
                self.picked.emit(self.volcano.genes[int(distances.argmin())])
