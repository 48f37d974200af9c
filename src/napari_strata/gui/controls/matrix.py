"""A table of numbers shaded by size, such as a confusion matrix."""

from __future__ import annotations

import numpy as np
import pandas as pd
from qtpy.QtGui import QColor
from qtpy.QtWidgets import QTableWidget, QTableWidgetItem

from napari_strata.gui.controls.basic import plain_tooltip
from napari_strata.gui.controls.table import RIGHT


class Matrix(QTableWidget):
    def __init__(self, name: str, tooltip: str) -> None:
        super().__init__()
        self.setObjectName(name)
        self.setToolTip(plain_tooltip(tooltip))
        self.setEditTriggers(QTableWidget.EditTrigger.NoEditTriggers)
        self.setMinimumHeight(160)
        self.frame = pd.DataFrame()

    def show_frame(self, frame: pd.DataFrame) -> None:
        self.frame, values = frame, np.nan_to_num(frame.to_numpy(float))
        self.setRowCount(len(frame))
        self.setColumnCount(frame.shape[1])
        self.setVerticalHeaderLabels(list(map(str, frame.index)))
        self.setHorizontalHeaderLabels(list(map(str, frame.columns)))
        for (at, column), value in np.ndenumerate(values):
            item, shade = QTableWidgetItem(f"{round(value):,}"), QColor("#0072b2" if value > 0 else "#d55e00")
            shade.setAlphaF(0.7 * (abs(value) / (np.abs(values).max() or 1)) ** 0.5)
            item.setBackground(shade)
            item.setTextAlignment(RIGHT)
            self.setItem(at, column, item)
        self.resizeColumnsToContents()
        self.resizeRowsToContents()
