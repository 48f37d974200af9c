import os
from pathlib import Path

import napari
import pytest
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QAbstractButton, QFileDialog


class Window:
    """A real napari window, used as a person would."""

    def __init__(self, viewer, qtbot, monkeypatch):
        self.viewer, self.qtbot, self.monkeypatch = viewer, qtbot, monkeypatch

    def dock(self, name):
        frame, dock = self.viewer.window.add_plugin_dock_widget("napari-strata", name, tabify=True)
        frame.raise_()
        return dock

    def drop(self, path):
        self.viewer.open(path, plugin="napari-strata")

    def wait(self, condition):
        self.qtbot.waitUntil(lambda: bool(condition()), timeout=40_000)

    def click(self, dock, name, *, choosing=None, wait=True):
        if choosing is not None:
            self.monkeypatch.setattr(QFileDialog, "getExistingDirectory", lambda *_: str(choosing))
            for dialog in ("getOpenFileName", "getSaveFileName"):
                self.monkeypatch.setattr(QFileDialog, dialog, lambda *_: (str(choosing), ""))
        (control,) = dock.findChildren(QAbstractButton, name)
        self.qtbot.mouseClick(control, Qt.MouseButton.LeftButton)
        if wait:
            self.wait(dock.run_button.isEnabled)

    @property
    def shown(self):
        """The topmost visible layer."""
        return [layer for layer in self.viewer.layers if layer.visible][-1]


@pytest.fixture
def window(qtbot, monkeypatch, request):
    viewer = napari.Viewer()
    viewer.window.resize(1366, 768)
    yield Window(viewer, qtbot, monkeypatch)
    if folder := os.environ.get("STRATA_SCREENSHOTS"):
        Path(folder).mkdir(exist_ok=True)
        viewer.screenshot(f"{folder}/{request.node.name}.png", canvas_only=False, flash=False)
    viewer.close()


@pytest.fixture
def opened(window, section, tmp_path):
    """The window with the simulated section dropped on it."""
    section.write_h5ad(tmp_path / "section.h5ad")
    window.drop(tmp_path / "section.h5ad")
    return window
