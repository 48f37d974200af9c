"""A sortable view of a DataFrame, with an export button."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import pandas as pd
from qtpy.QtCore import QAbstractTableModel, QModelIndex, QSize, Qt, Signal
from qtpy.QtGui import QImage, QPixmap
from qtpy.QtWidgets import QHeaderView, QTableView

from napari_strata.gui.controls.basic import plain_tooltip
from napari_strata.gui.workspace.open_section import THUMBNAIL_SIDE
from napari_strata.report.summaries import as_text

THUMBNAIL = "thumbnail"
Role = Qt.ItemDataRole
Columns = Mapping[str, tuple[str, str]]  # name: (heading, tooltip)


def pixmap(rgba: np.ndarray) -> QPixmap:
    pixels = np.ascontiguousarray(rgba * 255, dtype=np.uint8)
    height, width, _ = pixels.shape
    return QPixmap.fromImage(QImage(pixels.tobytes(), width, height, 4 * width, QImage.Format.Format_RGBA8888).copy())


class _Model(QAbstractTableModel):
    def __init__(self, columns: Columns) -> None:
        super().__init__()
        self.known, self.shown = columns, list(columns)
        self.keys: list[Any] = []
        self.cells: dict[str, np.ndarray] = {}
        self.thumbnails: dict[Any, QPixmap] = {}

    def rowCount(self, parent: QModelIndex | None = None) -> int:
        return len(self.keys)

    def columnCount(self, parent: QModelIndex | None = None) -> int:
        return len(self.shown)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = Role.DisplayRole) -> Any:
        if orientation == Qt.Orientation.Horizontal and role in (Role.DisplayRole, Role.ToolTipRole):
            heading, tooltip = self.known[self.shown[section]]
            return heading if role == Role.DisplayRole else plain_tooltip(tooltip)
        return None

    def data(self, index: QModelIndex, role: int = Role.DisplayRole) -> Any:
        column = self.shown[index.column()]
        if column == THUMBNAIL:
            return self.thumbnails.get(self.keys[index.row()]) if role == Role.DecorationRole else None
        if role not in (Role.DisplayRole, Role.ToolTipRole):
            return None
        text = as_text(self.cells[column][index.row()])
        return text if role == Role.DisplayRole else plain_tooltip(text)


class Table(QTableView):
    """Shows those of ``columns`` that the frame has; its index counts as a column. ``picked`` gives a row's key."""

    picked = Signal(object)

    def __init__(self, name: str, tooltip: str, columns: Columns) -> None:
        super().__init__()
        self.setObjectName(name)
        self.setToolTip(plain_tooltip(tooltip))
        self.frame = pd.DataFrame()
        self._rows = _Model(columns)
        self.thumbnails = self._rows.thumbnails
        self.setModel(self._rows)
        self.setSelectionBehavior(QTableView.SelectionBehavior.SelectRows)
        self.setSelectionMode(QTableView.SelectionMode.SingleSelection)
        self.setWordWrap(False)
        self.setMinimumHeight(130)
        self.setHorizontalScrollMode(QTableView.ScrollMode.ScrollPerPixel)
        self.verticalHeader().hide()
        if THUMBNAIL in columns:
            self.setIconSize(QSize(THUMBNAIL_SIDE, THUMBNAIL_SIDE))
            self.verticalHeader().setDefaultSectionSize(THUMBNAIL_SIDE + 2)
        header = self.horizontalHeader()
        header.setResizeContentsPrecision(12)
        header.setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        header.setMaximumSectionSize(190)
        self.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        header.setStretchLastSection(True)
        header.setSectionsClickable(True)
        header.setSortIndicator(-1, Qt.SortOrder.AscendingOrder)
        header.sortIndicatorChanged.connect(self._sort)
        self._refilling = False
        self.selectionModel().currentRowChanged.connect(self._on_current_row)
        self.show_frame(self.frame)

    @property
    def current_key(self) -> Any:
        index = self.currentIndex()
        return self._rows.keys[index.row()] if index.isValid() else None

    def pick(self, key: Any) -> None:
        """Select a row as the user would."""
        if key == self.current_key:
            self.picked.emit(key)
        else:
            self.selectRow(self._rows.keys.index(key))

    def show_frame(self, frame: pd.DataFrame, hidden: Collection[str] = ()) -> None:
        """Replace the rows, keeping the user's sorting and selection."""
        rows, header, selected = self._rows, self.horizontalHeader(), self.current_key
        self.frame, self._hidden = frame, hidden
        flat = frame.drop(columns=list(hidden), errors="ignore").reset_index().set_axis(frame.index.rename(None))
        shown = [name for name in rows.known if name in flat or name == THUMBNAIL] if len(frame) else []
        if 0 <= (section := header.sortIndicatorSection()) < len(shown) and shown[section] != THUMBNAIL:
            ascending = header.sortIndicatorOrder() == Qt.SortOrder.AscendingOrder
            flat = flat.sort_values(shown[section], ascending=ascending, kind="stable")
        scrolled = self.verticalScrollBar().value()
        self._refilling = True
        rows.beginResetModel()
        rows.shown, rows.keys = shown, list(flat.index)
        rows.cells = {name: flat[name].to_numpy() for name in shown if name != THUMBNAIL}
        rows.endResetModel()
        if selected in rows.keys:
            self.selectRow(rows.keys.index(selected))
        self._refilling = False
        self.verticalScrollBar().setValue(scrolled)

    def _sort(self, *_: object) -> None:
        self.horizontalHeader().setSortIndicatorShown(True)
        self.show_frame(self.frame, self._hidden)

    def _on_current_row(self, index: QModelIndex, _previous: QModelIndex) -> None:
        if index.isValid() and not self._refilling:
            self.picked.emit(self.current_key)
