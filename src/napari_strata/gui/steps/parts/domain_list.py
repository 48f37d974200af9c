"""The active labelling as one list: legend, sizes, areas and markers, and the place to rename and merge."""

from __future__ import annotations

from collections.abc import Iterable
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from qtpy.QtCore import QModelIndex, QSignalBlocker, Qt, QTimer
from qtpy.QtGui import QColor, QCursor, QIcon
from qtpy.QtWidgets import (
    QColorDialog,
    QHeaderView,
    QMenu,
    QStyledItemDelegate,
    QStyleOptionViewItem,
    QTableWidget,
    QTableWidgetItem,
)

import napari_strata as strata
from napari_strata.core import slots
from napari_strata.core.labelling import colours_of, column_or_empty, labels_of
from napari_strata.gui.controls.basic import MENU, plain_tooltip
from napari_strata.gui.controls.table import RIGHT, ROW_HEIGHT, swatch
from napari_strata.gui.steps.dock import Dock
from napari_strata.report.numbers import as_text

if TYPE_CHECKING:
    from anndata import AnnData

SHOWN, COLOUR, NAME, SIZE, AREA, MARKERS, MORE = range(7)
HEADINGS = ("", "", "Name", "Size", "mm²", "  Markers", "")
TOOLTIPS = (
    "Show or hide it.",
    "Change its colour.",
    "Click to rename it.",
    "",
    "Its area.",
    "Click a gene to see it.",
    "Merge, split, select or isolate it.",
)
N_MARKERS, BETWEEN_MARKERS = 8, "  "  # those that fit are shown
ICON_WIDTH, WIDEST_NAME, NARROWEST_NAME = 24, 130, 70  # pixels


