"""Uses a real napari window as a person would."""

import numpy as np
from qtpy.QtCore import QPoint, Qt
from qtpy.QtWidgets import QAbstractButton, QAction, QApplication, QFileDialog, QLineEdit, QOpenGLWidget

from napari_strata.gui.canvas.annotations import Annotations
from napari_strata.gui.canvas.presenter import presenter_of
from napari_strata.gui.steps.dock import Dock
from napari_strata.gui.steps.parts import domain_list

LEFT = Qt.MouseButton.LeftButton


class Window:
    """A real napari window, used as a person would. It counts the clicks."""

    def __init__(self, viewer, qtbot, monkeypatch):
        self.viewer, self.qtbot, self.monkeypatch = viewer, qtbot, monkeypatch
        self.docks, self.clicks = [], 0

    def dock(self, name):
        frame, dock = self.viewer.window.add_plugin_dock_widget("napari-strata", name, tabify=True)
        frame.raise_()
        self.docks += [dock, *dock.findChildren(Dock)]
        self.settle()
        return dock

    def drop(self, path):
        self.viewer.open(path, plugin="napari-strata")
        self.settle()

    def wait(self, condition):
        self.qtbot.waitUntil(lambda: bool(condition()), timeout=60_000)

    def settle(self):
        """Until every job is done and drawn."""
        workers = [*self.docks, presenter_of(self.viewer)] if self.docks else []
        self.qtbot.wait(10)
        for _ in range(2):  # on a busy machine, what an event has queued may start only after the first wait
            self.wait(lambda: not any(each.is_busy for each in workers))
            QApplication.processEvents()

    def click(self, dock, name, *, choosing=None, wait=True):
        """A button or a menu's entry. Of several, the one that shows."""
        if choosing is not None:
            self.monkeypatch.setattr(QFileDialog, "getExistingDirectory", lambda *_: str(choosing))
            for dialog in ("getOpenFileName", "getSaveFileName"):
                self.monkeypatch.setattr(QFileDialog, dialog, lambda *_: (str(choosing), ""))
        if buttons := dock.findChildren(QAbstractButton, name):
            (control,) = buttons if len(buttons) == 1 else [each for each in buttons if each.isVisible()]
            self.press(control, QPoint(8, control.height() // 2))
        else:
            dock.findChild(QAction, name).trigger()
            self.clicks += 2
        if wait:
            self.settle()

    def press(self, widget, position):
        self.clicks += 1
        self.qtbot.mouseClick(widget, LEFT, pos=position)

    def click_cell(self, table, row, column):
        self.press(table.viewport(), table.visualRect(table.model().index(row, column)).center())
        self.settle()

    def turn_to(self, strata_dock, step):
        self.press(strata_dock.steps, strata_dock.steps.tabRect(list(strata_dock.pages).index(step)).center())
        self.settle()
        return strata_dock.page

    def choose(self, choice, text):
        choice.setCurrentIndex(index := choice.options.index(text))
        choice.activated.emit(index)
        choice.textActivated.emit(text)
        self.settle()

    def type(self, box, text):
        """With one Enter, which goes to the list of suggestions if that is open."""
        box.setFocus()
        self.qtbot.keyClicks(box, text)
        self.qtbot.keyClick(QApplication.activePopupWidget() or box, Qt.Key.Key_Return)
        self.settle()

    def rename(self, listed, old, new):
        self.click_cell(listed, listed.names.index(old), domain_list.NAME)
        self.type([each for each in listed.findChildren(QLineEdit) if each.isVisible()][-1], new)

    @property
    def canvas(self):
        return self.docks[0].window().centralWidget().findChild(QOpenGLWidget)

    def to_screen(self, xy, panel=0):
        """(x, y) pixels of the canvas."""
        camera, area = self.viewer.scene.camera, self.annotations.panels()[panel][1]
        middle = area.left() + area.width() / 2, area.top() + area.height() / 2
        return ((np.asarray(xy) - camera.center[:0:-1]) * camera.zoom + middle).astype(int)

    def drag(self, xy, panel=0, modifier=Qt.KeyboardModifier.NoModifier):
        """Through these positions on the tissue."""
        first, *others = (QPoint(*map(int, point)) for point in self.to_screen(xy, panel))
        self.clicks += 1
        self.qtbot.mousePress(self.canvas, LEFT, modifier, first)
        for point in others:
            self.qtbot.mouseMove(self.canvas, point)
            self.qtbot.wait(25)  # napari drops moves that come faster
        self.qtbot.mouseRelease(self.canvas, LEFT, modifier, others[-1])
        self.settle()

    def lasso(self, low, high, **options):
        self.drag([[low, low], [low, high], [high, high], [high, low]], **options)

    def colours_at(self, xy, panel=0):
        """What the canvas really shows at these positions."""
        self.qtbot.wait(100)
        shot = self.viewer.screenshot(canvas_only=True, flash=False)
        return shot[tuple(self.to_screen(xy, panel).T[::-1])][:, :3].astype(int)

    @property
    def annotations(self):
        return self.canvas.findChild(Annotations)

    @property
    def titles(self):
        return [panel.title for panel, _ in self.annotations.panels()]

    @property
    def shown(self):
        """The topmost visible layer of spots or pictures."""
        return [layer for layer in self.viewer.layers if layer.visible and not hasattr(layer, "vector_style")][-1]
