import numpy as np
import pandas as pd
import pytest
from qtpy.QtCore import QPoint, Qt
from qtpy.QtGui import QColor
from qtpy.QtWidgets import QApplication, QColorDialog, QInputDialog

import napari_strata as strata


@pytest.fixture(scope="module")
def result(_simulated, tmp_path_factory):
    section = _simulated.copy()
    section.var["gene_ids"] = [f"ENSG{number}" for number in range(section.n_vars)]
    section.uns["domain_colors"] = ["red", "green", "blue", "cyan", "magenta", "yellow"]
    strata.find_domains(section, 6)
    strata.write(section, path := tmp_path_factory.mktemp("result") / "result.h5ad")
    return path


def loaded(window, path, name):
    window.drop(path)
    dock = window.dock(name)
    window.wait(lambda: dock.section.is_loaded)
    window.qtbot.wait(200)
    return dock


def draw(window, low, high):
    window.viewer.layers.selection.active.add_polygons([[[low, low], [low, high], [high, high], [high, low]]])


def test_colouring_the_legend_and_the_styles(window, result, monkeypatch):
    dock = loaded(window, result, "View")
    data = dock.section.data
    window.wait(lambda: dock.gene.has_options)
    window.qtbot.keyClicks(dock.gene, "ensg7")
    assert dock.gene.completer().currentCompletion() == "ENSG7"
    dock.gene.completer().popup().hide()
    window.click(dock, "run")
    assert window.shown.name == "ensg7 (Gene8)"
    status = window.shown.get_status(window.shown.data[5], world=True, dims_displayed=[0, 1])
    assert "spot: spot5" in str(status)

    dock.choice.textActivated.emit("domain")
    tumour = (data.obs["domain"] == "Tumour").to_numpy()
    assert (window.shown.face_color[tumour] == [1, 1, 0, 1]).all()
    assert dock.legend.list.item(5).text() == f"Tumour   ({tumour.sum()})"
    dock.legend.list.setCurrentRow(5)
    window.click(dock, "isolate")
    assert list(window.shown.face_color[:, 3] > 0) == list(tumour)
    window.click(dock, "show_all")
    length, caption = dock.scale_bar.reading()
    assert length / window.viewer.scene.camera.zoom == pytest.approx(float(caption.removesuffix(" µm")), rel=0.02)
    window.click(dock, "toggle")
    assert "histology" in window.shown.name
    window.viewer.keymap[next(key for key in window.viewer.keymap if str(key) == "O")](window.viewer)
    assert window.shown.name == "domain"

    dock.choice.textActivated.emit("strata_domain")
    monkeypatch.setattr(QInputDialog, "getText", lambda *_, **__: ("<b>Pia", True))
    monkeypatch.setattr(QColorDialog, "getColor", lambda **_: QColor("#123456"))
    window.click(dock, "rename")
    window.click(dock, "recolour")
    assert dock.section.colouring.key["<b>Pia"] == "#123456"
    assert "&lt;b&gt;Pia" in dock.key.text()
    for style, contour in [("regions", 0), ("outlines", 3)]:
        dock.style_choice.textActivated.emit(style)
        window.wait(lambda style=style: window.shown.name == f"Domains, corrected {style}")
        pixels = (
            np.array([window.shown.world_to_data(point[::-1]) for point in data.obsm["spatial"]]).round().astype(int)
        )
        assert list(window.shown.data[tuple(pixels.T)] - 1) == list(data.obs["strata_final"].cat.codes)
        assert window.shown.contour == contour


def test_the_lasso_links_plot_and_tissue(window, result):
    dock = loaded(window, result, "View")
    dock.choice.textActivated.emit("domain")
    window.wait(lambda: dock.plot.plotItem.items)
    area, middle, bottom = dock.plot.viewport(), dock.plot.width() // 2, dock.plot.height()
    window.qtbot.mousePress(area, Qt.MouseButton.LeftButton, pos=QPoint(1, 1))
    for corner in (QPoint(middle, 1), QPoint(middle, bottom - 1), QPoint(1, bottom - 1)):
        window.qtbot.mouseMove(area, corner)
    window.qtbot.mouseRelease(area, Qt.MouseButton.LeftButton)
    assert 0 < dock.section.selection.mean() < 1
    assert list(window.shown.face_color[:, 3] == 1) == list(dock.section.selection)

    before = dock.plot.plotItem.items[0].image.copy()
    window.click(dock, "lasso")
    draw(window, 1010, 2010)
    xy = dock.section.data.obsm["spatial"]
    assert list(dock.section.selection) == list(((xy > 1010) & (xy < 2010)).all(axis=1))
    window.wait(lambda: not np.array_equal(dock.plot.plotItem.items[0].image, before))


