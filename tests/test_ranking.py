import numpy as np
import pandas as pd
import pytest
from scipy.stats import spearmanr

import napari_strata as strata
from napari_strata.spatial.autocorrelation import gearys_c, morans_i
from napari_strata.spatial.graph import spatial_graph


def mp_mim(section, keys=None, **options):
    return strata.rank_embeddings(section, keys, method="mp-mim", **options)


def test_less_noise_ranks_higher(section):
    table = mp_mim(section)
    assert list(table.index[:4]) == ["noise_0.15", "noise_0.3", "noise_0.5", "noise_0.8"]
    assert list(table["rank"]) == list(range(1, 9))
    assert table.loc["shuffled", "score"] < 0.1


@pytest.mark.parametrize("statistic", ["moran", "geary"])
@pytest.mark.parametrize(("filtering", "reduce"), [("max", max), ("mean", np.mean), ("min", min), (1, lambda v: v[1])])
def test_baselines_and_filters(section, statistic, filtering, reduce):
    graph, values = spatial_graph(section.obsm["spatial"], n_neighbors=4), section.obsm["noise_0.5"]
    expected = reduce(morans_i(graph, values) if statistic == "moran" else 1 - gearys_c(graph, values))
    table = mp_mim(section, ["noise_0.5"], layers=0, statistic=statistic, filtering=filtering, n_neighbors=4)
    assert table["score"].item() == pytest.approx(expected)


def test_a_block_of_all_zero_spots_earns_nothing(section):
    section.obsm["dead"] = (section.obsm["shuffled"] + 5) * (section.obs[["domain"]] != "Layer 1").to_numpy()
    assert mp_mim(section, ["dead"])["score"].item() < 0.1


def test_spot_order_and_threads_change_nothing(section, monkeypatch):
    for key in section.obsm.keys() - {"spatial"}:
        section.obsm[key] = section.obsm[key].round(1)
    expected = strata.rank_embeddings(section)
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    shuffled = section[np.random.default_rng(0).permutation(section.n_obs)].copy()
    pd.testing.assert_frame_equal(strata.rank_embeddings(shuffled), expected, rtol=1e-9)


def test_unusable_embeddings_come_last_with_their_reason(section):
    good = section.obsm["noise_0.3"]
    section.obsm["constant"], section.obsm["nan"], section.obsm["short"] = good * 0 + 1, good.copy(), good.copy()
    section.obsm["nan"][3, 1] = section.obsm["short"][:5] = np.nan
    table = strata.rank_embeddings(section, annotation="domain")
    assert list(table.index[-3:]) == ["constant", "nan", "short"]
    assert list(table["score"].isna()) == [False] * 8 + [True] * 3
    for reason, expected in zip(table["reason"].iloc[-3:], ["is constant", "holds NaN", "misses 5 of"], strict=True):
        assert reason.startswith(expected)


def test_annotations_add_figures_but_change_no_score(section):
    section.obs.loc[section.obs_names[::3], "domain"] = None
    table = strata.rank_embeddings(section, annotation="domain")
    agreement = section.uns["strata"]["ranking"]["agreement"]
    assert table.loc["noise_0.15", ["ari", "ari_passed"]].min() > 0.9 > 0.05 > table.loc["shuffled", "ari"]
    assert (agreement["spearman"], agreement["p_value"]) == pytest.approx(spearmanr(table["score"], table["ari"]))
    assert agreement["best_ari_in_top_5"] == table["ari"][:5].max()
    pd.testing.assert_series_equal(table["score"], strata.rank_embeddings(section)["score"])


def test_the_kept_embedding_uses_the_rankings_settings_and_survives_saving(section, tmp_path):
    table = mp_mim(section, k=7, layers=2)
    strata.write(section, tmp_path / "result.h5ad")
    reopened = strata.read(tmp_path / "result.h5ad")
    pd.testing.assert_frame_equal(reopened.uns["strata"]["ranking"]["table"], table)
    key = strata.keep_message_passed(reopened, "noise_0.5")
    np.testing.assert_array_equal(reopened.obsm[key], strata.message_passing(section.obsm["noise_0.5"], k=7, layers=2))


def test_cancelling_stops_the_work_and_records_nothing(section):
    seen = []
    monitor = strata.Monitor(on_partial=lambda scored: (seen.append(scored), monitor.cancel()))
    with monitor, pytest.raises(strata.Cancelled):
        strata.rank_embeddings(section)
    assert len(seen) == 1
    assert "strata" not in section.uns


@pytest.mark.parametrize(
    ("options", "cause"),
    [({"keys": ["absent"]}, "no embedding 'absent'"), ({"keys": []}, "no embeddings"), ({"method": "x"}, "mp-mim"),
     ({"annotation": "layer"}, "columns are: domain")],
)  # fmt: skip
def test_bad_requests_are_named(section, options, cause):
    with pytest.raises(strata.StrataError, match=cause):
        strata.rank_embeddings(section, **options)
