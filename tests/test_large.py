"""The approximations for large sections, with their thresholds lowered so that a small one takes them."""

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist
from sklearn.metrics import adjusted_rand_score

import napari_strata as strata
from napari_strata.nn.training import Trainer
from napari_strata.numerics.kmeans import kmeans
from napari_strata.numerics.nearest import nearest
from napari_strata.report.pyramid import SpotImage, SpotPyramid
from napari_strata.spatial.spot_graph import SpotGraph

THRESHOLDS = {
    "spatial.spot_graph.MOST_FITTED": 2000,
    "spatial.spot_graph.SAMPLED": 1500,
    "spatial.spot_graph.PATCH_SIDE": 5,
    "preprocess.expression.ROWS_PER_BLOCK": 700,
    "domains.markers.ROWS_PER_BLOCK": 700,
    "numerics.kmeans.MOST_FITTED": 2000,
    "numerics.nearest.MOST_EXACT": 2000,
    "numerics.nearest.SAMPLED_ALIKE": 1500,
    "mapping.imputation.MOST_FITTED": 1500,
    "mapping.imputation.MOST_PAIRS": 2_000_000,
    "mapping.placement.MOST_CHOICES": 20,
    "mapping.placement.MOST_PAIRS": 200_000,
    "numerics.passing.layers.MOST_EXACT": 2000,
    "numerics.passing.layers.LARGEST_BLOCK": 1500,
    "spatial.areas.MOST_EXACT": 2000,
    "report.drawing.MOST_SPOTS": 2000,
}


@pytest.fixture(scope="module")
def _large():
    return strata.simulate_section(n_spots=5000, n_genes=200, depth=300)


@pytest.fixture
def large(_large, monkeypatch):
    for name, value in THRESHOLDS.items():
        monkeypatch.setattr(f"napari_strata.{name}", value)
    return _large.copy()


def test_patches_keep_their_neighbours_and_every_domain(large):
    layout = SpotGraph.of(large)
    assert len(layout.sample) == pytest.approx(1500, abs=50)
    assert layout.sample.connectivities.nnz > 0.7 * 6 * len(layout.sample)
    shares = large.obs["domain"].iloc[layout.sample.rows].value_counts(normalize=True)
    assert (shares - large.obs["domain"].value_counts(normalize=True)).abs().max() < 0.04


def test_every_spot_gets_its_domain_whatever_the_row_order(large, tmp_path):
    large.obsm["spatial"][7] = np.nan
    shuffled = large[np.random.default_rng(0).permutation(large.n_obs)].copy()
    found = strata.find_domains(large, 6)
    assert found.isna().sum() == 1
    assert adjusted_rand_score(found.cat.codes, large.obs["domain"]) > 0.9
    right = strata.compare_labels(large, "strata_domain", "domain").disagreement == "agree"
    assert large.obs["strata_confidence"][~right].mean() < large.obs["strata_confidence"][right].mean() - 0.1
    pd.testing.assert_series_equal(strata.find_domains(shuffled, 6)[large.obs_names], found)

    strata.write_report(large, tmp_path / "report.html")
    strata.write_geojson(large, tmp_path / "back.geojson")
    assert (
        large.obs[strata.add_geojson(large, tmp_path / "back.geojson")].astype(object) == found
    ).sum() == found.count()


def test_ranking_on_patches_keeps_the_order_and_sees_a_flaw_anywhere(large):
    large.obsm["flawed"] = large.obsm["noise_0.15"].copy()
    large.obsm["flawed"][np.setdiff1d(np.arange(large.n_obs), SpotGraph.of(large).sample.rows)[0], 0] = np.nan
    keys = ["noise_0.3", "noise_0.8", "noise_2.0", "shuffled", "flawed"]
    for method in ("strata", "mp-mim"):
        table = strata.rank_embeddings(large, keys, method=method, annotation="domain")
        assert list(table.index) == keys
        assert "NaN" in table.loc["flawed", "reason"]


def test_networks_fitted_on_patches_serve_every_spot(large, monkeypatch):
    monkeypatch.setattr("napari_strata.embeddings.samplers.resept.ZDIMS", (10,))
    keys = strata.sample_embeddings(large, samplers=["resept", "spagcn"])
    for key in (keys[0], keys[-1]):
        assert adjusted_rand_score(kmeans(large.obsm[key], 6), large.obs["domain"]) > 0.6


