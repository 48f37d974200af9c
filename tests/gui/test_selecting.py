import numpy as np
import pandas as pd
import pytest
from qtpy.QtCore import QPoint, Qt
from qtpy.QtWidgets import QApplication

import napari_strata as strata


def square(xy, low, high):
    return ((xy > low) & (xy < high)).all(axis=1)


def differing(selection, xy, low, high):
    """Spots on the wrong side, other than within two pixels of the line."""
    return (selection & ~square(xy, low - 15, high + 15)).sum() + (~selection & square(xy, low + 15, high - 15)).sum()


def test_a_lasso_tells_size_area_composition_and_markers_and_dims_nothing(window, dock):
    data, xy, before = dock.section.data, dock.section.scene.xy, window.shown.face_color.copy()
    center = window.viewer.scene.camera.center
    window.click(dock, "lasso")
    window.lasso(1030, 2030)
    selection, card = dock.section.selection, dock.card
    assert not differing(selection, xy, 1030, 2030)
    assert window.viewer.scene.camera.center == center
    np.testing.assert_array_equal(window.shown.face_color, before)
    assert card.isVisible()
    count, area = card.summary.text().removesuffix(" mm²").split(" spots selected, ")
    assert int(count) == selection.sum()
    assert float(area) == pytest.approx(selection.sum() * 0.01 * 3**0.5 / 2, rel=0.03)
    assert card.composition.frame["spots"].to_dict() == data.obs["strata_domain"][selection].value_counts().to_dict()
    assert card.genes == list(strata.differential_genes(data, selection, ~selection).index[:10])
    card.markers.linkActivated.emit("1")
    assert window.titles == [card.genes[1]]

    window.lasso(1030, 1530, modifier=Qt.KeyboardModifier.ControlModifier)
    assert not differing(selection & ~dock.section.selection, xy, 1030, 1530)
    kept = dock.section.selection
    window.click(dock, "keep_region")
    assert list(data.obs["strata_final_strata_region"] == "Region 1") == list(kept)
    assert "strata_edit" not in data.obs
    window.type(dock.colours.box, "Regions")
    assert dock.section.display.panels[0].key.keys() == {"Region 1"}
    window.qtbot.keyClick(window.canvas, Qt.Key.Key_Escape)
    window.drag([[1000, 1000], [1300, 1300], [1500, 1500]])
    assert window.viewer.scene.camera.center != center


def test_the_brush_works_in_any_panel_and_a_threshold_selects_by_value(window, dock):
    xy = dock.section.scene.xy
    window.click(dock, "add_panel")
    window.type(dock.colours.box, "Gene1")
    window.click(dock, "brush")
    for row in (400, 600):
        window.drag([xy[row], xy[row] + 5], panel=1)
    assert dock.section.selection[[400, 600]].all()
    assert dock.section.selection.sum() < 40
    window.click(dock, "threshold")
    dock.card.cut.setValue(1.5)
    counts = dock.section.data.to_df()
    expected = np.log1p(counts["Gene1"] / counts.sum(axis=1) * counts.sum(axis=1).median()) > 1.5
    assert list(dock.section.selection) == list(expected)


def test_the_lasso_links_plot_and_tissue(window, result):
    dock = window.dock("View")
    window.drop(result)
    plot = dock.embedding.plot
    window.wait(lambda: plot.plotItem.items)
    before, area, middle, bottom = (
        plot.plotItem.items[0].image.copy(),
        plot.viewport(),
        plot.width() // 2,
        plot.height(),
    )
    window.qtbot.mousePress(area, Qt.MouseButton.LeftButton, pos=QPoint(1, 1))
    for corner in (QPoint(middle, 1), QPoint(middle, bottom - 1), QPoint(1, bottom - 1)):
        window.qtbot.mouseMove(area, corner)
    window.qtbot.mouseRelease(area, Qt.MouseButton.LeftButton)
    window.settle()
    assert 0 < dock.section.selection.mean() < 1
    assert dock.card.isVisible()
    window.wait(lambda: not np.array_equal(plot.plotItem.items[0].image, before))


def test_correcting_undoing_recovering_and_keeping(window, result, tmp_path):
    keeper, dock = window.dock("Section"), window.dock("Domains")
    window.drop(result)
    data = dock.section.data
    window.click(dock, "lasso")
    window.lasso(1010, 1510)
    spots = dock.section.selection
    dock.card.name.setText("Necrosis")
    window.click(dock, "assign")
    assert list(data.obs["strata_final"] == "Necrosis") == list(spots)
    dock.list.menu_of("1").actions()[1].trigger()
    window.settle()
    assert dock.list.names[:2] == ["1a", "1b"]
    window.click(dock, "undo")
    window.click(dock, "undo")
    assert "strata_edit" not in data.obs
    assert window.titles == ["Domains"]
    window.click(dock, "redo")
    dock.select(np.arange(data.n_obs) < 9)
    window.click(dock, "exclude")
    final = data.obs["strata_final"].copy()
    assert final.isna().sum() == 9
    window.click(dock, "export_geojson", choosing=tmp_path / "out.geojson")
    window.click(keeper, "import_geojson", choosing=tmp_path / "out.geojson")
    assert list(data.obs["out"].astype(str)) == list(final.astype(str))

    window.viewer.layers.clear()  # closed without saving
    window.drop(result)
    window.click(dock, "restore")
    pd.testing.assert_series_equal(dock.section.data.obs["strata_final"], final)
    for name, file in [("save", "saved.h5ad"), ("report", "report.html")]:
        window.click(keeper, name, choosing=tmp_path / file)
        assert (tmp_path / file).stat().st_size > 10_000
    pd.testing.assert_series_equal(strata.read(tmp_path / "saved.h5ad").obs["strata_final"], final)
    window.click(keeper, "script")
    exec(QApplication.clipboard().text(), repeated := {})
    pd.testing.assert_series_equal(repeated["section"].obs["strata_final"], final)
