import h5py
import numpy as np
import pandas as pd
import pytest
import torch
from helpers import write_matrix
from scipy import sparse, stats
from scipy.spatial import KDTree

import napari_strata as strata
from napari_strata.mapping import chain
from napari_strata.mapping.genes import shared_genes
from napari_strata.nn.likelihoods import INVERSE_DISPERSION, negative_binomial
from napari_strata.nn.networks import Correction, Encoder
from napari_strata.nn.training import Trainer
from napari_strata.preprocess.counts import expression_of
from napari_strata.preprocess.gene_names import find_genes
from napari_strata.report.catalogue import Catalogue

HOMES = {
    "Tumour cell": "Tumour",
    "Oligodendrocyte": "White matter",
    "Upper neuron": "Layer 2",
    "Deep neuron": "Layer 4",
}
PANEL = 150


@pytest.fixture(scope="module")
def mapping(_reference, _simulated):
    return strata.map_cells(_reference, _simulated[:, :PANEL].copy())


def domains_at(section, positions):
    nearest = KDTree(section.obsm["spatial"]).query(positions[["x", "y"]].fillna(0))[1]
    return pd.Series(section.obs["domain"].to_numpy()[nearest], positions.index).where(positions["x"].notna())


def test_cells_land_in_their_domains_and_spread_over_them(mapping, cells, section):
    assert mapping.reliable is True
    assert list(mapping.positions.index) == list(cells.obs_names)
    landed = domains_at(section, mapping.positions)
    for cell_type, home in HOMES.items():
        of_type = cells.obs["cell_type"] == cell_type
        assert (landed[of_type] == home).mean() > 0.8
        spots = KDTree(section.obsm["spatial"]).query(mapping.positions.loc[of_type, ["x", "y"]].dropna())[1]
        assert len(set(spots)) > 0.4 * min(len(spots), (section.obs["domain"] == home).sum())
        density = mapping.probability_map(cells.obs_names[of_type])
        assert density.sum() == pytest.approx(1)
        assert density.groupby(section.obs["domain"], observed=True).mean().idxmax() == home


def test_spots_get_types_and_the_genes_that_were_not_measured(mapping, section):
    labels, shares = mapping.transfer_labels("cell_type"), mapping.proportions("cell_type")
    np.testing.assert_allclose(shares.sum(axis=1), 1, atol=1e-4)
    for cell_type, home in HOMES.items():
        inside = section.obs["domain"] == home
        assert (labels["label"][inside] == cell_type).mean() > 0.8
        assert shares.loc[inside, cell_type].mean() == pytest.approx(0.7, abs=0.2)
    spatial = strata.spatially_variable_genes(section[:, PANEL:].copy()).index[:5]
    imputed = mapping.impute(spatial)
    assert imputed.columns.name == "imputed"
    assert (
        imputed.corrwith(pd.DataFrame(np.log1p(section[:, spatial].X.toarray()), imputed.index, spatial)).mean() > 0.5
    )
    assert mapping.cell_latent.shape[1] == mapping.spot_latent.shape[1]


def test_the_seed_fixes_the_result_and_the_inputs_stay_as_they_were(mapping, cells, section):
    panel = section[:, :PANEL].copy()
    torch.manual_seed(123)
    pd.testing.assert_frame_equal(strata.map_cells(cells, panel).positions, mapping.positions)
    assert (section.X[:, :PANEL] != panel.X).nnz == 0
    assert "strata" not in panel.uns


