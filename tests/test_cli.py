import subprocess
import sys

import pandas as pd
import pytest
from helpers import drawn_labels, write_embeddings, write_spaceranger
from PIL import Image
from typer.testing import CliRunner

import napari_strata as strata
from napari_strata.cli.commands import app

pytestmark = pytest.mark.usefixtures("brief_models")


def run(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)))


def test_rank_agrees_with_the_api(section, tmp_path):
    folder, embeddings = write_spaceranger(section, tmp_path / "outs"), write_embeddings(section, tmp_path / "e")
    section.obs[["domain"]].to_csv(tmp_path / "labels.csv")
    result = run(
        "rank", folder, "--embeddings", embeddings, "--annotations", tmp_path / "labels.csv", "--method", "mp-mim",
        "--out", tmp_path / "ranking.csv", "--save", tmp_path / "result.h5ad",
    )  # fmt: skip
    assert result.exit_code == 0, result.output
    assert "Spearman" in result.output
    written = pd.read_csv(tmp_path / "ranking.csv", index_col=0)
    pd.testing.assert_series_equal(
        written["score"], strata.rank_embeddings(section, method="mp-mim")["score"], atol=1e-4
    )
    assert "noise_0.15_passed" in strata.read(tmp_path / "result.h5ad").obsm


def test_errors_are_one_line_and_inputs_are_never_overwritten(section, tmp_path):
    strata.write(section, path := tmp_path / "section.h5ad")
    for arguments, cause in [([tmp_path / "absent"], "does not exist"), ([path, "--out", path], "also an input")]:
        result = run("rank", *arguments)
        assert result.exit_code == 1
        assert cause in result.stderr
        assert len(result.stderr.strip().splitlines()) == 1
    assert strata.read(path).n_obs == section.n_obs


def test_the_demo_works_without_a_display(tmp_path, monkeypatch):
    monkeypatch.setenv("QT_QPA_PLATFORM", "offscreen")
    assert run("demo", "--out", tmp_path).exit_code == 0
    assert pd.read_csv(tmp_path / "ranking.csv")["score"][0] > 0.5
    with Image.open(next(tmp_path.glob("*.png"))) as picture:
        assert len(picture.getcolors(10**6)) > 1000
    assert "no display" in run("view", tmp_path).stderr


def test_importing_is_light():
    heavy = {"torch", "scanpy", "qtpy", "napari", "anndata"}
    code = f"import sys, napari_strata.cli.commands; print(*{heavy} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "\n"


def test_domains_agrees_with_the_api(section, tmp_path):
    folder = write_spaceranger(section, tmp_path / "outs")
    result = run(
        "domains", folder, "--n-domains", 6, "--out", tmp_path / "result.h5ad", "--genes", tmp_path / "genes.csv"
    )
    assert "6 domains" in result.output
    assert list(strata.read(tmp_path / "result.h5ad").obs["strata_domain"]) == list(strata.find_domains(section, 6))
    assert len(pd.read_csv(tmp_path / "genes.csv")) == section.n_vars


def test_map_writes_everything_or_nothing(section, cells, tmp_path):
    strata.write(section, tmp_path / "section.h5ad")
    strata.write(cells, tmp_path / "cells.h5ad")
    command = [
        "map",
        tmp_path / "cells.h5ad",
        tmp_path / "section.h5ad",
        "--labels",
        "cell_type",
        "--out",
        tmp_path / "out",
    ]
    assert "no gene Absent" in run(*command, "--impute", "Absent").stderr
    assert len(list(tmp_path.iterdir())) == 2
    assert "self-check passed" in run(*command, "--impute", "Gene1").output
    saved = strata.Mapping.load(tmp_path / "out/mapping.h5")
    written = pd.read_csv(tmp_path / "out/cell_positions.csv", index_col=0).rename_axis(None)
    pd.testing.assert_frame_equal(written, saved.positions)
    assert list(pd.read_csv(tmp_path / "out/imputed_genes.csv")) == ["barcode", "Gene1 (imputed)"]


def test_the_papers_models_and_validations(section, cells, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    drawn_labels(section).rename("drawn").dropna().to_csv("drawn.csv")
    strata.write(section, "section.h5ad")
    cells.write_h5ad("cells.h5ad")
    for command in [
        "rank section.h5ad --sampler spagcn",
        "validate section.h5ad --annotation domain --k 10 --k 20 --layers 3",
        "segment section.h5ad --annotations drawn.csv --out labels.csv --pictures pictures",
        "backbones cells.h5ad --labels cell_type",
        "map cells.h5ad section.h5ad --backbone vasc",
    ]:
        assert (result := run(*command.split())).exit_code == 0, result.output
    assert len(pd.read_csv("ranking.csv")) == 36
    assert set(pd.read_csv("validation.csv")["k"]) == {0, 10, 20}
    assert (pd.read_csv("labels.csv", index_col=0)["strata_segment"] == section.obs["domain"]).mean() > 0.85
    assert pd.read_csv("backbones.csv")["backbone"].nunique() == 5
    assert strata.Mapping.load("mapping/mapping.h5").settings["backbone"] == "vasc"
    assert all(Image.open(name).width > 500 for name in ("validation.png", "backbones.png", "pictures/rank_1.png"))
