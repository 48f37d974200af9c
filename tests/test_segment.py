import numpy as np
import pytest
from helpers import drawn_labels
from scipy.spatial import KDTree

import napari_strata as strata
from napari_strata.embeddings.rgb import embedding_colours


@pytest.mark.parametrize("method", ["guided", "resept"])
def test_a_few_regions_label_the_rest_better_than_the_nearest_label(section, method):
    section.obs["drawn"] = drawn = drawn_labels(section)
    known, truth, xy = drawn.notna().to_numpy(), section.obs["domain"].to_numpy(), section.obsm["spatial"]
    found = strata.segment(section, "drawn", method=method).to_numpy()
    copied = truth[known][KDTree(xy[known]).query(xy)[1]]
    assert (found == truth)[known].all()
    assert (found == truth)[~known].mean() > max((copied == truth)[~known].mean(), 0.85)
    sure = section.obs["strata_segment_confidence"]
    assert sure[found != truth].mean() < sure[found == truth].mean() - 0.12


@pytest.mark.parametrize("method", ["guided", "resept"])
def test_the_best_are_compared_with_the_median_on_labels_that_they_did_not_see(section, method):
    keys = ["noise_0.15", "noise_4.0", "shuffled"]
    strata.segment(section, "domain", keys=keys, top=1, method=method)
    table = section.uns["strata"]["segmentation"]["table"]
    assert list(table["role"]) == ["top", "median"]
    assert table["ari"].iloc[0] > 0.85 > 0.6 > table["ari"].iloc[1]


def test_another_section_is_labelled_across_gene_order_and_batch(section, tmp_path):
    other = strata.simulate_section(n_spots=1200, n_genes=200, depth=300)[:, ::-1].copy()
    other.var_names = other.var_names.str.upper()
    other.X = other.X.multiply(np.random.default_rng(0).integers(1, 3, 200)).tocsr()
    truth = other.obs.pop("domain")
    assert (strata.segment(other, "domain", learn_from=section).astype(str) == truth).mean() > 0.85
    strata.write(other, tmp_path / "labelled.h5ad")
    assert "strata_segment" not in section.obs


def test_the_work_of_find_domains_is_used_again_only_while_it_holds(section, monkeypatch):
    section.obs["drawn"] = drawn_labels(section)
    alone = strata.segment(section.copy(), "drawn")
    strata.find_domains(section, 6)
    with monkeypatch.context() as patch:
        patch.delattr("napari_strata.domains.pool.Candidates")
        assert strata.segment(section, "drawn").equals(alone)
    strata.exclude(section, section.obs_names[:10])
    assert list(strata.segment(section, "drawn").isna()) == list(section.obs["strata_excluded"])


def test_one_dab_repairs_what_resembles_it_and_the_other_labels_are_kept(section):
    truth, xy = section.obs["domain"].astype(str), section.obsm["spatial"]
    section.obs["given"] = truth.replace("Tumour", "Layer 2").astype("category")
    dab = KDTree(xy).query(xy[truth == "Tumour"].mean(axis=0), 7)[1]
    section.obs["dab"] = truth.where(np.isin(np.arange(len(xy)), dab))
    found = strata.segment(section, "dab", keep="given").astype(str)
    assert (found[truth == "Tumour"] == "Tumour").mean() > 0.8
    assert (found[truth == "Layer 2"] == "Layer 2").mean() > 0.95
    assert (found == truth)[~truth.isin(["Tumour", "Layer 2"])].all()


def test_too_few_labels_are_refused(section):
    section.obs["one"] = section.obs["domain"].where(section.obs["domain"] == "Tumour")
    with pytest.raises(strata.StrataError, match="needs 2 to 60 labels"):
        strata.segment(section, "one")


def test_the_picture_is_continuous_and_in_register(section):
    section.obsm["places"] = xy = section.obsm["spatial"]
    picture = strata.embedding_picture(section, "places")
    np.testing.assert_allclose(picture.pixels[picture.pixel_under(xy)] / 255, embedding_colours(xy), atol=0.03)
    between = (xy + xy[KDTree(xy).query(xy, k=2)[1][:, 1]]) / 2
    assert (picture.pixels[picture.pixel_under(between)][:, 3] == 255).all()
    assert picture.pixels[0, 0, 3] == 0


def test_the_script_repeats_two_samplings_and_a_segmentation(section, tmp_path):
    strata.write(section, tmp_path / "in.h5ad")
    section, repeated = strata.read(tmp_path / "in.h5ad"), {}
    section.obs["drawn"] = drawn_labels(section)
    keys = [strata.sample_embeddings(section, samplers=name)[0] for name in ("borders", "diffusion")]
    found = strata.segment(section, "drawn", keys=keys, seed=3)
    exec(strata.script(section), repeated)
    assert repeated["section"].obs["strata_segment_confidence"].equals(section.obs[f"{found.name}_confidence"])
