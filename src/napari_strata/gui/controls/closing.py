"""Asks before a window with unsaved work closes."""

from __future__ import annotations

from qtpy.QtCore import QEvent, QObject
from qtpy.QtWidgets import QMessageBox, QWidget

from napari_strata.core.notes import listed
from napari_strata.gui.workspace.open_section import inert
from napari_strata.gui.workspace.workspace import Workspace

BUTTON = QMessageBox.StandardButton


def guard_closing(window: QWidget, workspace: Workspace) -> None:
    if window.findChild(_Guard) is None:
        window.installEventFilter(_Guard(window, workspace))


class _Guard(QObject):
    def __init__(self, window: QWidget, workspace: Workspace) -> None:
        super().__init__(window)
        self._workspace = workspace

    def eventFilter(self, window: QObject | None, event: QEvent | None) -> bool:
        if event is None or event.type() != QEvent.Type.Close or not (unsaved := self._workspace.unsaved):
            return False
        text = (
            f"There is unsaved work on {inert(listed([section.name for section in unsaved]))}.\n\n"
            "To keep it in a file, cancel and press Save. If you close, Strata will offer to "
            "restore it when you open the section again."
        )
        if (
            QMessageBox.warning(window, "Unsaved work", text, BUTTON.Close | BUTTON.Cancel, BUTTON.Cancel)
            == BUTTON.Close
        ):
            return False
        event.ignore()
        return True
