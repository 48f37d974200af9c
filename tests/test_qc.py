import json

import esda
import numpy as np
import pandas as pd
import pytest
from libpysal import weights
from scipy import sparse, stats
from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score

import napari_strata as strata
from napari_strata.preprocess.counts import expression_of
from napari_strata.spatial.spot_graph import SpotGraph

HOSTILE = "<img src=x onerror=alert(1)> $\\frac$ '\"\n"
pytestmark = pytest.mark.usefixtures("brief_models")


@pytest.fixture(scope="module")
def _found(_simulated):
    section = _simulated.copy()
    strata.find_domains(section, 6)
    return section


@pytest.fixture
def found(_found):
    return _found.copy()


def test_comparison_matches_scikit_learn(found):
    found.obs.loc[found.obs_names[:50], "domain"] = None
    result, known = strata.compare_labels(found, "strata_domain", "domain"), found.obs[50:]
    assert result.ari == pytest.approx(adjusted_rand_score(known["strata_domain"], known["domain"]))
    assert result.nmi == pytest.approx(normalized_mutual_info_score(known["strata_domain"], known["domain"]))
    assert np.trace(result.confusion) == (result.disagreement == "agree").sum() > 0.9 * len(known)
    assert result.disagreement[:50].isna().all()


def test_local_morans_i_matches_esda(section):
    layout, values = SpotGraph.of(section), section.obsm["noise_0.5"][:, 0].astype(float)
    theirs = esda.Moran_Local(
        values[layout.rows], weights.W.from_sparse(layout.connectivities.astype(float)), permutations=0
    )
    np.testing.assert_allclose(strata.local_morans_i(section, values)[layout.rows], theirs.Is, atol=1e-5)


def test_differential_genes_match_scipy(section):
    first, second = (section.obs["domain"] == name for name in ("Tumour", "Layer 1"))
    values = expression_of(section).normalised().toarray().astype(float)
    table = strata.differential_genes(section, first, second).loc[section.var_names]
    t, p = stats.ttest_ind(values[first], values[second], equal_var=False)
    np.testing.assert_allclose(table["t"], t, atol=1e-4)
    np.testing.assert_allclose(table["p_value"], p, atol=1e-4)


def test_the_domain_table_flags_only_what_follows_depth(section):
    labels = section.obs["domain"].astype(str)
    shallow = (
        (labels == "Layer 1") & (section.obsm["spatial"][:, 0] < section.obsm["spatial"][:, 0].mean())
    ).to_numpy()
    counts = section.X.toarray().astype(int)
    thinned = shallow | (labels == "Tumour").to_numpy()  # the tumour is shallow too, but truly different
    counts[thinned] = np.random.default_rng(0).binomial(counts[thinned], 0.2)
    section.X, section.obs["labels"] = sparse.csr_matrix(counts), labels.mask(shallow, "shallow")
    table = strata.domain_table(section, "labels")
    assert table.loc["shallow", "follows_depth"]
    assert not table.loc[["Tumour", "White matter"], "follows_depth"].any()
    assert table["spots"].to_dict() == section.obs["labels"].value_counts().to_dict()
    assert (
        table.loc["Tumour", "fragments"] == 1 < table.loc["Layer 3", "fragments"]
    )  # the tumour cuts that layer in two
    is_tumour = labels == "Tumour"
    assert table.loc["Tumour", "markers"].split(", ") == list(
        strata.differential_genes(section, is_tumour, ~is_tumour).index[:5]
    )


def test_checks_find_spots_off_the_tissue_and_tissue_without_spots(section):
    section.var_names = ["mt-Co1", *section.var_names[1:]]
    whole = strata.check_section(section, "domain")
    assert whole.spots["on_tissue"].mean() > 0.99
    assert (whole.tissue == 2).mean() < 0.01
    assert whole.border_auc > 0.7
    np.testing.assert_allclose(
        whole.spots["mitochondrial share"], section.to_df()["mt-Co1"] / section.to_df().sum(axis=1), rtol=1e-5
    )
    holed = section[section.obs["domain"] != "Tumour"].copy()
    holed.obsm["spatial"][0] = holed.obsm["spatial"].min(axis=0)
    checks = strata.check_section(holed)
    assert not checks.spots["on_tissue"].iloc[0]
    assert (checks.tissue == 2).mean() > 0.02