class DomainList(QTableWidget):
    def __init__(self, dock: Dock) -> None:
        super().__init__(0, len(HEADINGS))
        self._dock = dock
        self.names: list[str] = []
        self.colours: dict[str, str] = {}
        self.markers: dict[str, list[str]] = {}
        self.areas: dict[str, float] = {}
        self._labels: pd.Categorical | None = None
        self.setObjectName("domain_list")
        self.setToolTip("The domains. Click a name to rename it, a colour to change it, or a gene to see it.")
        self.setHorizontalHeaderLabels(HEADINGS)
        self.setEditTriggers(QTableWidget.EditTrigger.EditKeyPressed)
        self.setSelectionMode(QTableWidget.SelectionMode.NoSelection)
        self.setShowGrid(False)
        self.setWordWrap(False)
        self.setItemDelegateForColumn(MARKERS, _WholeWords(self))
        self.setMinimumHeight(150)
        self.verticalHeader().hide()
        self.verticalHeader().setDefaultSectionSize(ROW_HEIGHT)
        header = self.horizontalHeader()
        header.setMinimumSectionSize(ICON_WIDTH)
        header.setDefaultAlignment(Qt.AlignmentFlag.AlignLeft)
        header.setSectionResizeMode(MARKERS, QHeaderView.ResizeMode.Stretch)
        for column in (SHOWN, COLOUR, MORE):
            self.setColumnWidth(column, ICON_WIDTH)
        for column in (SIZE, AREA):
            self.horizontalHeaderItem(column).setTextAlignment(RIGHT)
        self.cellClicked.connect(self._on_click)
        self.itemChanged.connect(self._on_changed)

    def refresh(self, data: AnnData) -> None:
        section, key = self._dock.section, self._dock.active_key()
        assert section is not None
        labels = column_or_empty(data, key or "")
        self.names, self.colours = list(labels.categories[: slots.MOST_TYPES]), colours_of(data, key or "")
        self._sizes = np.bincount(labels.codes[~slots.left_out(data)] + 1, minlength=len(self.names) + 1)[1:]
        self.horizontalHeaderItem(SIZE).setText(section.scene.noun.title())
        self._fill()
        if key is None or not self._sizes.any():
            self._dock.drop("domain list")
            return

        def work() -> tuple[dict[str, list[str]], dict[str, float]]:
            draft, areas = section.draft().data, section.areas
            kept = labels_of(draft, key)
            genes = section.markers(draft, kept).names(N_MARKERS) if section.measured.has_genes else []
            summed: Iterable[float] = [] if areas is None else np.bincount(kept.codes + 1, areas)[1:]
            return dict(zip(kept.categories, genes, strict=False)), dict(zip(kept.categories, summed, strict=False))

        def done(found: tuple[dict[str, list[str]], dict[str, float]]) -> None:
            self.markers, self.areas = found
            self._fill()

        if self._labels is None or not labels.equals(self._labels):  # what is listed may be another domain's now
            self._labels, self.markers, self.areas = labels, {}, {}
            self._fill()
        self._dock.launch(work, done, name="domain list")

    def forget(self) -> None:
        self.names, self._labels = [], None
        self._fill()

    def on_shown(self) -> None:
        with QSignalBlocker(self):
            for row, name in enumerate(self.names):
                self.item(row, SHOWN).setCheckState(
                    Qt.CheckState.Unchecked if name in self._hidden() else Qt.CheckState.Checked
                )

    def menu_of(self, name: str) -> QMenu:
        menu = QMenu(self)
        menu.setStyleSheet(MENU)
        menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        merging = menu.addMenu("Merge into")
        for other in (each for each in self.names[: slots.MOST_LABELS] if each != name):
            merging.addAction(
                QIcon(swatch(self.colours[other])), other.replace("&", "&&"), partial(self.rename, name, other)
            )
        menu.addAction("Split in two", partial(self._split, name))
        menu.addAction("Select", partial(self._select, name))
        menu.addAction("Show only this", partial(self._hide, set(self.names) - {name}))
        menu.addAction("Show all", partial(self._hide, set()))
        return menu

    def rename(self, old: str, new: str) -> None:
        """Another domain's name merges the two, which is then said."""
        dock, is_merge = self._dock, new in self.names
        if new and new != old and dock.correct(lambda data, key: strata.merge_domains(data, [old], new, key=key)):
            dock.say(f"Merged {old} into {new}. Undo parts them again." if is_merge else "")
        else:
            self._fill()

    def _fill(self) -> None:
        """Cells are changed in place, so that a name that is being typed survives the markers' arrival."""
        with QSignalBlocker(self):
            self.setRowCount(len(self.names))
            for row, name in enumerate(self.names):
                area = as_text(self.areas.get(name), "area").removesuffix(" mm²")
                texts = (
                    "",
                    "",
                    name,
                    f"{self._sizes[row]:,}",
                    area,
                    BETWEEN_MARKERS.join(self.markers.get(name, ())),
                    "⋯",
                )
                for column, text in enumerate(texts):
                    if (item := self.item(row, column)) is None:
                        self.setItem(row, column, item := _cell(column))
                    if item.text() != text:
                        item.setText(text)
                self.item(row, COLOUR).setIcon(QIcon(swatch(self.colours[name])))
                self.item(row, NAME).setToolTip(plain_tooltip(f"{name}. {TOOLTIPS[NAME]}"))
        self.on_shown()
        self.setVisible(bool(self.names))
        self.setColumnHidden(AREA, self._dock.section is None or not self._dock.section.scene.microns)
        for column in (SIZE, AREA):
            self.resizeColumnToContents(column)
        self.setColumnWidth(NAME, min(max(self.sizeHintForColumn(NAME), NARROWEST_NAME), WIDEST_NAME))

    def _hidden(self) -> frozenset[str]:
        section = self._dock.section
        return section.view.look.hidden_in(section.labelling.key) if section and section.is_loaded else frozenset()

    def _hide(self, names: set[str]) -> None:
        if (section := self._dock.section) is not None:
            key = section.labelling.key
            others = {each for each in section.view.look.hidden if each[0] != key}
            self._dock.restyle(hidden=frozenset(others | {(key, name) for name in names}))
            self._dock.reveal_labelling()

    def _on_changed(self, item: QTableWidgetItem) -> None:
        name = self.names[item.row()]
        if item.column() == SHOWN:
            is_shown = item.checkState() == Qt.CheckState.Checked
            self._hide(set(self._hidden() - {name} if is_shown else self._hidden() | {name}))
        elif item.column() == NAME:
            QTimer.singleShot(0, partial(self.rename, name, item.text().strip()))  # once the editor has closed

    def _on_click(self, row: int, column: int) -> None:
        name = self.names[row]
        if column == NAME:
            self.editItem(self.item(row, NAME))
        elif column == COLOUR and (colour := QColorDialog.getColor(QColor(self.colours[name]), self)).isValid():
            self._dock.correct(lambda data, key: strata.recolour(data, key, name, colour.name()))
        elif column == MARKERS and (genes := self.markers.get(name)):
            left = self.viewport().mapFromGlobal(QCursor.pos()).x() - self.columnViewportPosition(MARKERS)
            ends = np.cumsum([self.fontMetrics().horizontalAdvance(gene + BETWEEN_MARKERS) for gene in genes])
            self._dock.show_gene(genes[min(int(np.searchsorted(ends, left)), len(genes) - 1)])
        elif column == MORE:
            self.menu_of(name).popup(
                self.viewport().mapToGlobal(self.visualItemRect(self.item(row, MORE)).bottomLeft())
            )
        elif column in (SIZE, AREA):
            self._dock.show_labelling()

    def _select(self, name: str) -> None:
        if self._labels is not None:
            self._dock.select(np.asarray(self._labels == name))

    def _split(self, name: str) -> None:
        key = self._dock.active_key()
        self._dock.edit(
            lambda data: strata.split_domain(data, name, key=key), lambda _: self._dock.reveal_labelling(key)
        )


class _WholeWords(QStyledItemDelegate):
    """Half a gene's name could be another gene's."""

    def initStyleOption(self, option: QStyleOptionViewItem, index: QModelIndex) -> None:
        super().initStyleOption(option, index)
        genes, room = option.text.split(BETWEEN_MARKERS), option.rect.width() - 2 * ICON_WIDTH // 3
        while len(genes) > 1 and option.fontMetrics.horizontalAdvance(BETWEEN_MARKERS.join(genes)) > room:
            genes.pop()
        option.text = BETWEEN_MARKERS.join(["", *genes])


def _cell(column: int) -> QTableWidgetItem:
    item, flag = QTableWidgetItem(), Qt.ItemFlag
    item.setFlags(
        flag.ItemIsEnabled | {SHOWN: flag.ItemIsUserCheckable, NAME: flag.ItemIsEditable}.get(column, flag.NoItemFlags)
    )
    item.setToolTip(TOOLTIPS[column])
    if column in (SIZE, AREA):
        item.setTextAlignment(RIGHT)
    return item
