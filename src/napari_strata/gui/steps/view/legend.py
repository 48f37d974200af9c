"""A legend with counts, from which labels are hidden, isolated, renamed and recoloured."""

from __future__ import annotations

from qtpy.QtCore import QSignalBlocker, Qt
from qtpy.QtGui import QColor, QIcon, QPixmap
from qtpy.QtWidgets import QColorDialog, QListWidget, QListWidgetItem

import napari_strata as strata
from napari_strata.gui.canvas import display, layers
from napari_strata.gui.controls.basic import Column, button, row
from napari_strata.gui.steps.dock import Dock

NAME = Qt.ItemDataRole.UserRole


class Legend(Column):
    def __init__(self, dock: Dock) -> None:
        self._dock = dock
        self.list = QListWidget()
        self.list.setObjectName("legend")
        self.list.setToolTip("Untick a label to hide it.")
        self.list.setMaximumHeight(150)
        self.list.itemChanged.connect(self._on_ticked)
        self._rename = button("Rename…", "rename", "Rename the selected domain. This can be undone.", self._ask_name)
        self._recolour = button("Colour…", "recolour", "Choose the selected label's colour.", self._ask_colour)
        isolate = button("Isolate", "isolate", "Show only the selected label.", self._isolate)
        super().__init__(
            self.list,
            row(
                isolate,
                button("All", "show_all", "Show every label.", lambda: self._hide(set())),
                self._rename,
                self._recolour,
            ),
            top_aligned=False,
        )

    def update_entries(self) -> None:
        section, current = self._dock.section, self.list.currentRow()
        colouring = section.colouring if section else None
        self.setVisible(bool(colouring and colouring.key))
        if not (section and colouring and colouring.key) or colouring.values is None:
            return
        with QSignalBlocker(self.list):
            self.list.clear()
            for (name, colour), count in zip(
                colouring.key.items(), colouring.values.value_counts(sort=False), strict=True
            ):
                swatch = QPixmap(14, 14)
                swatch.fill(QColor(colour))
                item = QListWidgetItem(QIcon(swatch), f"{name}   ({count:,})", self.list)
                item.setData(NAME, name)
                item.setCheckState(Qt.CheckState.Unchecked if name in section.hidden_labels else Qt.CheckState.Checked)
            self.list.setCurrentRow(min(max(current, 0), self.list.count() - 1))

    def _names(self) -> list[str]:
        return [self.list.item(at).data(NAME) for at in range(self.list.count())]

    def _hide(self, names: set[str]) -> None:
        if (section := self._dock.section) is not None:
            section.hidden_labels = names
            display.redraw(self._dock.viewer, section)
            with QSignalBlocker(self.list):
                for at, name in enumerate(self._names()):
                    self.list.item(at).setCheckState(
                        Qt.CheckState.Unchecked if name in names else Qt.CheckState.Checked
                    )

    def _on_ticked(self, _item: QListWidgetItem) -> None:
        self._hide(
            {
                name
                for at, name in enumerate(self._names())
                if self.list.item(at).checkState() == Qt.CheckState.Unchecked
            }
        )

    def _isolate(self) -> None:
        self._hide(set(self._names()) - {self.list.currentItem().data(NAME)})

    def _shown_column(self) -> str:
        section = self._dock.section
        return section.colouring.column if section and section.colouring else ""

    def _ask_name(self) -> None:
        old = self.list.currentItem().data(NAME)
        if self._dock.section is None or self._dock.section.role != layers.LABELS:
            self._dock.say("Only the labels of a labelling can be renamed.", error=True)
        else:
            self._dock.rename(old)

    def _ask_colour(self) -> None:
        section, name, column = self._dock.section, self.list.currentItem().data(NAME), self._shown_column()
        if section is None or not column:
            self._dock.say("Only the labels of a column can be recoloured.", error=True)
        elif (colour := QColorDialog.getColor(parent=self)).isValid():
            section.change(lambda data: strata.recolour(data, column, name, colour.name()))
            self._dock.show_column(column)
