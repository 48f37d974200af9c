import h5py
import numpy as np
import pandas as pd
import pytest
from helpers import DOCKS, SHARED, needs_real_data, write_spaceranger
from PIL import Image
from qtpy.QtWidgets import QAbstractButton, QAbstractSpinBox, QComboBox, QInputDialog, QLabel, QTableView
from scipy import sparse

import napari_strata as strata
from napari_strata.gui.reader import get_reader
from napari_strata.io.scene import scene_of


def test_the_reader_declines_what_is_not_a_section(tmp_path):
    (tmp_path / "photo.png").touch()
    assert get_reader(str(tmp_path)) is get_reader(str(tmp_path / "photo.png")) is None


def test_the_sample_opens_from_the_menu(window):
    window.viewer.open_sample("napari-strata", "simulated")
    summary = window.dock("Section").findChild(QLabel, "summary")
    window.wait(lambda: "600 genes" in summary.text())


def test_a_bad_path_is_a_message_and_a_saved_ranking_comes_back(opened, tmp_path):
    section_dock, rank_dock = opened.dock("Section"), opened.dock("Rank")
    opened.click(rank_dock, "run")
    ranking = rank_dock.table.frame
    (tmp_path / "empty").mkdir()
    opened.click(section_dock, "choose_folder", choosing=tmp_path / "empty")
    assert "Space Ranger" in section_dock.message.text()
    assert len(opened.viewer.layers) == 3

    opened.click(section_dock, "save", choosing=tmp_path / "saved.h5ad")
    opened.click(section_dock, "choose_file", choosing=tmp_path / "saved.h5ad")
    assert rank_dock.section.name == section_dock.section.name == "saved"
    opened.wait(lambda: len(rank_dock.table.icons) == len(ranking))
    assert rank_dock.table.frame.equals(ranking)


def test_view_writes_results_into_the_callers_anndata(qtbot, section):
    viewer = strata.view(section, block=False)
    dock = viewer.window.dock_widgets["Strata (napari-strata)"].turn_to("Rank")
    dock.run_button.click()
    qtbot.waitUntil(dock.run_button.isEnabled, timeout=120_000)
    viewer.close()
    assert section.uns["strata"]["ranking"]["table"].index[0] == "noise_0.15"


@pytest.mark.parametrize("name", DOCKS)
def test_docks_are_small_and_explain_their_controls(window, name):
    dock = window.dock(name)
    assert dock.minimumSizeHint().width() <= 480
    assert dock.minimumSizeHint().height() <= 680
    controls = [
        each for kind in (QAbstractButton, QAbstractSpinBox, QComboBox, QTableView) for each in dock.findChildren(kind)
    ]
    ours = [
        control
        for control in controls
        if not (control.inherits("QTableCornerButton") or control.parent().inherits("QTabBar"))
    ]
    assert len(ours) > 3
    assert [control.objectName() for control in ours if not control.toolTip()] == []


def test_a_scaled_down_picture_is_asked_about_placed_and_kept(window, section, tmp_path, monkeypatch):
    folder = tmp_path / "tables"
    folder.mkdir()
    pd.DataFrame(section.obsm["spatial"], section.obs_names, ["x", "y"]).to_csv(folder / "spots.csv")
    library = section.uns["spatial"]["simulated"]
    Image.fromarray(library["images"]["hires"][:, ::-1]).save(folder / "mirrored.png")
    monkeypatch.setattr(QInputDialog, "getDouble", lambda *_: (library["scalefactors"]["tissue_hires_scalef"], True))
    window.drop(folder)
    dock = window.dock("Section")
    window.wait(lambda: dock.section.is_loaded)
    for name in ("turn", "flip", "turn"):  # together, one mirroring
        window.click(dock, name)
    window.click(dock, "save", choosing=tmp_path / "saved.h5ad")

    saved = scene_of(strata.read(tmp_path / "saved.h5ad"))
    backdrop = saved.backdrop(1000)
    assert (backdrop.pixels[backdrop.pixel_under(saved.xy)][:, 1] < 235).mean() > 0.98
    window.drop(tmp_path / "saved.h5ad")
    np.testing.assert_allclose(
        window.viewer.layers["saved histology"].extent.world, window.viewer.layers[0].extent.world
    )


@needs_real_data
def test_merscope_with_its_picture_and_outlines(window):
    window.drop(SHARED / "data/vendor/merscope_sfe")
    dock = window.dock("Section")
    window.wait(lambda: dock.section.is_loaded and "genes" in dock.findChild(QLabel, "summary").text())
    window.click(dock, "outlines")
    np.testing.assert_allclose(window.viewer.layers[-1].extent.world, window.viewer.layers[0].extent.world, atol=15)


def test_saving_keeps_everything_that_the_file_brought(window, section, tmp_path):
    section.raw = section[:, :50].copy()
    section.layers["copy"], section.obsp["graph"] = section.X.copy(), sparse.identity(section.n_obs, format="csr")
    section.varm["loadings"], section.varp["pairs"] = np.ones((section.n_vars, 2)), np.eye(section.n_vars)
    section.uns["note"] = {"mine": 1}
    section.write_h5ad(tmp_path / "in.h5ad")
    window.drop(tmp_path / "in.h5ad")
    window.click(window.dock("Section"), "save", choosing=tmp_path / "out.h5ad")
    contents = []
    for name in ("in.h5ad", "out.h5ad"):
        with h5py.File(tmp_path / name) as file:
            file.visit((paths := set()).add)
        contents.append(paths)
    assert contents[1] - contents[0] == {"uns/strata", "uns/strata/format_version", "uns/strata/log"} | {
        "uns/strata/view",
        "uns/strata/view/state",
    }
    assert contents[0] <= contents[1]


def test_what_was_left_out_on_opening_is_shown(window, section, tmp_path):
    write_spaceranger(section, tmp_path / "outs")
    (tmp_path / "outs/spatial/scalefactors_json.json").unlink()
    dock = window.dock("Section")
    window.click(dock, "choose_folder", choosing=tmp_path / "outs")
    window.wait(lambda: "scalefactors_json.json is missing" in dock.findChild(QLabel, "summary").text())


def test_naparis_file_menu_saves_the_section_and_leaves_other_layers_to_napari(window, dock, tmp_path):
    for name in ("all.h5ad", "all.zarr"):
        assert window.viewer.layers.save(str(tmp_path / name))
        assert strata.read(tmp_path / name).obs["strata_domain"].equals(dock.section.data.obs["strata_domain"])
    (written,) = window.viewer.add_image(np.zeros((9, 9), np.uint8)).save(str(tmp_path / "plain"))
    assert written.endswith(".tif")
