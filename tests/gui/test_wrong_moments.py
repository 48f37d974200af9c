"""Every button, when there is nothing for it to work on. pytest-qt fails a test on any exception in a slot."""

import threading

import pytest
from qtpy.QtGui import QColor
from qtpy.QtWidgets import QColorDialog, QFileDialog, QInputDialog, QPushButton

from napari_strata.gui.launch import DOCKS

SLOW = ("run", "sample", "sweep", "segment", "neighbours")


@pytest.fixture
def press_all(window, monkeypatch, caplog, tmp_path):
    monkeypatch.setattr(QFileDialog, "getExistingDirectory", lambda *_: "")
    for dialog in ("getOpenFileName", "getOpenFileNames"):
        monkeypatch.setattr(QFileDialog, dialog, lambda *_: ("", ""))
    monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda _, __, name, ___: (str(tmp_path / name), ""))
    monkeypatch.setattr(QInputDialog, "getText", lambda *_, **__: ("Renamed", True))
    monkeypatch.setattr(QColorDialog, "getColor", lambda **_: QColor("red"))
    docks = [window.dock(name) for name in DOCKS]

    def is_idle():
        return all(dock.run_button.isEnabled() for dock in docks)

    def press(*, patiently, skipping=()):
        for dock in docks:
            for button in dock.findChildren(QPushButton):
                pages = getattr(dock, "tabs", None)
                for page in map(pages.widget, range(pages.count())) if pages else ():
                    if page.isAncestorOf(button):
                        pages.setCurrentWidget(page)
                if button.isVisibleTo(dock) and button.objectName() not in skipping:
                    button.click()
                    if patiently:
                        window.wait(is_idle)

    yield press
    for dock in docks:
        dock.cancel()
    window.wait(lambda: not any(thread.name.startswith("strata") for thread in threading.enumerate()))
    assert not [record.exc_text for record in caplog.get_records("call") if record.name.startswith("napari_strata")]


def test_with_no_section_and_while_one_is_loading(window, press_all, section, tmp_path):
    press_all(patiently=True, skipping=["run"])
    section.write_h5ad(tmp_path / "section.h5ad")
    window.drop(tmp_path / "section.h5ad")
    press_all(patiently=False, skipping=["run", "cancel", "neighbours"])


def test_on_bare_coordinates(window, press_all, section, tmp_path):
    section.obs[["array_row", "array_col"]].set_axis(["x", "y"], axis=1).to_csv(tmp_path / "spots.csv")
    window.drop(tmp_path / "spots.csv")
    window.wait(lambda: window.dock("Rank").section.is_loaded)
    for name in DOCKS[1:]:
        window.click(window.dock(name), "run")
    press_all(patiently=True, skipping=["run"])


def test_with_results_during_a_job_and_after_the_layers_are_deleted(opened, press_all):
    dock = opened.dock("Domains")
    opened.click(dock, "run")
    press_all(patiently=True, skipping=SLOW)
    opened.click(dock, "run", wait=False)
    press_all(patiently=False, skipping=[*SLOW, "cancel"])
    opened.viewer.layers.clear()
    press_all(patiently=True, skipping=["run"])
    assert not opened.viewer.layers


def test_the_docks_are_in_the_plugins_and_layers_menus(window):
    def entries(menu):
        return [
            text for action in menu.actions() for text in (entries(action.menu()) if action.menu() else [action.text()])
        ]

    bar = {action.text().replace("&", ""): action.menu() for action in window.viewer.window.main_menu.actions()}
    for menu in ("Plugins", "Layers"):
        assert {f"{name} (Strata)" for name in DOCKS} <= set(entries(bar[menu]))
