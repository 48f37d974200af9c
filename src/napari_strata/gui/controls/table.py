"""A sortable view of a DataFrame, with an export button."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import pandas as pd
from qtpy.QtCore import QAbstractTableModel, QModelIndex, QSize, Qt, Signal
from qtpy.QtGui import QColor, QImage, QPainter, QPaintEvent, QPixmap
from qtpy.QtWidgets import QHeaderView, QTableView

from napari_strata.gui.controls.basic import plain_tooltip
from napari_strata.gui.workspace.open_section import THUMBNAIL_SIDE
from napari_strata.report.captions import embedding_caption
from napari_strata.report.numbers import as_text

THUMBNAIL = "thumbnail"
ROW_HEIGHT, SWATCH = 22, 14  # pixels
RIGHT = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter
ACTION = QColor("#56b4e9")
Role = Qt.ItemDataRole
Columns = Mapping[str, tuple[str, str]]  # name: (heading, tooltip)


def pixmap(rgba: np.ndarray) -> QPixmap:
    pixels = np.ascontiguousarray(rgba * 255, dtype=np.uint8)
    height, width, _ = pixels.shape
    return QPixmap.fromImage(QImage(pixels.tobytes(), width, height, 4 * width, QImage.Format.Format_RGBA8888).copy())


def swatch(colour: str) -> QPixmap:
    made = QPixmap(SWATCH, SWATCH)
    made.fill(QColor(colour))
    return made


class _Model(QAbstractTableModel):
    def __init__(self, columns: Columns, actions: Collection[str]) -> None:
        super().__init__()
        self.actions = actions
        self.known, self.shown = columns, list(columns)
        self.keys: list[Any] = []
        self.cells: dict[str, np.ndarray] = {}
        self.icons: dict[Any, QPixmap] = {}

    def rowCount(self, parent: QModelIndex | None = None) -> int:
        return len(self.keys)

    def columnCount(self, parent: QModelIndex | None = None) -> int:
        return len(self.shown)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = Role.DisplayRole) -> Any:
        if orientation == Qt.Orientation.Horizontal and role in (Role.DisplayRole, Role.ToolTipRole):
            heading, tooltip = self.known[self.shown[section]]
            return heading if role == Role.DisplayRole else plain_tooltip(tooltip)
        if orientation == Qt.Orientation.Horizontal and role == Role.TextAlignmentRole:
            return self._alignment(self.shown[section])
        return None

    def data(self, index: QModelIndex, role: int = Role.DisplayRole) -> Any:
        column = self.shown[index.column()]
        if role == Role.DecorationRole and column == (THUMBNAIL if THUMBNAIL in self.known else self.shown[0]):
            return self.icons.get(self.keys[index.row()])
        if role == Role.ForegroundRole and column in self.actions:
            return ACTION
        if role == Role.TextAlignmentRole:
            return self._alignment(column)
        if column == THUMBNAIL or role not in (Role.DisplayRole, Role.ToolTipRole):
            return None
        value = self.cells[column][index.row()]
        text = (
            embedding_caption(value) if column == "embedding" and role == Role.DisplayRole else as_text(value, column)
        )
        return text if role == Role.DisplayRole else plain_tooltip(text)

    def _alignment(self, column: str) -> Any:
        if column in self.actions:
            return Qt.AlignmentFlag.AlignCenter
        is_number = column in self.cells and self.cells[column].dtype.kind in "fiub"
        return RIGHT if is_number else Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter


class Table(QTableView):
    """Shows those of ``columns`` that the frame has; its index counts as a column. ``picked`` gives a row's key."""

    picked = Signal(object)
    acted = Signal(object, str)  # a row's key, and the one of ``actions`` in which it was clicked

    def __init__(self, name: str, tooltip: str, columns: Columns, actions: Collection[str] = ()) -> None:
        super().__init__()
        self.setObjectName(name)
        self.setToolTip(plain_tooltip(tooltip))
        self.frame = pd.DataFrame()
        self.placeholder = ""  # what an empty table says
        self._rows = _Model(columns, actions)
        self.setModel(self._rows)
        self.setSelectionBehavior(QTableView.SelectionBehavior.SelectRows)
        self.setSelectionMode(QTableView.SelectionMode.SingleSelection)
        self.setWordWrap(False)
        self.setMinimumHeight(130)
        self.setHorizontalScrollMode(QTableView.ScrollMode.ScrollPerPixel)
        self.setShowGrid(False)
        self.verticalHeader().hide()
        self.verticalHeader().setDefaultSectionSize(ROW_HEIGHT)
        if THUMBNAIL in columns:
            self.setIconSize(QSize(THUMBNAIL_SIDE, THUMBNAIL_SIDE))
            self.verticalHeader().setDefaultSectionSize(THUMBNAIL_SIDE + 2)
        header = self.horizontalHeader()
        header.setResizeContentsPrecision(12)
        header.setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        header.setMinimumSectionSize(24)
        self.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        header.setSectionsClickable(True)
        header.setSortIndicator(-1, Qt.SortOrder.AscendingOrder)
        header.sortIndicatorChanged.connect(self._sort)
        self._refilling = False
        self.selectionModel().currentRowChanged.connect(self._on_current_row)
        self.clicked.connect(self._on_click)
        self.show_frame(self.frame)

    @property
    def icons(self) -> dict[Any, QPixmap]:
        """By a row's key. They go in the thumbnails' column, or else in the first."""
        return self._rows.icons

    @icons.setter
    def icons(self, icons: dict[Any, QPixmap]) -> None:
        self._rows.icons = icons
        self.viewport().update()

    @property
    def current_key(self) -> Any:
        index = self.currentIndex()
        return self._rows.keys[index.row()] if index.isValid() else None

    @property
    def is_acting(self) -> bool:
        """Whether the current cell is one of the actions."""
        return bool(
            self.currentIndex().isValid() and self._rows.shown[self.currentIndex().column()] in self._rows.actions
        )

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
        header.setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        if THUMBNAIL in shown:
            header.setSectionResizeMode(shown.index(THUMBNAIL), QHeaderView.ResizeMode.Fixed)
            header.resizeSection(shown.index(THUMBNAIL), THUMBNAIL_SIDE + 8)
        if frame.index.name in shown:  # the names get the spare width
            header.setSectionResizeMode(shown.index(frame.index.name), QHeaderView.ResizeMode.Stretch)
        if selected in rows.keys:
            self.selectRow(rows.keys.index(selected))
        self._refilling = False
        self.verticalScrollBar().setValue(scrolled)

    def paintEvent(self, event: QPaintEvent | None) -> None:
        super().paintEvent(event)
        if not len(self.frame):
            area = self.viewport().rect().adjusted(12, 12, -12, -12)
            QPainter(self.viewport()).drawText(
                area, Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextWordWrap, self.placeholder
            )

    def _on_click(self, index: QModelIndex) -> None:
        if index.isValid() and (column := self._rows.shown[index.column()]) in self._rows.actions:
            self.acted.emit(self._rows.keys[index.row()], column)

    def _sort(self, *_: object) -> None:
        self.horizontalHeader().setSortIndicatorShown(True)
        self.show_frame(self.frame, self._hidden)

    def _on_current_row(self, index: QModelIndex, _previous: QModelIndex) -> None:
        if index.isValid() and not self._refilling:
            self.picked.emit(self.current_key)
