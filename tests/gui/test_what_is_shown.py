"""The canvas shows what was asked for, under a plain name."""

import subprocess
import sys

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QInputDialog

import napari_strata as strata

LEAVING_A_COMPARISON = """
import napari_strata as strata
from napari_strata.report.colouring import column_colouring
from qtpy.QtTest import QTest

section = strata.simulate_section(n_spots=900, n_genes=200)
del section.uns["spatial"]
viewer = strata.view(section, block=False)
_, dock = viewer.window.add_plugin_dock_widget("napari-strata", "View")
QTest.qWait(500)
for step in (
    lambda: dock.show_column("domain"),
    lambda: dock.compare([column_colouring(section, "domain")] * 2),
    lambda: dock.findChild(type(dock.run_button), "leave").click(),
    viewer.reset_view,
):
    step()
    QTest.qWait(500)
viewer.close()
"""


def test_leaving_a_comparison_without_histology_does_not_crash():
    subprocess.run([sys.executable, "-c", LEAVING_A_COMPARISON], check=True)  # a crash would take pytest with it


def test_a_saved_result_opens_on_its_corrected_domains_and_a_merge_is_said(window, section, tmp_path, monkeypatch):
    strata.find_domains(section, 6, keys=["noise_0.3"])
    strata.merge_domains(section, ["1"], "Cortex")
    strata.write(section, tmp_path / "result.h5ad")
    window.drop(tmp_path / "result.h5ad")
    dock = window.dock("Domains")
    window.wait(lambda: window.shown.name == "Domains, corrected")
    assert window.viewer.canvas.overlays.text.text == "result: Domains, corrected"
    assert not dock.section.is_unsaved
    dock.correcting.source.setCurrentText("2")
    monkeypatch.setattr(QInputDialog, "getText", lambda *_, text: ("Cortex", True))
    window.click(dock, "merge")
    assert dock.message.text().startswith("Merged 2 into Cortex.")


def test_one_enter_shows_a_gene_and_clears_the_last_error(opened):
    dock = opened.dock("View")
    opened.wait(lambda: dock.gene.has_options)
    dock.show_gene("nothing")
    assert "no gene" in dock.message.text()
    dock.gene.setFocus()
    opened.qtbot.keyClicks(dock.gene, "Gene1")
    opened.qtbot.keyClick(dock.gene.completer().popup(), Qt.Key.Key_Return)
    assert opened.shown.name == "Gene1"
    assert not dock.message.text()


def test_a_columns_name_is_no_markup_in_the_layer_list(opened):
    dock = opened.dock("View")
    opened.wait(lambda: dock.section.is_loaded)
    dock.section.data.obs["<b>x</b>"] = dock.section.data.obs["domain"]
    dock.show_column("<b>x</b>")
    assert "<" not in opened.shown.name
    assert "x" in opened.shown.name
