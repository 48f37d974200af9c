import anndata as ad
import esda
import numpy as np
import pandas as pd
import pytest
from libpysal import weights
from scipy import sparse
from sklearn.decomposition import PCA
from sklearn.metrics import adjusted_rand_score

import napari_strata as strata
from napari_strata.numerics.pca import principal_components
from napari_strata.preprocess.counts import expression_of
from napari_strata.spatial.spot_graph import SpotGraph


def ari(section, **options):
    found = strata.find_domains(section, options.pop("n_domains", 6), **options)
    return adjusted_rand_score(section.obs["domain"][found.notna()], found.dropna())


def log_normalised(counts, target=1e4):
    counts = counts.toarray()
    return np.log1p(counts / counts.sum(axis=1, keepdims=True) * target)


def test_counts_to_domains_with_nothing_told(section, tmp_path):
    counts, columns = section.X.copy(), section.obs.copy()
    assert ari(section, n_domains=None) > 0.9
    record = section.uns["strata"]["domains"]
    assert record["structured"]
    assert record["n_domains"] == 6
    assert all(key.startswith("strata_") for key in record["keys"])  # the section's own embeddings had no say
    assert section.obs["strata_confidence"].between(0, 1.0001).all()
    assert (counts != section.X).nnz == 0
    pd.testing.assert_frame_equal(section.obs[columns.columns], columns)
    strata.write(section, tmp_path / "result.h5ad")
    saved = strata.read(tmp_path / "result.h5ad").uns["strata"]["domains"]
    pd.testing.assert_frame_equal(saved["stability"], record["stability"])


@pytest.mark.parametrize("options", [{"clusterer": "kmeans"}, {"clusterer": "leiden"}, {"refine": True, "top": 1}])
def test_other_ways_to_cluster(section, options):
    assert ari(section, **options) > 0.8


def test_without_counts_the_embeddings_are_used(section):
    assert ari(section[:, :0].copy()) > 0.9


def test_order_and_threads_change_nothing_and_numbers_stay_put(section, monkeypatch):
    shuffled = section[np.random.default_rng(0).permutation(section.n_obs)].copy()
    other_seed = strata.find_domains(section.copy(), 6, seed=5)
    first = strata.find_domains(section, 6)
    assert (first == other_seed).mean() > 0.95
    assert (strata.find_domains(section, 7).astype(str) == first.astype(str)).mean() > 0.8
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    pd.testing.assert_series_equal(strata.find_domains(shuffled, 6)[first.index], first)


def test_shuffled_counts_have_no_structure(section):
    section.X = section.X[np.random.default_rng(0).permutation(section.n_obs)]
    strata.find_domains(section, 4)
    assert section.uns["strata"]["domains"]["structured"] is False


def test_empty_spots_and_genes_unplaced_spots_and_a_small_panel():
    """With about one marker for each cell type, a single section's ARI swings by a tenth with one spot more or less."""
    aris = []
    for seed in range(4):
        section = strata.simulate_section(n_spots=900, n_genes=200, depth=500, seed=seed)[:, :30].copy()
        counts = section.X.toarray()
        counts[::50], counts[:, 3] = 0, 0
        section.X = sparse.csc_matrix(counts.astype(np.int32))
        section.obsm["spatial"][7] = np.nan
        aris.append(ari(section))
        assert list(np.flatnonzero(section.obs["strata_domain"].isna())) == [7]
    assert np.mean(aris) > 0.5


@pytest.mark.parametrize("form", ["layer", "raw", "normalised", "logged"])
def test_raw_counts_are_found_or_recovered(section, form):
    counts, logged = section.X.copy(), log_normalised(section.X)
    section.X = {"normalised": np.expm1(logged), "logged": logged}.get(form, logged - logged.mean(axis=0))
    if form == "layer":
        section.layers["counts"] = counts
    elif form == "raw":
        section.raw = ad.AnnData(counts, obs=section.obs, var=section.var)
    assert (expression_of(section).values != counts).nnz == 0


def test_scaled_values_are_not_normalised_again(section):
    logged = log_normalised(section.X)
    section.X = (logged - logged.mean(axis=0)) / logged.std(axis=0)
    np.testing.assert_allclose(expression_of(section).normalised().toarray(), section.X, atol=1e-5)
    assert ari(section) > 0.85


def test_sparse_components_match_scikit_learn(section):
    theirs = PCA(4).fit_transform(section.X.toarray())
    np.testing.assert_allclose(abs(principal_components(sparse.csr_array(section.X), 4)), abs(theirs), atol=0.05)


@pytest.mark.parametrize("with_counts", [True, False])
def test_blur_and_decoys_do_not_win(section, with_counts):
    keys = strata.sample_embeddings(section)
    layout, rng = SpotGraph.of(section), np.random.default_rng(0)
    smooth = np.linalg.matrix_power(layout.average.toarray(), 60)
    field = layout.spread(smooth @ rng.normal(size=(section.n_obs, 3)))
    decoys = {
        "coordinates": section.obsm["spatial"],
        "field": field,
        "one smooth": np.column_stack([field[:, 0] / field[:, 0].std(), rng.normal(size=(section.n_obs, 2))]),
        "blurred": layout.spread(smooth @ section.obsm[keys[0]][layout.rows]),
    }
    section.obsm.update(decoys)
    section = section if with_counts else section[:, :0].copy()
    assert set(strata.rank_embeddings(section, [*keys, *decoys]).index[-4:]) == set(decoys)
    assert strata.rank_embeddings(section, [*keys, *decoys], method="mp-mim").index[0] in decoys


def test_spatial_genes_match_esda(section):
    counts = section.X.toarray()
    counts[:, 0] = 0
    section.X = sparse.csr_matrix(counts)
    table = strata.spatially_variable_genes(section)
    assert table["moran"].dropna().is_monotonic_decreasing
    assert table.index[-1] == "Gene1"
    layout = SpotGraph.of(section)
    values = pd.DataFrame(log_normalised(section.X, np.median(counts.sum(axis=1))), columns=section.var_names)
    theirs = weights.W.from_sparse(layout.connectivities.astype(float))
    for gene in table.index[[0, 80, 120]]:
        moran = esda.Moran(values[gene][layout.rows].astype(float), theirs, permutations=0, two_tailed=False)
        assert table.loc[gene, "moran"] == pytest.approx(moran.I, abs=1e-5)
        assert table.loc[gene, "p_value"] == pytest.approx(moran.p_rand, abs=1e-4)
    assert (table["p_adjusted"] >= table["p_value"])[:-1].all()


@pytest.mark.parametrize(("options", "cause"), [({"n_domains": 1}, "from 2 to 60"), ({"clusterer": "x"}, "leiden")])
def test_bad_requests_are_named(section, options, cause):
    with pytest.raises(strata.StrataError, match=cause):
        strata.find_domains(section, **options)
