import numpy as np
import pytest
import torch
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score, silhouette_score

import napari_strata as strata
from napari_strata.embeddings.samplers import resept, spagcn, spagcn_mp_mim
from napari_strata.nn.embedded_clustering import sharpening_weights, soft_assignments
from napari_strata.nn.training import Trainer
from napari_strata.spatial.autocorrelation import morans_i
from napari_strata.spatial.spot_graph import SpotGraph


@pytest.mark.parametrize(("sampler", "count"), [("spagcn", 36), ("spagcn_mp_mim", 36), ("resept", 56)])
def test_the_grid_is_whole_and_its_best_candidate_shows_the_domains(section, sampler, count):
    keys = strata.sample_embeddings(section, samplers=[sampler])
    assert len(set(keys)) == count
    assert len({section.obsm[key].tobytes() for key in keys}) >= 9  # resolutions may find the same clusters
    best = section.obsm[strata.rank_embeddings(section, keys).index[0]]
    assert best.shape[1] == (3 if sampler == "resept" else 15)
    assert adjusted_rand_score(section.obs["domain"], KMeans(6, n_init=5, random_state=0).fit_predict(best)) > 0.75


@pytest.mark.parametrize("share", spagcn.SHARES)
def test_the_neighbours_give_the_share_that_was_asked_for(share):
    ring = np.exp(2j * np.pi * np.arange(40) / 40)
    squares = sparse.csr_array(np.abs(ring[:, None] - ring) ** 2)
    np.testing.assert_allclose(spagcn.gaussian_weights(squares, share).diagonal(), 1 - share, atol=1e-5)


def test_the_histology_changes_spagcn_and_the_seed_does_the_rest(section):
    plain = section.copy()
    del plain.uns["spatial"]
    runs = [
        each.obsm[strata.sample_embeddings(each, samplers="spagcn")[-1]] for each in (section, section.copy(), plain)
    ]
    np.testing.assert_array_equal(runs[0], runs[1])
    assert not np.allclose(runs[0], runs[2], atol=0.01)


def test_assignments_are_student_t_and_training_sharpens_them():
    rng = np.random.default_rng(0)
    labels, centres = rng.integers(3, size=300), np.eye(3, 6) / 2
    points = centres[labels] + rng.normal(0, 0.2, (300, 6))
    kernel = 1 / (1 + cdist(points, centres, "sqeuclidean"))
    found = soft_assignments(torch.tensor(points[None]), torch.tensor(centres[None]), torch.ones(1, 3))[0]
    np.testing.assert_allclose(found, kernel / kernel.sum(axis=1, keepdims=True))
    weights, narrow = sharpening_weights([(points, centres), (points[:, :4], centres[:2, :4])], Trainer(0))
    assert narrow.shape == (4, 4)
    assert silhouette_score(points @ weights, labels) > silhouette_score(points, labels) + 0.05


def test_the_integration_keeps_the_message_passing_with_the_highest_morans_i(section, monkeypatch):
    monkeypatch.setattr(spagcn_mp_mim, "KS", (2, 9))
    layout = SpotGraph.of(section, n_neighbors=4)
    features = section.obsm["noise_0.5"][layout.rows]
    tried = [strata.message_passing(features, k=k, layers=n, weighting="mean") for k in (2, 9) for n in range(1, 16)]
    best = max(tried, key=lambda passed: morans_i(layout.connectivities, passed).max())
    np.testing.assert_allclose(spagcn_mp_mim.best_passed(layout, features), best, atol=1e-6)


def test_more_positional_encoding_makes_resept_follow_position(section, monkeypatch):
    monkeypatch.setattr(resept, "ZDIMS", (16,))
    section.X = section.X[np.random.default_rng(0).permutation(section.n_obs)]
    keys, layout = strata.sample_embeddings(section, samplers=["resept"]), SpotGraph.of(section)
    waves = resept.positional_encoding(
        torch.tensor((layout.xy - layout.xy.min(0)) / np.ptp(layout.xy, axis=0).max()), 16
    )
    design = np.column_stack([waves, np.ones(len(waves))])
    least, most = (np.linalg.lstsq(design, section.obsm[key][layout.rows])[1].sum() for key in (keys[0], keys[-1]))
    assert most < least / 2


def test_cancelling_leaves_no_candidates(section):
    before = set(section.obsm)
    with (
        strata.Monitor(lambda stage, *_: "RESEPT" in stage and monitor.cancel()) as monitor,
        pytest.raises(strata.Cancelled),
    ):
        strata.sample_embeddings(section, samplers=["resept"])
    assert set(section.obsm) == before
