from helpers import drawn_labels

import napari_strata as strata
from napari_strata.mapping.backbones import BACKBONES


def test_sampling_spagcn(opened):
    dock = opened.dock("Rank")
    dock.samplers.setCurrentText("SpaGCN")
    opened.click(dock, "sample")
    assert dock.table.frame.index.str.contains("spagcn").sum() == 36


def test_the_sweep_is_drawn_and_exported(opened, tmp_path):
    dock = opened.dock("Rank")
    opened.wait(lambda: dock.annotation.currentText() == "domain")
    opened.click(dock, "sweep")
    assert "k = 90 and 15 layers" in dock.validation.findings.text()
    opened.wait(lambda: not dock.validation.chart.picture.isNull())
    opened.click(dock, "save_validation", choosing=tmp_path / "sweep.svg")
    opened.wait((tmp_path / "sweep.svg").exists)


def test_segmenting_from_drawn_regions_and_from_another_section(window, section, tmp_path):
    section.write_h5ad(tmp_path / "annotated.h5ad")
    drawn, truth = drawn_labels(section), section.obs.pop("domain")
    for name in truth.cat.categories:
        strata.assign(section, drawn == name, name)
    strata.write(section, tmp_path / "drawn.h5ad")
    window.drop(tmp_path / "drawn.h5ad")
    dock = window.dock("Domains")
    window.wait(lambda: dock.learning.labels.currentText() == "Domains: corrections")
    for others, (name, choosing) in enumerate([("segment", None), ("segment_from", tmp_path / "annotated.h5ad")]):
        window.click(dock, name, choosing=choosing)
        assert dock.section.data.uns["strata"]["segmentation"]["other_sections"] == others
        assert (window.shown.features["value"].to_numpy(str) == truth.to_numpy(str)).mean() > 0.85
        assert list(dock.learning.table.frame["role"]) == ["top"] * 5 + ["median"]


def test_the_winning_backbone_maps_with_one_click(window):
    window.viewer.open_sample("napari-strata", "simulated")
    dock = window.dock("Map cells")
    assert dock.backbone.options == list(BACKBONES)
    window.click(dock, "compare_backbones")
    window.wait(lambda: not dock.backbones.chart.picture.isNull())
    window.click(dock, "use_winner")
    assert dock.views.live.mapping.settings["backbone"] == dock.backbones.table.frame.index[0]
