import anndata as ad
import numpy as np
import pandas as pd
import pytest
from helpers import simulated_study, write_spaceranger

import napari_strata as strata
from napari_strata.io.scene import scene_of
from napari_strata.report.catalogue import Catalogue
from napari_strata.report.drawing import figure_of

CONDITIONS = {"a": "control", "b": "treated", "c": "control"}
pytestmark = pytest.mark.usefixtures("brief_models")


@pytest.fixture(scope="module")
def sections():
    return simulated_study(CONDITIONS.values(), n_spots=100, n_genes=60)


@pytest.fixture(scope="module")
def folder(sections, tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    for name, section in sections.items():
        write_spaceranger(section, folder / name / "outs")
    return folder


def test_each_section_keeps_its_counts_place_and_picture_through_saving(sections, folder, tmp_path):
    study = strata.join([folder / name / "outs" for name in sections], table={"condition": CONDITIONS})
    strata.write(study, tmp_path / "study.h5ad")
    again = strata.read(tmp_path / "study.h5ad")
    for name, section in sections.items():
        part = again[again.obs["section"] == name]
        assert (part.X != section.X).nnz == 0
        np.testing.assert_allclose(part.obsm["spatial"], section.obsm["spatial"])
        assert set(part.obs["condition"]) == {CONDITIONS[name]}
    assert again.obs_names.is_unique
    assert [each.library for each in scene_of(again).histologies] == list(sections)
    exec(strata.script(study), rebuilt := {})
    pd.testing.assert_frame_equal(rebuilt["section"].obs, study.obs)


def test_panels_are_titled_and_a_condition_has_a_row(sections):
    study = strata.join(sections, table={"condition": CONDITIONS})
    scene = scene_of(study)
    tops = {name: frame.bounds[0][1] for name, frame in scene.frames.items()}
    assert tops["a"] == tops["c"] < tops["b"]
    texts = figure_of(scene, [Catalogue(study).by_name("domain")]).axes[0].texts
    assert {"a · control", "b · treated", "c · control"} < {each.get_text() for each in texts}


def test_genes_are_matched_and_none_is_lost(sections):
    other = sections["b"][:, ::-1][:, 5:].copy()
    other.var_names = [*other.var_names[:-1].str.upper(), "Own"]
    with pytest.warns(strata.StrataWarning, match="share 54 of their 61 genes"):
        study = strata.join({"a": sections["a"], "b": other})
    in_b = (study.obs["section"] == "b").to_numpy()
    assert (study[in_b, "Gene7"].X != sections["b"][:, "Gene7"].X).nnz == 0
    assert (Catalogue(study).by_name("Own").values.notna() == in_b).all()
    assert set(strata.spatially_variable_genes(study).index).isdisjoint({"Own", "Gene1", "Gene60"})


@pytest.mark.parametrize(
    "text",
    [
        "sample,path,condition\na,a/outs,control\nb,b/outs,treated\nc,c/outs,control\n",
        "My study\n\nSample ID;Folder;Condition\na;a\\outs;control\n;;\nb; b/outs ;treated\nc;c;Control\n",
        "path\tcondition\r\na/outs\tcontrol\r\nb/outs\ttreated\r\nc/outs\tcontrol\r\n",
        '"","name","where","CONDITION"\n"1","a","a","control"\n"2","b","b","treated"\n"3","c","c","control"\n',
    ],
)
def test_a_sample_sheet_as_people_type_it(folder, text):
    (folder / "samples.csv").write_text(text, newline="")
    assert strata.section_table(strata.join(folder / "samples.csv"))["condition"].to_dict() == CONDITIONS


def test_what_cannot_be_a_study_is_refused_by_name(sections, folder):
    other = ad.AnnData(sections["b"].X, obsm={"spatial": sections["b"].obsm["spatial"]})
    for given, table, cause in [
        ([folder / "a", folder / "a"], None, "given twice"),
        ({"a": sections["a"], "b": other}, None, "share 0 genes"),
        (sections, {"condition": {"a": "x", "b": "y", "d": "z"}}, "no row for c, but has d"),
    ]:
        with pytest.raises(strata.StrataError, match=cause):
            strata.join(given, table=table)
