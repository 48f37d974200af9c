"""Genes down and labels across: a dot's area is the share of spots that have the gene, and its colour their mean."""

from __future__ import annotations

import numpy as np
from qtpy.QtCore import QPointF, QRect, Qt, Signal
from qtpy.QtGui import QColor, QMouseEvent, QPainter, QPaintEvent
from qtpy.QtWidgets import QWidget

from napari_strata.report.colours import number_colours

ROW, WIDEST_COLUMN, NARROWEST_COLUMN, NAMES, TALLEST_HEAD, SWATCH = 17, 44, 13, 84, 80, 7  # pixels


class DotPlot(QWidget):
    picked = Signal(str)

    def __init__(self) -> None:
        super().__init__()
        self.setObjectName("dot_plot")
        self.setToolTip("Click a gene to see it on the tissue.")
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        self.show_dots([], {}, np.empty((0, 0)), np.empty((0, 0)))

    def show_dots(self, genes: list[str], colours: dict[str, str], means: np.ndarray, shares: np.ndarray) -> None:
        """Both tables are genes × labels. Each gene's colours run from its lowest mean to its highest."""
        self.genes, self._label_colours, self._shares, self._marked = genes, colours, shares, ""
        above = means - means.min(axis=1, keepdims=True, initial=np.inf)
        self._colours = number_colours(above / np.maximum(above.max(axis=1, keepdims=True, initial=0), 1e-9), 0, 1)
        longest = max(map(self.fontMetrics().horizontalAdvance, colours), default=0)
        self._is_upright = longest <= NARROWEST_COLUMN + 4
        self._head = (ROW if self._is_upright else min(longest, TALLEST_HEAD)) + SWATCH + 6
        self.setMinimumSize(NAMES + NARROWEST_COLUMN * len(colours), self._head + ROW * len(genes))
        self.update()

    def row_of(self, gene: str) -> QRect:
        return QRect(0, self._head + ROW * self.genes.index(gene), self.width(), ROW)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if 0 <= (row := int((event.position().y() - self._head) // ROW)) < len(self.genes):
            self.picked.emit(self.genes[row])

    def mark(self, gene: str) -> None:
        self._marked = gene
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        painter, metrics = QPainter(self), self.fontMetrics()
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        step = min((self.width() - NAMES) / max(len(self._label_colours), 1), WIDEST_COLUMN)
        for column, (name, colour) in enumerate(self._label_colours.items()):
            left, foot = round(NAMES + column * step), self._head - SWATCH - 2
            painter.fillRect(left + 1, foot, round(step) - 2, SWATCH, QColor(colour))
            painter.save()
            if self._is_upright:
                painter.drawText(QRect(left - 4, 0, round(step) + 8, foot), Qt.AlignmentFlag.AlignCenter, name)
            else:
                painter.translate(left + (step + metrics.ascent()) / 2 - 1, foot - 3)
                painter.rotate(-90)
                painter.drawText(0, 0, metrics.elidedText(name, Qt.TextElideMode.ElideMiddle, TALLEST_HEAD + 1))
            painter.restore()
        for row, gene in enumerate(self.genes):
            if not (area := self.row_of(gene)).intersects(event.rect()):
                continue
            if gene == self._marked:
                painter.fillRect(area, QColor(128, 128, 128, 90))
            painter.setPen(self.palette().text().color())
            name = metrics.elidedText(gene, Qt.TextElideMode.ElideMiddle, NAMES - 6)
            painter.drawText(
                0, area.top(), NAMES - 6, ROW, Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter, name
            )
            painter.setPen(QColor(128, 128, 128, 150))
            for column, share in enumerate(self._shares[row]):
                radius = (min(step, ROW) / 2 - 1) * share**0.5
                painter.setBrush(QColor.fromRgbF(*map(float, self._colours[row, column])))
                painter.drawEllipse(QPointF(NAMES + (column + 0.5) * step, area.top() + ROW / 2), radius, radius)