def test_message_passing_in_blocks_stays_near_the_exact_result(large, monkeypatch):
    values = large.obsm["noise_0.3"].round(2)
    values[:100] = values[0]
    blocked = strata.message_passing(values)
    monkeypatch.undo()
    assert np.corrcoef(blocked.ravel(), strata.message_passing(values).ravel())[0, 1] > 0.9
    assert (blocked[:100] == blocked[0]).all()


def test_mapping_reaches_the_spots_that_it_was_not_fitted_on(large, cells):
    mapping, in_tumour = strata.map_cells(cells, large), (large.obs["domain"] == "Tumour").to_numpy()
    assert mapping.reliable
    assert mapping.proportions("cell_type")["Tumour cell"][in_tumour].mean() == pytest.approx(0.66, abs=0.15)
    tumour = cells.obs_names[cells.obs["cell_type"] == "Tumour cell"]
    spots = KDTree(large.obsm["spatial"]).query(mapping.positions.loc[tumour, ["x", "y"]].dropna())[1]
    assert in_tumour[spots].mean() > 0.8
    assert np.isin(spots, SpotGraph.of(large).sample.rows).mean() < 0.6
    assert mapping.probability_map(tumour)[in_tumour].sum() > 0.7
    gene = strata.spatially_variable_genes(large).index[0]
    assert np.corrcoef(mapping.impute(gene)[gene], np.log1p(large.to_df()[gene]))[0, 1] > 0.6


@given(st.integers(1, 90), st.integers(1, 90), st.integers(1, 25))
def test_nearest_agrees_with_sorting_every_cosine(n_queries, n_among, k):
    queries, among = np.split(np.random.default_rng(k).normal(size=(n_queries + n_among, 5)), [n_queries])
    cosines = 1 - cdist(queries, among, "cosine")
    similarity, positions = nearest(queries, among, k)
    np.testing.assert_allclose(similarity, -np.sort(-cosines)[:, :k], atol=1e-5)
    np.testing.assert_allclose(np.take_along_axis(cosines, positions, axis=1), similarity, atol=1e-5)


@given(st.integers(0, 3), st.integers(0, 200), st.integers(0, 200))
def test_a_window_of_the_pyramid_shows_the_nearest_spot_as_a_disc(level, top, left):
    xy = np.vstack([np.random.default_rng(level).uniform(0, 50, (150, 2)), [np.nan, np.nan]])
    pyramid = SpotPyramid(xy, 1.5)
    image = SpotImage(pyramid)
    image.colours[:-1, 0] = np.arange(1, 152)
    shown, size = image.levels[level][top : top + 90, left : left + 70][..., 0], pyramid.pixel_size * 2**level
    centres = (np.moveaxis(np.indices(shown.shape), 0, -1) + np.array([top, left]) + 0.5)[
        ..., ::-1
    ] * size + pyramid.corner
    distances, spots = KDTree(xy[:-1]).query(centres, k=2)
    clear = (distances[..., 0] < 0.75 - size) & (distances[..., 1] > distances[..., 0] + 2 * size)
    np.testing.assert_array_equal(shown[clear], spots[clear, 0] + 1)
    assert not shown[distances[..., 0] > 0.75 + size].any()


@pytest.mark.parametrize("job", ["map", "compare", "segment", "spagcn", "resept"])
def test_running_out_of_gpu_memory_is_a_clear_error(section, cells, job, monkeypatch):
    def full(*_):
        raise torch.OutOfMemoryError("CUDA out of memory")

    monkeypatch.setattr(Trainer, "tensor", full)
    run = {
        "map": lambda: strata.map_cells(cells, section).positions,
        "compare": lambda: strata.compare_backbones(cells, "cell_type"),
        "segment": lambda: strata.segment(section, "domain", method="resept"),
    }.get(job, lambda: strata.sample_embeddings(section, samplers=job))
    with pytest.raises(strata.StrataError, match=r"ran out of memory.*device='cpu'"):
        run()
