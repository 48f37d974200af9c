"""A study's sections as a table, in which each gets its condition and donor."""

from __future__ import annotations

from typing import TYPE_CHECKING

import pandas as pd
from qtpy.QtCore import QSignalBlocker, Qt, QTimer
from qtpy.QtWidgets import QFileDialog, QHeaderView, QTableWidget, QTableWidgetItem

import napari_strata as strata
from napari_strata.core import slots
from napari_strata.gui.canvas.camera import look_at_section
from napari_strata.gui.controls.basic import TABLES, button, plain_tooltip
from napari_strata.gui.controls.layout import Column, row
from napari_strata.gui.controls.table import ACTION, RIGHT, ROW_HEIGHT
from napari_strata.gui.steps.dock import Dock
from napari_strata.report.numbers import as_text
from napari_strata.study.replicates import donor_column

if TYPE_CHECKING:
    from anndata import AnnData

NAME, SIZE, CONDITION, DONOR = range(4)
HEADINGS = ("Section", "Spots", "Condition", "Donor")
MOST_ROWS = 9  # on show at once


class StudyTable(Column):
    def __init__(self, dock: Dock) -> None:
        self._dock = dock
        self._names: list[str] = []
        self._columns = {CONDITION: slots.CONDITION, DONOR: slots.DONOR}  # as the study calls them
        table = self.table = QTableWidget(0, len(HEADINGS))
        table.setObjectName("sections")
        table.setToolTip(plain_tooltip("Click a name to go to that section. Click a condition or a donor to type it."))
        table.setHorizontalHeaderLabels(HEADINGS)
        table.setEditTriggers(QTableWidget.EditTrigger.AnyKeyPressed | QTableWidget.EditTrigger.EditKeyPressed)
        table.setSelectionMode(QTableWidget.SelectionMode.SingleSelection)
        table.setWordWrap(False)
        table.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        table.verticalHeader().hide()
        table.verticalHeader().setDefaultSectionSize(ROW_HEIGHT)
        table.horizontalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Stretch)
        table.horizontalHeader().setSectionResizeMode(SIZE, QHeaderView.ResizeMode.ResizeToContents)
        table.cellClicked.connect(self._on_click)
        table.itemChanged.connect(self._on_typed)
        buttons = row(
            button("Show all", "all_sections", "Bring every section into view.", lambda: self._go_to(None)),
            button("Sample sheet…", "sample_sheet", "Take conditions and donors from a table.", self._choose_sheet),
        )
        super().__init__(table, buttons, top_aligned=False)

    def refresh(self, data: AnnData) -> None:
        section = self._dock.section
        assert section is not None
        self.setVisible(bool(section.scene.frames))
        if section.scene.frames:
            self._columns = {
                CONDITION: slots.column_called(data.obs, [slots.CONDITION]) or slots.CONDITION,
                DONOR: donor_column(data) or slots.DONOR,
            }
            self.table.horizontalHeaderItem(SIZE).setText(section.scene.noun.title())
            self._dock.launch(lambda: strata.section_table(section.draft().data), self._fill, name="sections")

    def forget(self) -> None:
        self.hide()

    def _fill(self, sections: pd.DataFrame) -> None:
        """Cells that stay the same are left alone, since one of them may be being typed in."""
        table, self._names = self.table, list(sections.index)
        known = sections.reindex(columns=list(self._columns.values()))
        with QSignalBlocker(table):
            table.setRowCount(len(sections))
            for at, (name, *values) in enumerate(known.itertuples()):
                typed = ("" if pd.isna(value) else str(value) for value in values)
                for column, text in enumerate([name, as_text(sections["spots"].iloc[at]), *typed]):
                    if table.item(at, column) is None or table.item(at, column).text() != text:
                        table.setItem(at, column, _cell(text, column))
        table.setFixedHeight(
            table.horizontalHeader().sizeHint().height() + ROW_HEIGHT * min(len(sections), MOST_ROWS) + 6
        )

    def _on_click(self, at: int, column: int) -> None:
        if column in self._columns:
            self.table.editItem(self.table.item(at, column))
        else:
            self._go_to(self._names[at])

    def _go_to(self, name: str | None) -> None:
        if self._dock.section is not None:
            look_at_section(self._dock.viewer, self._dock.section, name)

    def _on_typed(self, item: QTableWidgetItem) -> None:
        """Another section's value in other letter case is that value, or a slip would cost a replicate."""
        at, column, text = item.row(), item.column(), item.text().strip()
        others = [self.table.item(other, column).text() for other in range(len(self._names)) if other != at]
        text = next((each for each in others if each.casefold() == text.casefold()), text)
        change = {self._columns[column]: {self._names[at]: text or None}}
        self._dock.correct(lambda data, _: strata.describe_sections(data, change))
        QTimer.singleShot(0, lambda: self._move_down_from(at, column))

    def _move_down_from(self, at: int, column: int) -> None:
        """As in a spreadsheet, unless a click has gone elsewhere."""
        if (self.table.currentRow(), self.table.currentColumn()) == (at, column) and at + 1 < len(self._names):
            self.table.setCurrentCell(at + 1, column)

    def _choose_sheet(self) -> None:
        if path := QFileDialog.getOpenFileName(self, "Sample sheet", "", TABLES)[0]:
            self._dock.edit(lambda data: strata.describe_sections(data, path), lambda _: None)


def _cell(text: str, column: int) -> QTableWidgetItem:
    item = QTableWidgetItem(text)
    if column in (NAME, SIZE):
        item.setFlags(Qt.ItemFlag.ItemIsEnabled)
    if column == NAME:
        item.setForeground(ACTION)
    if column == SIZE:
        item.setTextAlignment(RIGHT)
    return item
