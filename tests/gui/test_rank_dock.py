import threading

import numpy as np
import pandas as pd
import pytest
from helpers import write_embeddings, write_spaceranger
from qtpy.QtCore import Qt

import napari_strata as strata
from napari_strata.core.progress import checkpoint
from napari_strata.embeddings.rgb import embedding_colours


def test_from_a_dropped_folder_to_the_overlay(window, section, tmp_path):
    window.drop(write_spaceranger(section, tmp_path / "slide"))
    histology = window.viewer.layers[0]
    dock = window.dock("Rank")
    window.click(dock, "add_folder", choosing=write_embeddings(section, tmp_path / "embeddings"))
    section.obs[["domain"]].to_csv(tmp_path / "labels.csv")
    window.click(dock, "add_annotations", choosing=tmp_path / "labels.csv")
    window.click(dock, "run", wait=False)
    assert not dock.run_button.isEnabled()
    window.settle()

    overlay, order = window.shown, dock.table.frame.index
    assert overlay.name == order[0] == "noise_0.15"
    np.testing.assert_allclose(overlay.face_color, embedding_colours(section.obsm[order[0]]), atol=1e-5)
    assert set(dock.table.icons) == set(order)
    assert "Spearman" in dock.verdict.text()

    def on_tissue(points):
        rows, columns = np.array([histology.world_to_data(point) for point in points]).round().astype(int).T
        return (histology.data[rows.clip(0, 799), columns.clip(0, 999), 1] < 235).mean()

    flipped = [overlay.data.max(axis=0)[0], 0] + overlay.data * [-1, 1]
    assert on_tissue(overlay.data) > 0.99 > 0.9 > max(on_tissue(overlay.data[:, ::-1]), on_tissue(flipped))
    drawn = window.viewer.screenshot(flash=False)
    window.qtbot.keyClick(dock.table, Qt.Key.Key_Down)
    assert overlay.name == order[1]
    assert (window.viewer.screenshot(flash=False) != drawn).mean() > 0.02


def test_passing_clustering_keeping_sorting_and_exporting(opened, section, tmp_path):
    dock = opened.dock("Rank")
    opened.click(dock, "run")
    passed = strata.message_passing(section.obsm["noise_0.15"])
    unsmoothed = opened.shown.face_color
    dock.inspecting.passed.setChecked(True)
    opened.wait(lambda: opened.shown.name == "noise_0.15, smoothed")
    assert np.corrcoef(opened.shown.face_color.ravel(), embedding_colours(passed, unsmoothed).ravel())[0, 1] > 0.999

    opened.click(dock, "cluster")
    assert "k-means" in opened.shown.name
    assert len(np.unique(opened.shown.face_color, axis=0)) == section.obs["domain"].nunique()
    opened.click(dock, "keep")
    np.testing.assert_array_equal(dock.section.data.obsm["noise_0.15_passed"], passed)

    dock.table.horizontalHeader().setSortIndicator(2, Qt.SortOrder.DescendingOrder)
    assert dock.table.model().index(0, 2).data() == "shuffled"
    assert dock.table.current_key == "noise_0.15"
    opened.click(dock, "export", choosing=tmp_path / "out.csv")
    opened.wait((tmp_path / "out.csv").exists)
    assert list(pd.read_csv(tmp_path / "out.csv")["embedding"]) == list(dock.table.frame.index)


def test_it_samples_when_there_is_nothing_to_rank_and_sets_the_best_beside_labels(window, section, tmp_path):
    window.drop(write_spaceranger(section, tmp_path / "outs"))
    dock = window.dock("Rank")
    window.click(dock, "run")
    names = [dock.table.model().index(row, 2).data() for row in range(len(dock.table.frame))]
    assert len(names) == 20
    assert window.titles == names[:1]
    window.click(dock, "compare_top")
    assert window.titles == names[:4]
    section.obs[["domain"]].to_csv(tmp_path / "labels.csv")
    window.click(dock, "add_annotations", choosing=tmp_path / "labels.csv")
    window.click(dock, "beside")
    window.click(dock, "compare_spread")
    assert window.titles == [names[0], names[10], names[-1], "domain"]


def test_an_error_becomes_a_message_and_the_dock_still_works(opened, monkeypatch):
    def fail(*_, **__):
        raise RuntimeError("out of memory")

    dock = opened.dock("Rank")
    with monkeypatch.context() as patch:
        patch.setattr("napari_strata.ranking.rank.SpotGraph.of", fail)
        opened.click(dock, "run")
    assert dock.message.text() == "RuntimeError: out of memory"
    opened.click(dock, "run")
    assert opened.shown.name == "noise_0.15"


@pytest.mark.parametrize("interruption", ["cancel", "delete the layers", "close the dock"])
def test_an_interrupted_job_stops_and_writes_nothing(opened, monkeypatch, interruption):
    started, stopped = threading.Event(), threading.Event()

    def endless(*_, **__):
        started.set()
        try:
            while not stopped.wait(0.01):
                checkpoint()
        finally:
            stopped.set()

    monkeypatch.setattr("napari_strata.ranking.rank.SpotGraph.of", endless)
    dock = opened.dock("Rank")
    section = dock.section
    opened.click(dock, "run", wait=False)
    opened.wait(started.is_set)
    if interruption == "cancel":
        opened.click(dock, "cancel")
    elif interruption == "delete the layers":
        opened.viewer.layers.clear()
    else:
        opened.viewer.window.remove_dock_widget(dock)
    opened.wait(stopped.is_set)
    assert dock.run_button.isEnabled()
    assert list(section.data.uns["strata"]) == ["log"]
    assert not section.is_unsaved
