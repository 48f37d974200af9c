"""From counts to named and corrected domains, a saved file and a figure."""

import numpy as np
import pytest
from driving import Window
from helpers import write_spaceranger
from PIL import Image
from qtpy.QtWidgets import QDockWidget, QPushButton, QTabBar

import napari_strata as strata
from napari_strata.gui.canvas.camera import in_view, look_at
from napari_strata.gui.steps.parts.figure_dialog import FigureDialog


@pytest.fixture
def viewed(qtbot, monkeypatch, section, tmp_path):
    window = Window(strata.view(write_spaceranger(section, tmp_path / "outs"), block=False), qtbot, monkeypatch)
    window.viewer.window.resize(1366, 768)
    yield window
    window.viewer.close()


def test_the_first_job_takes_at_most_twelve_clicks(viewed, tmp_path):
    dock = viewed.dock("Strata")
    assert [frame.widget() is dock for frame in dock.window().findChildren(QDockWidget) if frame.isVisible()] == [True]
    assert viewed.canvas.width() >= 2 / 3 * dock.window().width()
    assert len(dock.findChildren(QTabBar)) == 1

    page = viewed.turn_to(dock, "Domains")
    assert [each.text() for each in dock.findChildren(QPushButton, "run") if each.isVisible()] == ["Find domains"]
    viewed.click(dock, "run")
    viewed.rename(page.list, "1", "Pia")
    viewed.rename(page.list, "2", "Cortex")
    viewed.click(dock, "lasso")
    viewed.lasso(1030, 1530)
    selection, table = dock.section.selection, dock.card.composition
    viewed.click_cell(table, list(table.frame.index).index("Pia"), 3)
    assert dock.page is page
    assert dock.said == f"Moved {selection.sum()} spots to Pia."
    viewed.click(dock, "save", choosing=tmp_path / "saved.h5ad")
    viewed.click(dock, "figure")
    viewed.click(dock.window().findChild(FigureDialog), "save_figure", choosing=tmp_path / "figure.png")

    assert viewed.clicks + 2 <= 12  # with one in each dialog for a file's name
    final = strata.read(tmp_path / "saved.h5ad").obs["strata_final"]
    assert list(final.cat.categories) == ["Pia", "Cortex", "3", "4", "5", "6"]
    assert selection.any()
    assert (final[selection] == "Pia").all()
    assert Image.open(tmp_path / "figure.png").width == pytest.approx(180 / 25.4 * 300, abs=1)


def test_the_figure_is_what_is_on_screen(window, dock, tmp_path):
    window.click(dock, "add_panel")
    window.type(dock.colours.box, "Gene1")
    window.click(dock, "outlined")
    look_at(window.viewer, np.array([1000, 1000]), np.array([1600, 1600]))
    window.click(dock, "figure")
    dialog = dock.window().findChild(FigureDialog)
    window.wait(lambda: not dialog.preview.picture.isNull())
    panels = [axes for axes in dialog.preview.make().axes if axes.get_title()]
    assert [axes.get_title() for axes in panels] == ["Domains", "Gene1"]
    assert all(len(axes.collections) == 2 for axes in panels)  # the spots and the outlines
    assert panels[1].get_xlim() == pytest.approx([corner[0] for corner in in_view(window.viewer)])

    dialog.extent.setCurrentIndex(1)
    dialog.background.setCurrentText("Black")
    dialog.titles[1].setText("$My gene")
    for box, value in ((dialog.width_mm, 127), (dialog.height_mm, 254), (dialog.dpi, 50)):
        box.setValue(value)
    before = dialog.preview.picture
    window.wait(lambda: dialog.preview.picture is not before)
    assert dialog.preview.make().axes[2].get_title() == "$My gene"
    window.click(dialog, "save_figure", choosing=tmp_path / "figure.png")
    with Image.open(tmp_path / "figure.png") as saved:
        assert saved.size == (250, 500)
        assert saved.getpixel((0, 0)) == (0, 0, 0, 255)
