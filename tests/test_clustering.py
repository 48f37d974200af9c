import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score
from sklearn.mixture import GaussianMixture

from napari_strata.domains.tree import grow_tree
from napari_strata.numerics.agreement import adjusted_rand
from napari_strata.numerics.kmeans import kmeans
from napari_strata.numerics.leiden import leiden
from napari_strata.numerics.mixture import mixture

NO_EDGES = np.empty((2, 0), np.uint32)


def blobs(sizes, seed=0):
    rng = np.random.default_rng(seed)
    truth = np.repeat(range(len(sizes)), sizes)
    return rng.normal(size=(len(truth), len(sizes))) + 6 * np.eye(len(sizes))[truth], truth


@given(st.lists(st.tuples(st.integers(0, 4), st.integers(0, 6)), min_size=1, max_size=60))
def test_adjusted_rand_matches_scikit_learn(pairs):
    first, second = np.array(pairs).T
    assert adjusted_rand(first, second) == pytest.approx(adjusted_rand_score(first, second))


@pytest.mark.parametrize("seed", range(3))
def test_kmeans_is_as_tight_as_scikit_learns(seed):
    points = np.random.default_rng(seed).gamma(2, size=(700, 5)) * 1e3 + 1e6
    labels = kmeans(points, 6)
    inertia = sum(points[labels == c].var(axis=0).sum() * (labels == c).sum() for c in range(6))
    assert inertia < 1.01 * KMeans(6, n_init=10, random_state=0).fit(points).inertia_


def test_the_mixture_is_a_fixed_point_of_scikit_learns_and_keeps_a_large_cluster_whole():
    points, truth = blobs([900, 40, 60])
    points = points @ [[1, 0.9, 0], [0, 0.5, 0], [0, 0, 4]]
    labels = mixture(points, NO_EDGES, 1, [3], seed=0)[3]
    means = [points[labels == c].mean(axis=0) for c in range(3)]
    theirs = GaussianMixture(3, covariance_type="tied", means_init=means, random_state=0).fit_predict(points)
    assert min(adjusted_rand(labels, truth), adjusted_rand(labels, theirs)) > 0.98


@pytest.mark.parametrize("k", [2, 4, 7])
def test_leiden_gives_the_wanted_number(k):
    points, truth = blobs([100] * 4)
    labels = leiden(points, [k], seed=0)[k]
    assert len(set(labels)) == k
    assert k != 4 or adjusted_rand(labels, truth) > 0.95


def test_the_tree_is_better_than_its_members():
    rng = np.random.default_rng(0)
    truth = np.repeat(range(4), 100)
    disputed = np.arange(400) % 10 == 0
    wrong = np.where(disputed, 0.5, 0.1)
    members = [rng.permutation(4)[np.where(rng.random(400) < wrong, rng.integers(0, 4, 400), truth)] for _ in range(40)]
    tree, leaves = grow_tree({4: members}, seed=0)
    labels = tree.cut(4)[leaves]
    assert adjusted_rand(labels, truth) > 0.98 > 0.85 > max(adjusted_rand(member, truth) for member in members)