def test_saving_loading_new_cells_and_writing_back(mapping, cells, section, tmp_path):
    mapping.save(tmp_path / "mapping.h5")
    loaded = strata.Mapping.load(tmp_path / "mapping.h5")
    pd.testing.assert_frame_equal(loaded.positions, mapping.positions)
    pd.testing.assert_frame_equal(loaded.impute(["Gene190"]), mapping.impute(["Gene190"]))
    pd.testing.assert_frame_equal(loaded.transfer_labels("cell_type"), mapping.transfer_labels("cell_type"))
    assert loaded.summary == mapping.summary

    new = strata.simulate_reference(n_cells=100, n_genes=200)[:, ::-1]
    assert (domains_at(section, loaded.place(new))[new.obs["cell_type"] == "Tumour cell"] == "Tumour").mean() > 0.8
    with pytest.raises(strata.StrataError, match="lack"):
        loaded.place(new[:, :100])

    loaded.write_into(cells, section, labels="cell_type", genes=["Gene190"])
    strata.write(section, tmp_path / "section.h5ad")
    assert list(strata.read(tmp_path / "section.h5ad").obsm["strata_imputed"]) == ["Gene190"]
    np.testing.assert_array_equal(cells.obsm["strata_position"], mapping.positions[["x", "y"]])
    strata.find_domains(section, 6)
    strata.write_report(section, tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text("utf-8")
    assert all(
        text in page for text in ("as pies", "Cell types by domain", "Gene190, imputed", "Unexplained by", "found")
    )
    assert Catalogue(section).by_name("Gene190 (imputed)").title.startswith("Gene190 (imputed), r = 0.")
    loaded.write_into(section=section)
    assert not {"strata_label", "strata_proportions", "strata_imputed"} & {*section.obs, *section.obsm}
    with h5py.File(tmp_path / "mapping.h5", "r+") as file:
        file.attrs["strata_mapping_format"] = 99
    for name, cause in [("mapping.h5", "newer"), ("section.h5ad", "not a saved mapping")]:
        with pytest.raises(strata.StrataError, match=cause):
            strata.Mapping.load(tmp_path / name)


def test_what_has_no_counterpart_is_left_unassigned(cells, section):
    is_tumour_cell, is_tumour = cells.obs["cell_type"] == "Tumour cell", section.obs["domain"] == "Tumour"
    unplaced = strata.map_cells(cells, section[~is_tumour].copy()).positions["x"].isna()
    assert unplaced[is_tumour_cell].mean() > 0.5 > 0.05 > unplaced[~is_tumour_cell].mean()


def test_a_reference_of_another_tissue_is_called_poor(section):
    mapping = strata.map_cells(strata.simulate_reference(n_cells=500, n_genes=200, seed=1), section)
    assert mapping.reliable is False
    assert "poor" in mapping.summary


@pytest.mark.parametrize(("fault", "cause"), [("untrained", "learnt nothing"), ("noise", "like cells in the latent")])
def test_the_self_check_fails_without_training_or_with_noise_for_latents(cells, section, fault, cause, monkeypatch):
    monkeypatch.setattr(chain, "STEPS", dict.fromkeys(chain.STEPS, 0))
    if fault == "noise":
        monkeypatch.setattr(
            Encoder, "on", lambda _, rows: np.random.default_rng(len(rows)).random((len(rows), 32), "f4")
        )
    mapping = strata.map_cells(cells, section)
    assert not mapping.reliable
    assert cause in mapping.summary


def test_a_small_panel_with_batches_and_empty_rows(cells, section):
    panel = section[:, strata.spatially_variable_genes(section).index[:25]].copy()
    panel.var_names = panel.var_names.str.upper()
    panel.obsm["spatial"][0] = np.nan
    cells.obs["batch"] = np.arange(cells.n_obs) % 2
    counts = cells.X.toarray()
    counts[1::2, ::2] *= 3
    counts[0] = 0
    cells.X = counts
    mapping = strata.map_cells(cells, panel, batch_key="batch")
    assert mapping.positions.iloc[0].isna().tolist() == [True, True, False]
    assert mapping.transfer_labels("cell_type")["label"].isna().iloc[0]
    assert (domains_at(section, mapping.positions)[cells.obs["cell_type"] == "Tumour cell"] == "Tumour").mean() > 0.7
    pd.testing.assert_frame_equal(mapping.place(cells), mapping.positions)
    latent = mapping.cell_latent
    assert np.linalg.norm(latent[::2].mean(axis=0) - latent[1::2].mean(axis=0)) < 0.2 * np.linalg.norm(
        latent.std(axis=0)
    )


def test_genes_match_across_spellings_and_ids():
    ours = pd.DataFrame(index=["gad1", "HLA.DRA", "ENSG00000000003.14", "absent"])
    theirs = pd.DataFrame({"gene_ids": ["ENSG00000000003", "b", "c"]}, index=["TSPAN6", "HLA-DRA", "Gad1"])
    assert list(find_genes(ours, theirs)) == [2, 1, 0, -1]


def test_housekeeping_genes_are_left_out(cells):
    cells.var_names = ["mt-Co1", "RPL13A", "Rps6ka1", "Flat", *cells.var_names[4:]]
    counts = cells.X.toarray()
    counts[:, 3] = counts.sum(axis=1) // 5
    cells.X = sparse.csr_matrix(counts)
    expression = expression_of(cells)
    assert list(shared_genes(expression, expression, 20, None).housekeeping) == [0, 1, 3]
    shared = shared_genes(expression, expression, 500, ["gene9"]).in_cells
    assert 0 in shared
    assert 8 not in shared


def test_the_likelihood_matches_scipy():
    rng = np.random.default_rng(0)
    counts, logits = rng.poisson(3, (4, 9)).astype(float), rng.normal(size=(4, 9))
    means = np.exp(logits) / np.exp(logits).sum(axis=1, keepdims=True) * counts.sum(axis=1, keepdims=True)
    fitted, saturated = (
        stats.nbinom.logpmf(counts, INVERSE_DISPERSION, INVERSE_DISPERSION / (INVERSE_DISPERSION + mean))
        for mean in (means, counts)
    )
    assert negative_binomial(*map(torch.tensor, (counts, logits))).item() == pytest.approx(
        (saturated - fitted).sum() / 4
    )


def test_bad_input_is_named(cells, section):
    with pytest.raises(strata.StrataError, match=r"share 5 genes.*Gene1.*Gene196"):
        strata.map_cells(cells, section[:, -5:])
    with pytest.raises(strata.StrataError, match="device='nonsense'"):
        strata.map_cells(cells, section, device="nonsense")
    cells.X = stats.zscore(cells.X.toarray())
    with pytest.raises(strata.StrataError, match="reference has negative values"):
        strata.map_cells(cells, section)
    network = Correction(1, 1, np.random.default_rng(0))
    with pytest.raises(strata.StrataError, match="not finite"):
        Trainer(0, "cpu").fit("a stage", [network], lambda: network(torch.ones(1, 1)).sum() / 0, steps=3)


@pytest.mark.parametrize(("form", "path"), [("h5", "cells.h5"), ("mtx", "cells"), ("mtx", "cells/matrix.mtx")])
def test_references_in_10x_formats(cells, tmp_path, form, path):
    write_matrix(cells, tmp_path, form, name="cells")
    pd.testing.assert_frame_equal(strata.read_reference(tmp_path / path).to_df(), cells.to_df())
