"""The canvas shows what was asked for, under a plain name."""

import subprocess
import sys

import numpy as np
import pytest
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QAbstractButton, QComboBox, QLabel
from scipy.stats import zscore

import napari_strata as strata
from napari_strata.gui.canvas.camera import look_at

REMOVING_A_LAYER = """
import napari_strata as strata
from napari_strata.report.colouring import Subject
from qtpy.QtTest import QTest

section = strata.simulate_section(n_spots=900, n_genes=200)
del section.uns["spatial"]
viewer = strata.view(section, block=False)
dock = viewer.window.dock_widgets["Strata (napari-strata)"]
QTest.qWait(1000)
for step in (
    lambda: dock.colour_by(Subject("labels", "domain"), Subject("gene", "Gene1")),
    lambda: dock.colour_by(Subject("labels", "domain")),
    lambda: viewer.layers.remove("Gene1"),
    viewer.reset_view,
    lambda: dock.colour_by(Subject("labels", "domain"), Subject("gene", "Gene2")),
    lambda: [setattr(layer, "visible", False) for layer in viewer.layers],
    lambda: viewer.layers.remove("Gene2"),
    viewer.reset_view,
):
    step()
    QTest.qWait(600)
viewer.close()
"""


def log_counts(data, gene):
    counts = data.to_df()
    return np.log1p(counts[gene] / counts.sum(axis=1) * counts.sum(axis=1).median()).to_numpy()


def chips(dock):
    return [chip.text().removesuffix("  ×") for chip in dock.colours.chips if chip.isVisible()]


def test_leaving_panels_and_removing_a_layer_without_histology_does_not_crash():
    subprocess.run([sys.executable, "-c", REMOVING_A_LAYER], check=True)  # a crash would take pytest with it


def test_a_section_opens_on_its_counts_with_a_summary(opened, section):
    dock = opened.dock("Strata")
    assert opened.titles == ["Total counts"]
    assert np.corrcoef(opened.shown.face_color[:, 1], section.to_df().sum(axis=1))[0, 1] > 0.98
    assert dock.page is dock.pages["Section"]
    assert f"{section.n_obs:,} spots, 200 genes" in dock.findChild(QLabel, "summary").text()
    assert "Spots off the tissue: 0" in dock.page.checks.findings.text()


def test_a_result_opens_on_its_domains_and_then_on_its_saved_view(window, dock, tmp_path):
    assert window.titles == ["Domains"]
    assert not dock.section.is_unsaved
    window.type(dock.colours.box, "Gene1, Gene2")
    window.choose(dock.colours.way, "Blended")
    window.click(dock, "outlined")
    window.click(dock, "save", choosing=tmp_path / "saved.h5ad")
    window.viewer.layers.clear()
    window.drop(tmp_path / "saved.h5ad")
    assert window.titles == ["Gene1 + Gene2"]
    assert dock.appearance.ticks["outlined"].isChecked()

    later = strata.read(tmp_path / "saved.h5ad")
    del later.obs["strata_domain"]
    strata.find_domains(later, 3, keys=["noise_0.3"], key_added="strata_other")
    strata.write(later, tmp_path / "later.h5ad")
    window.drop(tmp_path / "later.h5ad")
    assert dock.section.active_labels.name == "strata_other"


def test_one_box_takes_anything_with_one_enter_and_the_chips_name_what_is_drawn(window, dock):
    box, data = dock.colours.box, dock.section.data
    for typed, title in [
        ("ensg7", "ensg7 (Gene8)"),
        ("genes detected", "Genes detected"),
        ("noise_0.3", "noise_0.3"),
        ("domain", "domain"),
    ]:
        window.type(box, typed)
        assert window.titles == chips(dock) == [window.shown.name] == [title]
    assert (window.shown.face_color[data.obs["domain"] == "Tumour"] == [1, 1, 0, 1]).all()
    assert dock.section.labelling.key == "domain"
    assert "spot: spot5" in str(window.shown.get_status(window.shown.data[5], world=True, dims_displayed=[0, 1]))
    window.type(box, "nothing")
    assert "no gene 'nothing'" in dock.said
    assert chips(dock) == ["domain"]
    assert not box.text()
    window.type(box, "gene1")
    assert chips(dock) == ["Gene1"]
    assert not dock.said


def test_panels_are_titled_and_show_the_same_place_in_their_own_colours(window, dock):
    window.click(dock, "add_panel")
    window.type(dock.colours.box, "Gene1 Gene2 noise_0.3")
    assert window.titles == ["Domains", "Gene1", "Gene2", "noise_0.3"]
    xy = dock.section.scene.xy
    look_at(window.viewer, xy[400] - 300, xy[400] + 300)
    near = np.flatnonzero(np.abs(xy - xy[400]).max(axis=1) < 250)
    for number, panel in enumerate(dock.section.display.panels):
        assert np.abs(window.colours_at(xy[near], number) - 255 * panel.colours[near, :3]).max() < 4
    length, caption = window.annotations.scale_reading()
    assert length / window.viewer.scene.camera.zoom == pytest.approx(float(caption.removesuffix(" µm")), rel=0.03)
    for _ in range(3):
        window.press(dock.colours.chips[0], dock.colours.chips[0].rect().center())
        window.settle()
    assert window.titles == ["noise_0.3"]
    assert not window.viewer.canvas.grid.enabled
    assert np.abs(window.colours_at(xy[near]) - 255 * panel.colours[near, :3]).max() < 4


