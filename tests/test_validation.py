import pytest
from scipy.stats import spearmanr

import napari_strata as strata


@pytest.mark.parametrize(
    ("k", "layers", "statistic", "filtering"),
    [
        (10, 1, "moran", "max"),
        (30, 4, "geary", "mean"),
        (30, 2, "moran", 1),
        (0, 0, "geary", 2),
        (10, 3, "moran", "min"),
    ],
)
def test_each_row_is_what_a_ranking_with_its_settings_gives(section, k, layers, statistic, filtering):
    section.obsm["broken"] = section.obsm["shuffled"] * float("nan")
    table = strata.validate_ranking(section, "domain", ks=[10, 30], layers=4)
    ranking = strata.rank_embeddings(
        section, method="mp-mim", k=k or 1, layers=layers, statistic=statistic, filtering=filtering, annotation="domain"
    ).dropna()
    row = table.set_index(["k", "layers", "statistic", "filtering"]).loc[k, layers, statistic, str(filtering)]
    assert tuple(row) == pytest.approx(tuple(spearmanr(ranking["score"], ranking["ari"])))


def test_the_chart_shows_the_table_even_after_saving(section, tmp_path):
    table = strata.validate_ranking(section, "domain", ks=[10, 30], layers=4)
    strata.write(section, tmp_path / "saved.h5ad")
    bars, curves, boxes = strata.plot_validation(
        strata.read(tmp_path / "saved.h5ad").uns["strata"]["validation"]["table"]
    ).axes
    assert len(bars.patches) == 7
    assert list(curves.lines[1].get_ydata()) == list(
        table.query("k == 30 and statistic == 'moran' and filtering == 'max'")["spearman"]
    )
    assert [tick.get_text() for tick in boxes.get_xticklabels()] == ["0", "1", "2", "max", "mean", "min"]


def test_too_few_embeddings_are_refused(section):
    with pytest.raises(strata.StrataError, match="too few"):
        strata.validate_ranking(section, "domain", ["noise_0.15"])
