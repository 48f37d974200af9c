import anndata as ad
import numpy as np
import pytest
from helpers import SHARED, banded, lattice, needs_real_data
from scipy import sparse
from sklearn.metrics import adjusted_rand_score

import napari_strata as strata
from napari_strata.io.scene import scene_of
from napari_strata.spatial.sections import sections_of
from napari_strata.spatial.spot_graph import SpotGraph


@pytest.fixture
def pair(section):
    """Two sections at the same coordinates. The second lacks the tumour and has a strong technical effect."""
    rng = np.random.default_rng(0)
    second = section[section.obs["domain"] != "Tumour"].copy()
    second.X = sparse.csr_matrix(
        rng.poisson(second.X.toarray() * rng.lognormal(-0.3, 0.7, second.n_vars)), dtype=np.float32
    )
    both = ad.concat({"A": section, "B": second}, label="donor", index_unique="-")
    library = section.uns["spatial"]["simulated"]
    both.uns["spatial"] = {"A": library, "B": library | {"images": {"hires": library["images"]["hires"] // 2}}}
    return both


def test_no_edge_joins_sections_and_each_lies_on_its_own_picture(pair):
    layout, picture = SpotGraph.of(pair), scene_of(pair)
    donor = pair.obs["donor"].to_numpy()
    assert (donor[layout.rows][layout.edges[0]] == donor[layout.rows][layout.edges[1]]).all()
    assert layout.is_lattice
    backdrop = picture.backdrop(2000)
    red = backdrop.pixels[backdrop.pixel_under(picture.xy)][:, 0]
    assert red[donor == "B"].max() < 128 < np.median(red[donor == "A"])


def test_domains_are_shared_and_the_sections_difference_is_not_one(pair):
    found = strata.find_domains(pair, 6)
    assert adjusted_rand_score(found, pair.obs["domain"]) > 0.8
    assert adjusted_rand_score(found, pair.obs["donor"]) < 0.02


def test_cells_are_placed_in_a_named_section(pair, cells):
    positions = strata.map_cells(cells, pair).positions
    assert (positions["section"][cells.obs["cell_type"] == "Tumour cell"] == "A").mean() > 0.8


def test_a_gene_that_differs_only_between_sections_is_not_spatial(pair):
    pair.X = np.random.default_rng(0).poisson(5, pair.shape)
    pair.X[:, 0] *= np.where(pair.obs["donor"] == "A", 1, 5)
    genes = strata.spatially_variable_genes(pair)
    assert abs(genes.loc["Gene1", "moran"]) < 0.05
    assert 0.01 < (genes["p_value"] < 0.05).mean() < 0.1


def cells_of(seed, n=1500):
    """Simulated cells that keep their distance, in bands whose direction depends on the seed."""
    rng = np.random.default_rng(seed)
    xy = rng.permutation(lattice(60))[:n] + rng.uniform(-0.3, 0.3, (n, 2)) + seed / 3
    return banded(xy, (xy[:, seed % 2] // 21).astype(int), 200, 60, 4)


@pytest.mark.parametrize("column", ["mouse", "orig.ident", "batch"])
@pytest.mark.parametrize(
    "make", [cells_of, lambda seed: banded(lattice(20) + seed / 3, np.arange(400) // 200, 99, 30, 4)]
)
def test_samples_that_lie_on_each_other_are_told_apart_whatever_their_column_is_called(make, column):
    both = ad.concat({"x": make(0), "y": make(1)}, label=column, index_unique=":")
    assert list(sections_of(both)) == list(both.obs[column])


def test_cell_types_fields_of_view_and_batches_do_not_split_one_tissue():
    section = cells_of(0)
    x, y = section.obsm["spatial"].T
    section.obs["type"] = np.random.default_rng(0).choice(list("abcd"), section.n_obs)
    section.obs["fov"], section.obs["batch"] = (x // 15 * 9 + y // 15).astype(int), np.where(x < 30, "one", "two")
    assert sections_of(section) is None


def test_a_third_coordinate_tells_sections_apart_only_across_wide_gaps():
    both = ad.concat([cells_of(0), cells_of(1)], index_unique=":")
    both.obs_names = list(map(str, range(both.n_obs)))
    both.obsm["spatial"] = np.column_stack([both.obsm["spatial"], np.repeat([0, 100], 1500)])
    assert list(sections_of(both).codes) == [0] * 1500 + [1] * 1500
    one = cells_of(0)
    one.obsm["spatial"] = np.column_stack([one.obsm["spatial"], np.arange(1500) % 3])
    assert sections_of(one) is None


def test_spots_that_share_their_places_without_a_column_raise_a_question(section, tmp_path):
    both = ad.concat([section, section], index_unique=":")
    both.obs_names = list(map(str, range(both.n_obs)))
    both.write_h5ad(tmp_path / "both.h5ad")
    with pytest.raises(strata.Ambiguous, match="section_key="):
        strata.read(tmp_path / "both.h5ad")
    assert sections_of(strata.read(tmp_path / "both.h5ad", section_key="none")) is None


@needs_real_data
def test_the_optical_planes_of_an_embryo_are_one_tissue():
    assert sections_of(strata.read(SHARED / "data/sections/embryo_seqfish_2.h5ad")) is None


def test_cores_of_two_tumours_keep_their_own_domains():
    """Each core is a third stroma, and otherwise a tumour that the other lacks."""
    xy = lattice(24)
    whole = banded(np.vstack([xy, xy]), np.where(np.tile(xy[:, 0], 2) < 8, 0, np.repeat([1, 2], len(xy))), 500, 200, 4)
    effect = np.repeat(np.random.default_rng(0).uniform(0.4, 1, (2, 200)), len(xy), axis=0)
    whole.X = sparse.csr_matrix(np.random.default_rng(1).binomial(whole.X.toarray().astype(int), effect))
    whole.obs["sample"] = np.repeat(["a", "b"], len(xy))
    assert adjusted_rand_score(strata.find_domains(whole, 3), whole.obs["truth"]) > 0.95
    assert (strata.domain_shares(whole) > 0.05).sum().sort_values().tolist() == [1, 1, 2]
