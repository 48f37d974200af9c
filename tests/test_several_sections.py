import anndata as ad
import numpy as np
import pytest
from scipy import sparse
from sklearn.metrics import adjusted_rand_score

import napari_strata as strata
from napari_strata.io.scene import scene_of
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