def test_comparing_candidates_and_leaving(window, result):
    dock = loaded(window, result, "Rank")
    dock.table.selectRow(1)
    before = [(layer.name, layer.visible) for layer in window.viewer.layers]
    window.click(dock, "compare_top")
    window.wait(lambda: len(window.viewer.layers) == len(before) + 8)
    window.click(dock, "leave")
    assert [(layer.name, layer.visible) for layer in window.viewer.layers] == before
    window.click(dock, "compare_spread")
    window.wait(lambda: window.shown.name == dock.table.frame.index[-1])


def test_judging(window, result):
    dock = loaded(window, result, "Domains")
    data, judge = dock.section.data, dock.judge
    dock.tabs.setCurrentWidget(judge)
    zoom = window.viewer.scene.camera.zoom
    window.click(dock, "next_doubt")
    assert data.obs["strata_confidence"][dock.section.selection].mean() < data.obs["strata_confidence"].quantile(0.25)
    assert window.viewer.scene.camera.zoom > zoom
    window.click(dock, "local_moran")
    assert window.shown.name.startswith("local Moran")
    window.click(dock, "compare")
    assert judge.figures.text().startswith("ARI 0.9")
    judge.confusion.cellClicked.emit(1, 1)
    assert dock.section.selection.sum() == judge.confusion.frame.iloc[1, 1]


def test_describing(window, result):
    dock = loaded(window, result, "Domains")
    tab = dock.describe
    dock.tabs.setCurrentWidget(tab)
    window.click(dock, "neighbours")
    assert tab.enrichment.frame.shape == (6, 6)
    window.click(dock, "differ")
    best = tab.genes.frame.index[0]
    dock.start_lasso()
    draw(window, 1010, 1510)
    draw(window, 2010, 2510)
    tab.first.setCurrentText("(drawn 1)")
    tab.second.setCurrentText("(drawn 2)")
    window.click(dock, "differ")
    assert tab.genes.frame["p_adjusted"].min() < 0.01
    dock.clear_selection()
    window.click(dock, "describe")
    assert tab.markers.currentText() == best
    tab.markers.textActivated.emit(best)
    window.wait(lambda: window.shown.name == best)


def test_correcting_undoing_recovering_and_keeping(window, result, tmp_path):
    dock = loaded(window, result, "Domains")
    data, tab = dock.section.data, dock.correcting
    dock.tabs.setCurrentWidget(tab)
    window.click(dock, "lasso")
    draw(window, 1010, 1510)
    spots = dock.section.selection
    tab.target.setEditText("Necrosis")
    window.click(dock, "assign")
    assert list(data.obs["strata_final"] == "Necrosis") == list(spots)
    window.click(dock, "split")
    assert "1a" in set(data.obs["strata_final"])
    window.click(dock, "undo")
    window.click(dock, "undo")
    assert "strata_edit" not in data.obs
    window.click(dock, "redo")
    dock.select(np.arange(data.n_obs) < 9)
    window.click(dock, "exclude")
    final = data.obs["strata_final"].copy()
    assert final.isna().sum() == 9
    window.click(dock, "export_geojson", choosing=tmp_path / "out.geojson")
    window.click(dock, "import_geojson", choosing=tmp_path / "out.geojson")
    assert list(data.obs["out"].astype(str)) == list(final.astype(str))

    window.viewer.layers.clear()  # closed without saving
    window.drop(result)
    window.wait(tab.restore.isVisible)
    window.click(dock, "restore")
    pd.testing.assert_series_equal(dock.section.data.obs["strata_final"], final)

    keeper = window.dock("Section")
    window.click(keeper, "check")
    assert "Spots off the tissue: 0" in keeper.checks.findings.text()
    keeper.checks.choice.textActivated.emit("on_tissue")
    for name, file in [("save", "saved.h5ad"), ("figure", "figure.pdf"), ("report", "report.html")]:
        window.click(keeper, name, choosing=tmp_path / file)
        assert (tmp_path / file).stat().st_size > 10_000
    pd.testing.assert_series_equal(strata.read(tmp_path / "saved.h5ad").obs["strata_final"], final)
    window.click(keeper, "script")
    exec(QApplication.clipboard().text(), repeated := {})
    pd.testing.assert_series_equal(repeated["section"].obs["strata_final"], final)


def test_a_second_section_or_a_renamed_layer_during_a_job(opened, result):
    dock = opened.dock("Domains")
    first = dock.section
    opened.click(dock, "run", wait=False)
    opened.viewer.layers[0].name = "renamed"
    del opened.viewer.layers[1]
    opened.drop(result)
    opened.wait(dock.run_button.isEnabled)
    assert "strata_domain" in first.data.obs
    assert opened.shown.metadata["strata_section"] is not first
    dock.workspace.activate(first)
    assert opened.shown.name.startswith("Domains")
    assert opened.shown.metadata["strata_section"] is first