def test_edits_survive_running_again_and_excluded_spots_take_no_part(found):
    names, colour = found.obs_names, found.uns["strata_domain_colors"][0]
    first = found.obs["strata_domain"] == "1"
    strata.merge_domains(found, ["1"], "Pia")
    assert (
        dict(zip(found.obs["strata_final"].cat.categories, found.uns["strata_final_colors"], strict=True))["Pia"]
        == colour
    )
    strata.split_domain(found, "2")
    assert {"2a", "2b"} < set(found.obs["strata_final"])
    strata.exclude(found, names[:30])
    edits = found.obs["strata_edit"].copy()
    strata.find_domains(found, 4)
    pd.testing.assert_series_equal(found.obs["strata_edit"], edits)
    assert (found.obs["strata_final"][30:][first[30:]] == "Pia").all()
    assert found.obs[["strata_domain", "strata_final"]][:30].isna().all(axis=None)


def test_geojson_out_and_back(found, tmp_path):
    strata.assign(found, found.obs_names[100:103], HOSTILE)  # an island, so some domain gets a hole
    strata.exclude(found, found.obs_names[400:402])
    strata.place_image(found, [[0, 2, 50], [-2, 0, 9], [0, 0, 1]])
    strata.write_geojson(found, tmp_path / "regions.geojson")
    key = strata.add_geojson(found, tmp_path / "regions.geojson")
    assert list(found.obs[key].astype(str)) == list(found.obs["strata_final"].astype(str))
    strata.write_loupe(found, tmp_path / "loupe.csv")
    assert list(pd.read_csv(tmp_path / "loupe.csv")["Barcode"]) == list(found.obs["strata_final"].dropna().index)


def test_qupath_regions_with_holes_and_parts(section, tmp_path):
    def square(low, high):
        return [[low, low], [high, low], [high, high], [low, high], [low, low]]

    geometry = {"type": "MultiPolygon", "coordinates": [[square(1010, 2010), square(1310, 1710)], [square(2210, 2610)]]}
    feature = {"type": "Feature", "geometry": geometry, "properties": {"classification": {"name": "Stroma"}}}
    (tmp_path / "qupath.geojson").write_text(json.dumps([feature]))
    xy = section.obsm["spatial"]
    outer, hole, other = (
        ((xy > low) & (xy < high)).all(axis=1) for low, high in [(1010, 2010), (1310, 1710), (2210, 2610)]
    )
    assert list(section.obs[strata.add_geojson(section, tmp_path / "qupath.geojson")] == "Stroma") == list(
        outer & ~hole | other
    )


def test_the_script_repeats_the_domains_and_the_edits(section, tmp_path):
    strata.write(section, tmp_path / "in.h5ad")
    section = strata.read(tmp_path / "in.h5ad")
    strata.exclude(section, section.obs_names[:20])
    strata.find_domains(section, 7)
    strata.find_domains(section, 5, seed=3, refine=True)
    strata.assign(section, section.obs_names[50:60], HOSTILE)
    strata.exclude(section, section.obs_names[:5], excluded=False)
    exec(strata.script(section), repeated := {})
    pd.testing.assert_series_equal(repeated["section"].obs["strata_final"], section.obs["strata_final"])


def test_reports_and_figures_keep_names_as_text(found, tmp_path):
    strata.merge_domains(found, ["1"], HOSTILE.strip())
    strata.write_report(found, tmp_path / "report.html", title=HOSTILE)
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "<img src=x" not in page
    assert "&lt;img src=x" in page
    assert page.count('src="data:image/png') == page.count('src="') >= 4
    for kind in ("svg", "pdf"):
        strata.write_figure(found, "strata_final", tmp_path / f"figure.{kind}")
    assert "500 µm" in (tmp_path / "figure.svg").read_text("utf-8")


@pytest.mark.filterwarnings("ignore")
def test_scanpy_and_squidpy_plot_a_saved_result(found, tmp_path):
    import matplotlib

    matplotlib.use("agg")
    import scanpy
    import squidpy

    strata.assign(found, found.obs_names[:9], "by hand")
    strata.write(found, tmp_path / "result.h5ad")
    reopened = scanpy.read_h5ad(tmp_path / "result.h5ad")
    pd.testing.assert_frame_equal(reopened.obs, found.obs)
    assert reopened.uns["strata"]["format_version"] == 2
    axes = squidpy.pl.spatial_scatter(reopened, color="strata_final", return_ax=True)
    assert "by hand" in [text.get_text() for text in axes.get_legend().get_texts()]
    assert list(reopened.uns["strata_final_colors"]) == found.uns["strata_final_colors"]
    z = strata.neighbourhood_enrichment(found, "domain")
    assert z.loc["Layer 1", "Layer 1"] > 0 > z.loc["Layer 1", "White matter"]
