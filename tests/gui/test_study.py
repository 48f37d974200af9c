"""From four folders to a volcano plot, by mouse."""

import numpy as np
import pytest
from helpers import simulated_study, write_spaceranger
from qtpy.QtCore import QMimeData, QPoint, QPointF, Qt, QUrl
from qtpy.QtGui import QDragEnterEvent, QDropEvent
from qtpy.QtWidgets import QApplication, QInputDialog, QLineEdit, QWidget

import napari_strata as strata
from napari_strata.gui.canvas.camera import in_view, shows_all
from napari_strata.gui.steps.section import study as study_table

CONDITIONS = ["control", "treated", "Control", "treated"]


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mice")
    return [write_spaceranger(section, folder / name) for name, section in simulated_study(CONDITIONS).items()]


def drop(window, paths):
    target = next(each for each in window.docks[0].window().centralWidget().findChildren(QWidget) if each.acceptDrops())
    (urls := QMimeData()).setUrls([QUrl.fromLocalFile(str(path)) for path in paths])
    how = Qt.DropAction.CopyAction, urls, Qt.MouseButton.LeftButton, Qt.KeyboardModifier.NoModifier
    for event in (QDragEnterEvent(QPoint(9, 9), *how), QDropEvent(QPointF(9, 9), *how)):
        QApplication.sendEvent(target, event)
    window.wait(lambda: window.docks[0].section is not None)
    window.settle()


def test_from_four_folders_to_a_gene_across_the_study(window, folders, tmp_path):
    dock = window.dock("Strata")
    drop(window, folders)
    study, table = dock.section, dock.page.study.table
    assert len(dock.workspace.sections) == 1
    for row, condition in enumerate(CONDITIONS):
        window.click_cell(table, row, study_table.CONDITION)
        window.type([each for each in table.findChildren(QLineEdit) if each.isVisible()][-1], condition)
    titles = {title: box for _, title, box in window.annotations.section_names()}
    assert list(titles) == ["a · control", "b · treated", "c · control", "d · treated"]
    assert titles["a · control"].top() == titles["c · control"].top() < titles["b · treated"].top()
    for layer in (each for each in window.viewer.layers if "histology" in each.name):
        middle = np.mean(study.scene.frames[layer.name[-1]].bounds, axis=0)[::-1]
        assert layer.extent.world.mean(axis=0) == pytest.approx(middle, abs=2 * study.scene.spacing)

    window.press(window.canvas, titles["d · treated"].center())
    assert np.mean(in_view(window.viewer), axis=0)[0] == pytest.approx(study.scene.frames["d"].title_place[0])
    window.click(dock, "all_sections")
    assert shows_all(window.viewer, study)

    window.turn_to(dock, "Domains")
    window.click(dock, "run")
    dock.select((study.data.obs["condition"] == "treated").to_numpy())
    dock.card.wanted.emit()
    window.settle()
    window.click(dock, "to_compare")
    page = dock.page
    assert page is dock.pages["Compare"]
    window.wait(lambda: not page.bars.picture.isNull())
    window.click(dock, "run")
    assert "2 treated and 2 control" in page.summary.text()
    volcano = page.volcano
    assert set(volcano.volcano.genes[:3]) < {f"Gene{number}" for number in range(1, 6)}
    window.press(
        volcano.viewport(), volcano.mapFromScene(volcano.getViewBox().mapViewToScene(QPointF(*volcano.volcano.xy[0])))
    )
    window.settle()
    assert window.titles == [volcano.volcano.genes[0]]
    window.click(dock, "save_comparison", choosing=tmp_path / "volcano.pdf")
    window.click(dock, "save", choosing=tmp_path / "study.h5ad")
    assert (tmp_path / "volcano.pdf").exists()
    assert list(strata.section_table(strata.read(tmp_path / "study.h5ad"))["condition"]) == ["control", "treated"] * 2

    for _ in range(3):  # the comparison, the domains and the last condition
        dock.step(back=True)
    window.settle()
    assert study.scene.frames["d"].title == "d"
    assert page.result is None


def test_open_sections_and_a_folder_of_samples_become_a_study(window, folders, monkeypatch):
    dock = window.dock("Section")
    for folder in folders[:2]:
        window.drop(folder)
    window.click(dock, "join")
    assert list(dock.section.scene.frames) == ["a", "b"]
    monkeypatch.setattr(QInputDialog, "getItem", lambda *asked: (asked[3][-1], True))
    window.click(dock, "choose_folder", choosing=folders[0].parent)
    assert list(dock.section.scene.frames) == list("abcd")
