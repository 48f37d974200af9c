"""The canvas and every dock follow one section and one labelling."""

import pytest
from qtpy.QtWidgets import QApplication, QMessageBox

import napari_strata as strata


@pytest.fixture
def other(tmp_path):
    strata.write(strata.simulate_section(n_spots=300, n_genes=200, seed=1), tmp_path / "other.h5ad")
    return tmp_path / "other.h5ad"


def on_show(window):
    return {layer.metadata["strata_section"] for layer in window.viewer.layers if layer.visible}


def test_the_canvas_and_every_dock_follow_the_chosen_section(opened, other):
    view, domains = opened.dock("View"), opened.dock("Domains")
    first = view.section
    opened.drop(other)
    second = view.section
    assert on_show(opened) == {second} == {domains.section} != {first}
    opened.choose(domains.bar.chooser, first.name)
    assert on_show(opened) == {first} == {view.section}
    opened.viewer.layers[-1].visible = True
    assert on_show(opened) == {second} == {view.section}


def test_a_second_section_leaves_the_first_its_mapping_and_reference(opened, other, cells, tmp_path):
    cells.write_h5ad(tmp_path / "cells.h5ad")
    dock = opened.dock("Map cells")
    opened.click(dock, "reference", choosing=tmp_path / "cells.h5ad")
    opened.click(dock, "run")
    first, mapping, overlap = dock.section, dock.views.live.mapping, dock.overlap.text()
    opened.drop(other)
    assert dock.overlap.text() != overlap
    dock.workspace.activate(first)
    assert dock.views.live.mapping is mapping
    assert dock.overlap.text() == overlap


def test_imported_labels_are_described_renamed_and_restored_without_any_domains(opened, tmp_path):
    dock, keeper = opened.dock("Domains"), opened.dock("Section")
    opened.choose(dock.labelling, "domain")
    opened.rename(dock.list, "Tumour", "Carcinoma")
    assert dock.list.markers["Carcinoma"]
    assert "Tumour" in set(dock.section.data.obs["domain"])
    opened.click(keeper, "script")
    exec(QApplication.clipboard().text(), repeated := {})
    assert "Carcinoma" in set(repeated["section"].obs["strata_final_domain"])

    opened.viewer.layers.clear()
    opened.drop(tmp_path / "section.h5ad")
    opened.wait(lambda: dock.section.is_loaded)
    opened.click(dock, "restore")
    assert opened.shown.name == "domain, corrected"


def test_closing_mentions_unsaved_work_until_it_is_saved(opened, monkeypatch, tmp_path):
    def cancel(_window, _title, text, *_):
        asked.append(text)
        return QMessageBox.StandardButton.Cancel

    asked, dock = [], opened.dock("Section")
    monkeypatch.setattr(QMessageBox, "warning", cancel)
    opened.wait(lambda: dock.section.is_loaded)
    dock.correct(lambda data, _: strata.assign(data, data.obs_names[:5], "Fold"))
    opened.settle()
    assert dock.bar.state.text() == "Unsaved"
    assert not dock.window().close()
    assert "unsaved work on section" in asked[0]
    opened.click(dock, "save", choosing=tmp_path / "saved.h5ad")
    assert dock.bar.state.text() != "Unsaved"
    assert not dock.workspace.unsaved
