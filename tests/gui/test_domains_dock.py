"""The steps that find, list and judge domains."""

import numpy as np
import pandas as pd
import pytest
from qtpy.QtCore import Qt
from qtpy.QtGui import QColor
from qtpy.QtWidgets import QColorDialog, QProgressBar
from sklearn.metrics import adjusted_rand_score

import napari_strata as strata
from napari_strata.gui.steps.genes import dock as genes
from napari_strata.gui.steps.judge import dock as judge
from napari_strata.gui.steps.parts import domain_list


def test_one_click_from_counts_to_domains(opened, section, tmp_path):
    rank, dock = opened.dock("Rank"), opened.dock("Domains")
    opened.click(dock, "run", wait=False)
    bar, seen = dock.findChild(QProgressBar), []
    bar.valueChanged.connect(seen.append)
    opened.settle()
    assert len(seen) > 2
    assert seen == sorted(seen)
    drawn = np.unique(opened.shown.face_color, axis=0, return_inverse=True)[1]
    assert adjusted_rand_score(drawn, section.obs["domain"]) > 0.9
    assert "6 domains (suggested)" in dock.verdict.text()
    assert "fidelity" in rank.table.frame
    opened.click(dock, "export_labels", choosing=tmp_path / "domains.csv")
    assert adjusted_rand_score(drawn, pd.read_csv(tmp_path / "domains.csv")["strata_domain"]) == 1


def test_the_list_fills_itself_and_hides_recolours_renames_and_merges_in_place(window, dock, monkeypatch):
    listed, data = window.turn_to(dock, "Domains").list, dock.section.data
    table, third = strata.domain_table(data), (data.obs["strata_domain"] == "3").to_numpy()
    assert [listed.item(row, domain_list.SIZE).text() for row in range(6)] == list(map(str, table["spots"]))
    assert [", ".join(listed.markers[name][:5]) for name in table.index] == list(table["markers"])
    assert sum(listed.areas.values()) == pytest.approx(data.n_obs * 0.01 * 3**0.5 / 2, rel=0.03)

    listed.item(2, domain_list.SHOWN).setCheckState(Qt.CheckState.Unchecked)
    assert list(window.shown.face_color[:, 3] == 0) == list(third)
    only, every = listed.menu_of("3").actions()[-2:]
    only.trigger()
    assert list(window.shown.face_color[:, 3] == 1) == list(third)
    every.trigger()
    monkeypatch.setattr(QColorDialog, "getColor", lambda *_: QColor("#00ff00"))
    window.click_cell(listed, 2, domain_list.COLOUR)
    window.rename(listed, "3", "<b>Pia")
    assert listed.names[2] == "<b>Pia"
    assert (window.shown.face_color[third] == [0, 1, 0, 1]).all()

    into = {action.text(): action for action in listed.menu_of("2").actions()[0].menu().actions()}
    into["5"].trigger()
    window.settle()
    assert dock.said.startswith("Merged 2 into 5.")
    window.rename(listed, "4", "<b>Pia")
    assert dock.said.startswith("Merged 4 into <b>Pia.")
    assert listed.names == ["1", "<b>Pia", "5", "6"]
    window.click_cell(listed, 0, domain_list.MARKERS)
    assert window.titles[0] in listed.markers["1"]


def test_the_dot_plot_and_the_gene_tables(window, dock):
    page, data = window.turn_to(dock, "Genes"), dock.section.data
    second = (data.obs["strata_domain"] == "2").to_numpy()
    expected = strata.differential_genes(data, second, ~second)
    assert expected.index[0] in page.dots.genes
    window.press(page.dots, page.dots.row_of(expected.index[0]).center())
    assert window.titles == [expected.index[0]]

    page.first.setCurrentText("2")
    window.click(dock, "run")
    pd.testing.assert_frame_equal(page.markers.frame, expected)
    region = np.arange(data.n_obs) < 50
    dock.select(region)
    window.click(dock, "selected")
    window.click(dock, "keep_region")
    window.choose(page.second, "Region 1 (region)")
    pd.testing.assert_frame_equal(page.markers.frame, strata.differential_genes(data, second, region))

    window.choose(page.views.choice, genes.SPATIAL)
    page.spatial.selectRow(2)
    assert window.titles == [gene := page.spatial.frame.index[2]]
    assert np.corrcoef(window.shown.face_color[:, 1], np.log1p(data.to_df()[gene]))[0, 1] > 0.8


def test_judging(window, dock):
    page, data = window.turn_to(dock, "Judge"), dock.section.data
    pd.testing.assert_frame_equal(page.quality.frame, strata.domain_table(data))
    zoom = window.viewer.scene.camera.zoom
    window.click(dock, "run")
    assert data.obs["strata_confidence"][dock.section.selection].mean() < data.obs["strata_confidence"].quantile(0.25)
    assert window.viewer.scene.camera.zoom > zoom
    window.click(dock, "local_moran")
    assert window.titles[0].startswith("Smoothness of")
    window.choose(page.views.choice, judge.COMPARISON)
    assert page.figures.text().startswith(
        f"ARI {adjusted_rand_score(data.obs['domain'], data.obs['strata_domain']):.2f}"
    )
    window.click_cell(page.confusion, 1, 1)
    assert dock.section.selection.sum() == page.confusion.frame.iloc[1, 1]
    window.click(dock, "side_by_side")
    assert window.titles == ["Domains", "domain"]
    window.choose(page.views.choice, judge.NEIGHBOURS)
    assert page.enrichment.frame.shape == (6, 6)


def test_a_second_section_or_a_renamed_layer_during_a_job(opened, result):
    dock = opened.dock("Domains")
    first = dock.section
    opened.click(dock, "run", wait=False)
    opened.viewer.layers[0].name = "renamed"
    del opened.viewer.layers[1]
    opened.drop(result)
    assert "strata_domain" in first.data.obs
    assert opened.shown.metadata["strata_section"] is not first
    dock.workspace.activate(first)
    opened.settle()
    assert opened.shown.name.startswith("Domains")
    assert opened.shown.metadata["strata_section"] is first
