"""Several sections that are dropped together open as one study. napari would open them one by one."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from napari.utils.notifications import show_error
from qtpy.QtCore import QEvent, QObject, QTimer
from qtpy.QtWidgets import QMainWindow, QWidget

from napari_strata.core.errors import StrataError
from napari_strata.gui.canvas.layers import add_section
from napari_strata.gui.reader import open_asking
from napari_strata.gui.workspace.open_section import inert
from napari_strata.io.read import is_section

if TYPE_CHECKING:
    from napari.viewer import ViewerModel


def join_what_is_dropped(window: QMainWindow, viewer: ViewerModel) -> None:
    if window.findChild(_Drops) is None:
        drops = _Drops(window, viewer)
        for widget in window.centralWidget().findChildren(QWidget):
            if widget.acceptDrops():
                widget.installEventFilter(drops)


class _Drops(QObject):
    def __init__(self, window: QMainWindow, viewer: ViewerModel) -> None:
        super().__init__(window)
        self._viewer = viewer

    def eventFilter(self, widget: QObject | None, event: QEvent | None) -> bool:
        if event is None or event.type() != QEvent.Type.Drop:
            return False
        paths = sorted(url.toLocalFile() for url in event.mimeData().urls())
        if len(paths) < 2 or not all(path and is_section(Path(path)) for path in paths):
            return False
        event.acceptProposedAction()
        QTimer.singleShot(0, lambda: self._open(paths))  # the file manager waits until the drop has returned
        return True

    def _open(self, paths: list[str]) -> None:
        try:
            add_section(self._viewer, open_asking(paths))
        except StrataError as error:
            show_error(inert(error))
