import numpy as np
import pandas as pd
import pytest
from helpers import simulated_study
from pydeseq2.default_inference import DefaultInference
from scipy.stats import ttest_ind
from typer.testing import CliRunner

import napari_strata as strata
from napari_strata.cli.commands import app
from napari_strata.study import inference
from napari_strata.study.compare import comparison_of
from napari_strata.study.statistics import gene_tests

CONDITIONS = dict(zip("abcdef", ["control", "treated"] * 3, strict=True))
PLANTED = {("Tumour", f"Gene{number}") for number in range(1, 6)}


@pytest.fixture(scope="module")
def sections():
    return simulated_study(CONDITIONS.values())


@pytest.fixture
def study(sections):
    return strata.join(sections, table={"condition": CONDITIONS})


def compare(study, **options):
    return strata.compare_conditions(study, "condition", "treated", "control", key="domain", **options)


def test_planted_genes_are_found_in_their_domain_and_batch_effects_are_not(study, tmp_path):
    result = compare(study)
    hits = result.genes.query("p_adjusted < 0.001")
    assert set(zip(hits["domain"], hits["gene"], strict=True)) == PLANTED
    assert hits["log2_fold"].tolist() == pytest.approx([np.log2(0.1)] * 5, abs=0.6)
    assert "3 treated and 3 control" in result.summary

    strata.write(study, tmp_path / "study.h5ad")
    pd.testing.assert_frame_equal(comparison_of(strata.read(tmp_path / "study.h5ad")).genes, result.genes)
    strata.write_report(study, tmp_path / "report.html", key="domain")
    assert all(text in (tmp_path / "report.html").read_text("utf-8") for text in (result.summary, "<td>Gene3</td>"))
    strata.describe_sections(study, {"condition": {"a": "treated"}})
    assert comparison_of(study) is None


def test_shares_are_tested_between_sections(study):
    chance = np.where((study.obs["domain"] == "Tumour") & (study.obs["condition"] == "control"), 0.2, 0.9)
    study = study[np.random.default_rng(0).random(study.n_obs) < chance].copy()
    shares = pd.crosstab(study.obs["section"], study.obs["domain"], normalize="index")
    expected = ttest_ind(*(np.arcsin(shares.iloc[side::2] ** 0.5) for side in (1, 0))).pvalue
    composition = compare(study).composition
    np.testing.assert_allclose(composition["p_value"], expected)
    assert composition["log2_fold"].idxmax() == "Tumour"
    np.testing.assert_allclose(
        [bar.get_width() for bar in strata.plot_shares(study, "domain").axes[0].patches], shares.T.stack()
    )


def test_a_donors_sections_are_one_replicate_and_one_on_a_side_gives_no_p_values(study):
    strata.describe_sections(study, {"donor": dict(zip("abcdef", "121314", strict=True))})
    result = compare(study)
    assert (result.unit, result.n_first, result.n_second) == ("donor", 3, 1)
    assert result.genes[["p_value", "p_adjusted"]].isna().all(axis=None)
    assert result.composition["p_value"].isna().all()
    assert set(zip(*result.genes.head(5)[["domain", "gene"]].T.to_numpy(), strict=True)) == PLANTED
    assert compare(study, unit="section").n_second == 3

    strata.describe_sections(study, {"donor": dict(zip("abcdef", "112233", strict=True))})
    assert "paired" in compare(study).summary
    study.obs["barcode"] = study.obs_names
    with pytest.raises(strata.StrataError, match="no replicates"):
        compare(study, unit="barcode")


@pytest.mark.parametrize("is_paired", [False, True])
def test_fitting_all_genes_at_once_gives_pydeseq2s_own_results(is_paired, monkeypatch):
    rng = np.random.default_rng(0)
    means = rng.lognormal(5, 1, 80) * rng.uniform(0.5, 2, (16, 1))  # with fewer, its own optimiser can stall at zero
    means[:8, :10] *= 4
    counts, genes = rng.negative_binomial(8, 8 / (8 + means)), pd.Index(map(str, range(80)))
    replicates = pd.DataFrame({"unit": list("stuvwxyz") * 2, "is_first": np.arange(16) < 8})
    ours = gene_tests(counts, genes, replicates, is_paired)
    monkeypatch.setattr(inference, "AllGenesAtOnce", lambda: DefaultInference(n_cpus=1))
    theirs = gene_tests(counts, genes, replicates, is_paired)
    np.testing.assert_allclose(ours["log2_fold"], theirs["log2_fold"], atol=0.01)
    np.testing.assert_allclose(np.log(ours["p_value"]), np.log(theirs["p_value"]), rtol=0.03, atol=0.01)


def test_markers_between_whole_sections_point_to_the_comparison(study):
    is_treated = study.obs["condition"] == "treated"
    with pytest.warns(strata.StrataWarning, match="compare_conditions"):
        strata.differential_genes(study, is_treated, ~is_treated)


def sheet_of(sections, folder):
    for name, section in sections.items():
        strata.write(section, folder / f"{name}.h5ad")
    table = pd.DataFrame({"path": [f"{name}.h5ad" for name in sections], "condition": CONDITIONS.values()})
    table.to_csv(folder / "samples.csv", index=False)
    return folder / "samples.csv"


def test_the_command_goes_from_a_sample_sheet_to_the_planted_genes(sections, tmp_path):
    result = CliRunner().invoke(app, ["compare", str(sheet_of(sections, tmp_path)), "--out", str(tmp_path / "out")])
    assert result.exit_code == 0, result.output
    top = pd.read_csv(tmp_path / "out/genes.csv").head(5)
    assert set(top["gene"]) == {gene for _, gene in PLANTED}
    assert (top["log2_fold"] < -2).all()
    assert {"volcano.png", "shares.png", "domains.png", "study.h5ad"} < {each.name for each in tmp_path.glob("out/*")}
