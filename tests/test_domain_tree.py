"""One fit gives every number of domains, and knows how far to trust them."""

import numpy as np
import pandas as pd
import pytest
from helpers import banded, lattice
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import adjusted_rand_score, roc_auc_score

import napari_strata as strata
from napari_strata.core.labelling import colours_of
from napari_strata.report.summaries import describe_domains

XY = lattice(40)
BAND, ACROSS, UNIFORM = (XY[:, 1] // 10).astype(int), XY[:, 0] / 39, np.zeros(len(XY), int)


@pytest.fixture(scope="module")
def fitted(_simulated):
    strata.find_domains(section := _simulated.copy())
    return section


@pytest.fixture
def found(fitted):
    return fitted.copy()


def ari(section, n_domains=None):
    return adjusted_rand_score(section.obs["truth"], strata.find_domains(section, n_domains))


@settings(max_examples=15)
@given(st.lists(st.integers(2, 60), min_size=2, max_size=2, unique=True).map(sorted))
def test_cuts_are_nested_and_unsplit_domains_keep_their_numbers_and_colours(fitted, counts):
    section = fitted.copy()
    few = strata.set_domain_count(section, counts[0]).astype(str)
    colours = colours_of(section, "strata_domain")
    many = strata.set_domain_count(section, counts[1]).astype(str)
    assert [few.nunique(), many.nunique()] == counts
    assert (few.groupby(many).nunique() == 1).all()
    assert all(parts.value_counts()[name] > 0 for name, parts in many.groupby(few))
    assert colours.items() < colours_of(section, "strata_domain").items()
    assert len(set(colours_of(section, "strata_domain").values())) == counts[1]
    assert section.obs["strata_confidence"].between(0, 1).all()


def test_a_saved_tree_is_cut_as_a_new_fit_would_be_and_the_script_repeats_it(found, section, tmp_path):
    strata.write(found, tmp_path / "found.h5ad")
    again = strata.read(tmp_path / "found.h5ad")
    cut = strata.set_domain_count(again, 9)
    assert adjusted_rand_score(cut, strata.find_domains(section, 9)) == 1
    np.testing.assert_allclose(again.obs["strata_confidence"], section.obs["strata_confidence"], atol=1e-5)
    exec(strata.script(again), repeated := {})
    assert repeated["section"].obs["strata_domain"].equals(cut)
    part = again[again.obsm["spatial"][:, 0] > 1500].copy()
    assert list(strata.set_domain_count(part, 6)) == list(found.obs["strata_domain"][part.obs_names])


def test_names_and_corrections_outlast_a_slide_down_and_back(found):
    strata.merge_domains(found, ["2"], "Cortex")
    strata.assign(found, found.obs_names[:20], "6")
    strata.exclude(found, found.obs_names[20:30])
    before = found.obs["strata_final"].copy()
    for count in (2, 14):
        strata.set_domain_count(found, count)
        assert list(found.obs["strata_final"] == "Cortex") == list(before == "Cortex")
    strata.set_domain_count(found, 6)
    pd.testing.assert_series_equal(found.obs["strata_final"], before)


def test_one_domain_is_split_alone_as_the_tree_splits_it(found):
    five, six = (strata.set_domain_count(found, count).astype(str) for count in (5, 6))
    strata.set_domain_count(found, 5)
    strata.split_domain(found, six.groupby(five).nunique().idxmax())
    assert adjusted_rand_score(found.obs["strata_final"], six) == 1


@pytest.mark.parametrize(
    ("options", "cause"), [({"n_domains": 61}, "from 2 to 60"), ({"n_domains": 3, "key": "domain"}, "no tree")]
)
def test_a_cut_that_cannot_be_made_is_refused(found, options, cause):
    with pytest.raises(strata.StrataError, match=cause):
        strata.set_domain_count(found, **options)


def test_sixteen_domains_are_suggested_where_there_are_sixteen():
    section = banded(XY, BAND * 4 + (XY[:, 0] // 10).astype(int), 1000, n_genes=200, fold=3)
    assert ari(section) > 0.95
    assert section.obs["strata_domain"].nunique() == 16


@pytest.mark.parametrize("overdispersed", [False, True])
def test_uneven_depth_alone_makes_no_domains(overdispersed, tmp_path):
    section = banded(XY, UNIFORM, 300 * 10**ACROSS, n_genes=500, fold=1, overdispersed=overdispersed)
    assert strata.find_domains(section).nunique() == 1
    assert "No spatial structure" in describe_domains(section)
    assert section.obs["strata_confidence"].max() == 0
    strata.write_report(section, tmp_path / "report.html")


def test_uneven_depth_spoils_no_domains():
    assert ari(banded(XY, BAND, 300 * 10**ACROSS, n_genes=1000, fold=2), 4) > 0.9


def test_shallow_domains_are_real_and_the_verdict_and_confidence_fall_with_their_quality():
    deep, shallow = (banded(XY, BAND, depth, n_genes=1000, fold=2) for depth in (1500, 200))
    assert ari(deep, 4) > 0.95 > 0.9 > ari(shallow, 4) > 0.5
    assert shallow.uns["strata"]["domains"]["structured"]
    assert ["weak" in describe_domains(each) for each in (deep, shallow)] == [False, True]
    assert shallow.obs["strata_confidence"].mean() < 0.6 < 0.75 < deep.obs["strata_confidence"].mean()
    found, truth = shallow.obs["strata_domain"], shallow.obs["truth"]
    is_right = truth == pd.crosstab(found, truth).idxmax(axis=1)[found].to_numpy()
    assert roc_auc_score(is_right, shallow.obs["strata_confidence"]) > 0.75


def test_spots_with_a_third_of_another_tissue_are_doubted_even_far_from_a_border():
    section = banded(XY, BAND, 3000, n_genes=200, fold=3)
    counts, is_mixed = section.X.toarray(), (BAND == 0) & (np.linalg.norm(XY - XY[BAND == 0].mean(axis=0), axis=1) < 3)
    counts[is_mixed] = (2 * counts[is_mixed] + counts[BAND == 2][: is_mixed.sum()]) // 3
    section.X = counts
    strata.find_domains(section, 4)
    assert roc_auc_score(~is_mixed[BAND == 0], section.obs["strata_confidence"][BAND == 0]) > 0.8


def test_a_speck_takes_no_domain():
    section = banded(XY, BAND, 2000, n_genes=200, fold=2)
    counts = section.X.toarray()
    counts[[615, 616, 655], 100:130] *= 30
    section.X = counts
    assert ari(section, 4) > 0.95


def test_three_hundred_cells_get_their_domain_where_the_even_sample_misses_them(monkeypatch):
    monkeypatch.setattr("napari_strata.spatial.spot_graph.SAMPLED", 4000)
    xy = np.random.default_rng(0).uniform(0, 5000, (60_000, 2))
    is_follicle = np.hypot(*(xy - [1200, 3950]).T) < 200
    found = strata.find_domains(banded(xy, np.where(is_follicle, 4, xy[:, 1] // 1250).astype(int), 150, 60, 4), 5)
    own = (found == found[is_follicle].mode()[0]).to_numpy()
    assert (own & is_follicle).sum() / (own | is_follicle).sum() > 0.8


def test_each_domain_says_whether_it_has_markers_or_only_cuts_a_gradient():
    bands = banded(XY, BAND, 2000, n_genes=200, fold=2)
    bands.obs["halved"] = pd.Categorical(np.where((BAND == 0) & (ACROSS > 0.5), 4, BAND))
    assert set(strata.domain_table(bands, "truth")["verdict"]) == {"own markers"}
    assert list(strata.domain_table(bands, "halved")["own_markers"] > 0) == [False, True, True, True, False]
    means = np.outer(1 + XY[:, 1] / 13, np.arange(200) < 20) * 10 + 10 * (np.arange(200) >= 20)
    bands.X = np.random.default_rng(0).poisson(means).astype(np.float32)
    assert set(strata.domain_table(bands, "truth")["verdict"]) == {"cuts a gradient"}
