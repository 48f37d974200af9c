"""A pathologist's checks, by mouse."""

import numpy as np
import pytest
from faults import with_artefacts
from qtpy.QtWidgets import QLabel

import napari_strata as strata
from napari_strata.gui.canvas.camera import in_view
from napari_strata.gui.steps.judge.dock import BORDERS, TILES

SHIFT = np.array([[1, 0, 300], [0, 1, 0], [0, 0, 1]])


def opened_with(window, section, folder):
    strata.write(section, folder / "section.h5ad")
    dock = window.dock("Strata")
    window.drop(folder / "section.h5ad")
    return dock


def placement(dock):
    return dock.section.scene.histologies[0].placement


def test_a_shifted_picture_is_noticed_and_repaired_in_one_click(window, section, tmp_path):
    strata.place_image(section, SHIFT)
    dock = opened_with(window, section, tmp_path)
    assert "off" in dock.findChild(QLabel, "placement").text()
    assert np.array_equal(placement(dock), SHIFT)
    window.click(dock, "repair_placement")
    assert np.array_equal(placement(dock), np.eye(3))
    assert "lies right" in dock.findChild(QLabel, "placement").text()


def test_three_pairs_of_landmarks_move_the_picture(window, section, tmp_path):
    strata.place_image(section, SHIFT)
    dock = opened_with(window, section, tmp_path)
    window.click(dock, "landmarks")
    for spot in section.obsm["spatial"][[100, 500, 760]]:
        window.drag([spot + SHIFT[:2, 2]] * 2)
        window.drag([spot] * 2)
    window.click(dock, "apply_landmarks")
    np.testing.assert_allclose(placement(dock), np.eye(3), atol=0.4 * dock.section.scene.spacing)
    np.testing.assert_allclose(placement(dock)[:2, :2], np.eye(2), atol=0.02)


def test_artefacts_are_shown_and_excluded_in_one_click(window, section, tmp_path):
    section, truth = with_artefacts(section, np.random.default_rng(0))
    dock = opened_with(window, section, tmp_path)
    window.click(dock, "find_artefacts")
    assert "rtefact" in window.titles[0]
    assert "strata_excluded" not in dock.section.draft().data.obs
    window.click(dock, "exclude_artefacts")
    excluded = dock.section.draft().data.obs["strata_excluded"]
    assert excluded[truth == "glass"].mean() > 0.8 > 0.01 > excluded[truth == "none"].mean()


def test_a_tile_leads_to_its_spot_and_a_key_relabels_it(window, dock):
    page = window.turn_to(dock, "Judge")
    window.choose(page.views.choice, TILES)
    tiles, spots = page.gallery.tiles["doubtful"], page.gallery.frame
    spot = spots[(spots["domain"] == "1") & (spots["kind"] == "doubtful")]["row"].iloc[1]
    window.press(tiles.viewport(), tiles.visualItemRect(tiles.item(1)).center())
    scene = dock.section.scene
    assert np.mean(in_view(window.viewer), axis=0) == pytest.approx(scene.xy[spot], abs=scene.spacing)
    window.qtbot.keyClicks(tiles, "3")
    window.settle()
    assert dock.section.draft().data.obs["strata_final"].iloc[spot] == "3"

    window.choose(page.views.choice, BORDERS)
    assert "seen in the histology" in set(page.borders.table.frame["verdict"])
    window.click(page, "show_borders")
    assert window.titles == [BORDERS]
    window.click(page, "follows_histology")
    assert dock.section.view.look.follows_histology