def test_genes_as_a_blend_or_a_score(window, dock):
    genes, data = ["Gene1", "Gene30", "Gene60"], dock.section.data
    window.type(dock.colours.box, ", ".join([*genes, "Absent"]))
    assert "no such gene: Absent" in dock.said
    window.choose(dock.colours.way, "Blended")
    for channel, gene in enumerate(genes):
        assert np.corrcoef(window.shown.face_color[:, channel], log_counts(data, gene))[0, 1] > 0.99
    window.choose(dock.colours.way, "As one score")
    expected = np.mean([zscore(log_counts(data, gene), ddof=1) for gene in genes], axis=0)
    np.testing.assert_allclose(dock.section.display.panels[0].values, expected, atol=1e-4)
    window.type(dock.colours.box, " ".join(data.var_names[:20]))
    assert chips(dock) == ["20 genes"]
    assert window.titles[0].startswith("Score of")


def test_range_zeros_sliders_and_the_key_that_hides_the_spots(window, dock):
    window.type(dock.colours.box, "Gene1")
    values, look, xy = log_counts(dock.section.data, "Gene1"), dock.appearance, dock.section.scene.xy
    assert look.unit.text() == "log counts"
    look.high.setValue(0.5)
    window.click(dock, "hides_zeros")
    assert len(np.unique(window.shown.face_color[values > 0.5], axis=0)) == 1
    assert list(window.shown.face_color[:, 3] == 0) == list(values == 0)
    window.type(dock.colours.box, "Gene2")
    assert look.high.value() > 1

    window.type(dock.colours.box, "Domains")
    legend, size = 255 * dock.section.display.panels[0].colours[:, :3], window.shown.size[0]
    assert np.abs(window.colours_at(xy) - legend).max() < 4
    look.sliders["spot_size"].setValue(0.5)
    assert set(window.shown.size) == {size / 2}
    window.shown.current_size = size  # napari's own slider
    assert set(window.shown.size) == {size}
    look.sliders["spot_opacity"].setValue(0)
    faded = window.colours_at(xy).mean()
    look.sliders["histology_opacity"].setValue(1)
    assert window.colours_at(xy).mean() < faded - 10
    window.viewer.keymap[next(key for key in window.viewer.keymap if str(key) == "O")](window.viewer)
    assert "histology" in window.shown.name


def test_outlines_lie_over_a_gene_where_the_domains_meet_and_fill_closes_the_gaps(window, dock):
    window.type(dock.colours.box, "Gene1")
    window.click(dock, "outlined")
    (lines,) = (layer for layer in window.viewer.layers if layer.visible and hasattr(layer, "vector_style"))
    assert window.titles == ["Gene1"]
    assert len(np.unique(lines.edge_color, axis=0)) == 7  # with the white rim
    window.click(dock, "outlined")
    assert not lines.visible
    window.click(dock, "filled")
    between = dock.section.scene.xy[[400]] + [0, 52]
    colours = 255 * dock.section.display.panels[0].colours[:, :3]
    assert np.abs(colours - window.colours_at(between)).max(axis=1).min() < 3


def test_names_are_plain_and_never_markup(window, dock):
    def rename(data):
        data.obs["<b>x</b>"] = data.obs["domain"]
        strata.merge_domains(data, ["1"], "<i>Pia")

    dock.section.change(rename)
    window.settle()
    window.type(dock.colours.box, "<b>x</b>")
    assert "<" not in window.shown.name
    assert window.titles == ["<b>x</b>"]
    for step in dock.pages:
        window.turn_to(dock, step)
    texts = [each.text() for kind in (QLabel, QAbstractButton) for each in dock.findChildren(kind)]
    texts += [each.itemText(at) for each in dock.findChildren(QComboBox) for at in range(each.count())]
    assert [text for text in [*texts, *dock.colours.box.options] if "strata_" in text] == []
    assert all(each.textFormat() == Qt.TextFormat.PlainText for each in dock.findChildren(QLabel) if "<" in each.text())


def test_scattered_cells_are_called_cells(window, section, tmp_path):
    del section.uns["spatial"], section.obs["array_row"], section.obs["array_col"]
    section.obsm["spatial"] = np.random.default_rng(0).random((section.n_obs, 2)) * 500
    section.write_h5ad(tmp_path / "cells.h5ad")
    dock = window.dock("Strata")
    window.drop(tmp_path / "cells.h5ad")
    window.click(dock, "lasso")
    words = [dock.said, dock.bar.state.text(), dock.findChild(QLabel, "summary").text(), dock.tools.threshold.toolTip()]
    assert all("cells" in text and "spot" not in text for text in words)
