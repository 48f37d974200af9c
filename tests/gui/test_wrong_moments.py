"""Every control, at any moment. pytest-qt fails a test on any exception in a slot."""

import random
import threading

import numpy as np
import pytest
from helpers import DOCKS
from qtpy.QtCore import Qt
from qtpy.QtGui import QColor
from qtpy.QtWidgets import (
    QAbstractButton,
    QAbstractSlider,
    QAction,
    QApplication,
    QColorDialog,
    QDialog,
    QFileDialog,
    QTableView,
)

from napari_strata.gui.controls.basic import Choice, Number
from napari_strata.gui.steps.judge.dock import NEIGHBOURS

SLOW = ("run", "sample", "sweep", "segment", "compare_backbones", "report")
MENUS = ("exports", "add")


@pytest.fixture(autouse=True)
def _dialogs_answer_and_no_job_crashes(window, monkeypatch, caplog, tmp_path):
    monkeypatch.setattr(QFileDialog, "getExistingDirectory", lambda *_: "")
    for dialog in ("getOpenFileName", "getOpenFileNames"):
        monkeypatch.setattr(QFileDialog, dialog, lambda *_: ("", ""))
    monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda _, __, name, ___: (str(tmp_path / name), ""))
    monkeypatch.setattr(QColorDialog, "getColor", lambda *_: QColor("red"))
    yield
    for dock in window.docks:
        dock.cancel()
    window.wait(lambda: not any(thread.name.startswith("strata") for thread in threading.enumerate()))
    assert not [record.exc_text for record in caplog.get_records("call") if record.name.startswith("napari_strata")]


def close_dialogs(dock):
    for dialog in dock.window().findChildren(QDialog):
        if dialog.windowTitle() == "Figure":
            dialog.reject()
    while popup := QApplication.activePopupWidget():
        popup.hide()


def press_all(window, *, patiently, skipping=()):
    """Those in folds and menus too."""
    for dock in [window.dock(name) for name in DOCKS[1:]] if not window.docks else window.docks:
        for control in [*dock.findChildren(QAbstractButton), *dock.findChildren(QAction)]:
            if control.objectName() and control.objectName() not in (*skipping, *MENUS):
                if isinstance(control, QAction) and dock.section is not None:
                    control.trigger()
                elif isinstance(control, QAbstractButton) and control.isVisibleTo(dock):
                    control.click()
                close_dialogs(dock)
                if patiently:
                    window.settle()


def test_with_no_section_and_while_one_is_loading(window, section, tmp_path):
    press_all(window, patiently=True, skipping=["run"])
    section.write_h5ad(tmp_path / "section.h5ad")
    window.viewer.open(tmp_path / "section.h5ad", plugin="napari-strata")
    press_all(window, patiently=False, skipping=[*SLOW, "cancel"])
    window.settle()
    assert window.docks[0].section.is_loaded


def test_on_bare_coordinates(window, section, tmp_path):
    section.obs[["array_row", "array_col"]].set_axis(["x", "y"], axis=1).to_csv(tmp_path / "spots.csv")
    window.drop(tmp_path / "spots.csv")
    for name in DOCKS[2:]:
        window.click(window.dock(name), "run")
    press_all(window, patiently=True, skipping=["run"])
    assert not window.titles


def test_during_a_job_and_after_the_layers_are_deleted(window, result):
    window.drop(result)
    docks = {name: window.dock(name) for name in DOCKS[1:]}
    window.click(docks["Domains"], "run", wait=False)
    press_all(window, patiently=False, skipping=[*SLOW, "cancel"])
    window.viewer.layers.clear()
    press_all(window, patiently=True, skipping=["run"])
    assert not window.viewer.layers


def test_hundreds_of_random_actions(window, dock, result):
    chance = random.Random(0)

    def any_of(kind, skipping=()):
        usable = [each for each in dock.findChildren(kind) if each.isVisible() and each.isEnabled()]
        usable = [each for each in usable if each.objectName() not in skipping]
        return chance.sample(usable, min(len(usable), 1))

    def press():
        for control in any_of(QAbstractButton, SLOW[1:] if dock.page is dock.pages["Domains"] else SLOW):
            control.click()

    def choose():
        for choice in any_of(Choice):
            if options := [each for each in choice.options if each != NEIGHBOURS]:
                choice.setCurrentIndex(index := choice.options.index(chance.choice(options)))
                choice.activated.emit(index)
                choice.textActivated.emit(choice.currentText())

    def colour():
        options = [*dock.colours.box.options[:45], "nothing"]
        dock.colours.choose(", ".join(chance.sample(options, min(chance.choice([1, 1, 2, 3]), len(options)))))

    def slide():
        for slider in any_of(QAbstractSlider):
            slider.setValue(chance.choice([slider.minimum(), slider.maximum()]))
        for number in any_of(Number):
            number.setValue(chance.uniform(-1, 4))

    def click_table():
        for table in any_of(QTableView):
            window.press(table.viewport(), table.viewport().rect().bottomRight() * chance.random() * 0.4)
            if (editor := QApplication.focusWidget()) and table.viewport().isAncestorOf(editor):
                window.qtbot.keyClicks(editor, chance.choice(["A", "B", "2", " "]))
                window.qtbot.keyClick(editor, Qt.Key.Key_Return)

    def draw():
        dock.tools.selecting.take(chance.choice(["lasso", "brush"]))
        dock.tools.selecting.stroke(np.reshape([chance.uniform(0, 3500) for _ in range(10)], (5, 2)))

    def zoom():
        window.viewer.scene.camera.zoom = chance.uniform(0.05, 2)

    def meddle():
        if len(window.viewer.layers) > 2 and chance.random() < 0.3:
            window.viewer.layers.remove(chance.choice(list(window.viewer.layers)))
        elif len(dock.workspace.sections) < 2:
            window.viewer.open(result, plugin="napari-strata")
        else:
            layer = chance.choice(list(window.viewer.layers))
            layer.visible = not layer.visible

    def turn():
        dock.turn_to(chance.choice(list(dock.pages)))

    actions = {press: 10, choose: 3, colour: 3, slide: 2, click_table: 4, draw: 2, zoom: 1, meddle: 1, turn: 3}
    for action in chance.choices(list(actions), list(actions.values()), k=200):
        action()
        window.qtbot.wait(chance.choice([1, 1, 20, 100]))
        close_dialogs(dock)

    window.settle()
    dock.colours.adding.setChecked(False)
    dock.colours.choose("Gene1, Total counts")
    window.settle()
    assert window.titles == ["Gene1", "Total counts"]


def test_the_docks_are_in_the_plugins_and_layers_menus(window):
    def entries(menu):
        return [
            text for action in menu.actions() for text in (entries(action.menu()) if action.menu() else [action.text()])
        ]

    bar = {action.text().replace("&", ""): action.menu() for action in window.viewer.window.main_menu.actions()}
    for menu in ("Plugins", "Layers"):
        assert {f"{name} (Strata)" for name in DOCKS} <= set(entries(bar[menu]))
