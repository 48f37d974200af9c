from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from scipy.special import softmax

from napari_strata import StrataError, message_passing

seeds = st.integers(0, 2**16)


def by_the_book(state, k, layers, weighting):
    """The recipe with dense matrices."""
    distances = cdist(state, state)
    nearest = np.argsort(distances, axis=1)[:, 1 : k + 1]
    apart = np.take_along_axis(distances, nearest, axis=1)
    kept = apart <= (apart.mean(axis=1) + apart.std(axis=1))[:, None] * (1 + 1e-12)
    joined = np.eye(len(state), dtype=bool)
    joined[np.nonzero(kept)[0], nearest[kept]] = True
    joined |= joined.T
    for _ in range(layers):
        state = softmax(np.where(joined, cdist(state, state) * (weighting == "distance"), -np.inf), axis=1) @ state
    return state


@given(seeds, st.integers(2, 300), st.integers(1, 20), st.integers(1, 100), st.sampled_from(["distance", "mean"]))
def test_matches_the_recipe(seed, n, dimensions, k, weighting):
    embedding = np.random.default_rng(seed).normal(3, 0.5, (n, dimensions))
    found = message_passing(embedding, k=k, layers=4, weighting=weighting)
    np.testing.assert_allclose(found, by_the_book(embedding, k, 4, weighting), atol=2e-5)


def test_repeated_rows_count_as_spots():
    rng = np.random.default_rng(0)
    embedding = rng.random((40, 3)).repeat(3, axis=0)  # with k = 11 no triple is split at the last place
    np.testing.assert_allclose(message_passing(embedding, k=11), by_the_book(embedding, 11, 15, "distance"), atol=1e-5)


@given(seeds, st.integers(1, 60), st.integers(2, 6))
def test_ties_do_not_depend_on_row_order(seed, k, levels):
    rng = np.random.default_rng(seed)
    embedding = rng.integers(0, levels, (200, 3)).astype(float)
    order = rng.permutation(200)
    np.testing.assert_array_equal(message_passing(embedding, k=k)[order], message_passing(embedding[order], k=k))


def test_threads_change_nothing_and_two_jobs_may_run_at_once(monkeypatch):
    embedding = np.random.default_rng(0).normal(size=(20_000, 3)).round(1)  # several chunks, and many ties
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    alone = message_passing(embedding, k=20, layers=3)
    monkeypatch.setenv("OMP_NUM_THREADS", "3")
    with ThreadPoolExecutor(2) as jobs:
        for together in jobs.map(lambda _: message_passing(embedding, k=20, layers=3), range(2)):
            np.testing.assert_array_equal(together, alone)


@pytest.mark.parametrize("scale", [1e-200, 1e4, 1e40, 1e300])
def test_extreme_scales_stay_inside_the_input(scale):
    embedding = np.random.default_rng(0).normal(size=(200, 3))
    passed = message_passing(embedding * scale) / scale
    assert (np.abs(passed) <= np.abs(embedding).max(axis=0) + 1e-5).all()
    assert passed.std() > 0


@pytest.mark.parametrize(
    ("embedding", "options", "cause"),
    [([1.0, 2.0], {}, "shape"), ([[np.nan], [1]], {}, "NaN"), ([[0], [1]], {"k": 0}, "k=0"),
     ([[0], [1]], {"weighting": "sum"}, "'mean'")],
)  # fmt: skip
def test_bad_input_is_named(embedding, options, cause):
    with pytest.raises(StrataError, match=cause):
        message_passing(embedding, **options)
