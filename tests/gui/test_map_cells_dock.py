import numpy as np
from qtpy.QtWidgets import QApplication


def test_from_a_reference_to_each_view(opened, cells, tmp_path):
    cells.write_h5ad(tmp_path / "cells.h5ad")
    dock = opened.dock("Map cells")
    opened.click(dock, "run")
    assert "Choose a scRNA-seq reference" in dock.message.text()
    opened.click(dock, "reference", choosing=tmp_path / "cells.h5ad")
    assert "200 are in the section too" in dock.overlap.text()
    assert dock.labels.currentText() == "cell_type"

    opened.click(dock, "run")
    views = dock.views
    assert len(dock.losses.listDataItems()) >= 4
    assert "self-check passed" in views.verdict.text()
    np.testing.assert_array_equal(opened.shown.data, views.live.mapping.positions[["y", "x"]].dropna())
    opened.click(dock, "show_labels")
    assert opened.shown.name == "Cell types"
    types = views.types.table
    assert set(types.frame["verdict"]) == {"found"}
    opened.click_cell(types, 0, 0)
    opened.click_cell(types, 1, 3)
    assert opened.titles == [" + ".join(types.frame.index[:2])]
    opened.click(dock, "show_pies")
    assert opened.titles == ["Cell types as pies"]
    opened.click(dock, "show_unexplained")
    assert opened.titles == ["Unexplained by the reference"]
    views.types._fold.toggle.click()
    opened.wait(lambda: not views.types.chart.picture.isNull())
    opened.choose(views.type, "Tumour cell")
    assert opened.titles == ["Tumour cell density"]
    opened.choose(views.only, "Tumour cell")
    placed = views.live.mapping.positions["x"].notna().to_numpy()
    assert list(opened.shown.face_color[:, 3] == 1) == list(cells.obs["cell_type"][placed] == "Tumour cell")
    opened.click(dock, "export", choosing=tmp_path)
    assert (tmp_path / "mapping/spot_proportions.csv").exists()

    opened.type(views.gene, "gene108")
    assert [title[:25] for title in opened.titles] == ["gene108 (imputed), r = 0.", "gene108 (measured)"]


def test_the_sample_maps_with_no_setting_touched(window):
    window.viewer.open_sample("napari-strata", "simulated")
    dock = window.dock("Map cells")
    window.click(dock, "run")
    assert window.shown.name == "Placed cells"
    window.wait(lambda: dock.views.latent.plotItem.items)


def test_placed_cells_are_saved_with_the_section_and_the_script_repeats_them(opened, cells, tmp_path):
    cells.write_h5ad(tmp_path / "cells.h5ad")
    keeper, dock = opened.dock("Section"), opened.dock("Map cells")
    opened.click(dock, "reference", choosing=tmp_path / "cells.h5ad")
    opened.click(dock, "run")
    placed, colours = opened.shown.data, opened.shown.face_color
    opened.click(keeper, "script")
    exec(QApplication.clipboard().text(), repeated := {})
    np.testing.assert_array_equal(repeated["mapping"].positions[["y", "x"]].dropna(), placed)
    opened.click(keeper, "save", choosing=tmp_path / "saved.h5ad")

    opened.viewer.layers.clear()
    opened.drop(tmp_path / "saved.h5ad")
    opened.wait(dock.views.isVisible)
    opened.click(dock, "show_cells")
    np.testing.assert_array_equal(opened.shown.data, placed)
    np.testing.assert_array_equal(opened.shown.face_color, colours)
