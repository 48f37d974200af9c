"""Shares of types in spots, types of single cells, and what a reference lacks."""

import sys
from subprocess import run

import numpy as np
import pandas as pd
import pytest
from anndata import AnnData
from helpers import SHARED, lattice, needs_real_data
from PIL import Image
from scipy import sparse
from scipy.optimize import nnls
from scipy.spatial import KDTree

import napari_strata as strata
from napari_strata.report.pyramid import SpotImage, SpotPyramid


def pooled(cells, chances, xy):
    """Spots of eight cells, on another platform, and the true shares. ``chances`` is spots × types."""
    rng, types = np.random.default_rng(0), pd.get_dummies(cells.obs["cell_type"], dtype=float)
    chances = chances @ (types / types.sum()).T.to_numpy()
    members = rng.multinomial(8, chances / chances.sum(axis=1, keepdims=True))
    counts = rng.poisson(members @ cells.X.toarray() * rng.lognormal(-2, 0.5, cells.n_vars))
    return AnnData(sparse.csr_matrix(counts), var=cells.var, obsm={"spatial": xy}), members @ types / 8


@pytest.mark.parametrize("jitter", [0, 0.4])
def test_shares_beat_least_squares_on_a_lattice_or_off_it(cells, jitter):
    rng = np.random.default_rng(1)
    section, truth = pooled(cells, rng.dirichlet([0.3] * 8, 400), lattice(20) + rng.uniform(-jitter, jitter, (400, 2)))
    profiles = cells.to_df().groupby(cells.obs["cell_type"], observed=True).mean().T
    plain = np.array([nnls(profiles, counts)[0] for counts in section.X.toarray()])
    errors = [
        np.abs(shares / shares.sum(axis=1, keepdims=True) - truth.to_numpy()).mean()
        for shares in (strata.map_cells(cells, section).proportions("cell_type").to_numpy(), plain)
    ]
    assert errors[0] < 0.85 * errors[1]


def test_a_type_with_more_rna_gets_less_than_its_share_of_the_counts(cells):
    chances, odds = np.random.default_rng(1).dirichlet([0.3] * 8, 400), []
    for _ in range(2):
        share = strata.map_cells(cells, pooled(cells, chances, lattice(20))[0]).proportions("cell_type")["Astrocyte"]
        odds.append(share.mean() / (1 - share.mean()))
        cells.X = sparse.diags(np.where(cells.obs["cell_type"] == "Astrocyte", 4.0, 1)) @ cells.X
    assert odds[1] / odds[0] < 2.5  # shares of the counts would give 4


def test_a_type_that_fills_the_tissue_is_not_taken_for_the_platform(cells):
    section, truth = pooled(cells, np.tile([1, 0, 0, 0, 16, 0, 2, 1], (400, 1)), lattice(20))
    mapping = strata.map_cells(cells, section)
    assert mapping.proportions("cell_type")["Oligodendrocyte"].mean() == pytest.approx(
        truth["Oligodendrocyte"].mean(), abs=0.2
    )
    verdicts = mapping.type_verdicts("cell_type")["verdict"]
    assert list(verdicts == "found") == list(truth.any())


def test_spots_of_a_missing_type_are_unassigned_and_its_markers_named(cells, section):
    is_tumour_cell, is_tumour = cells.obs["cell_type"] == "Tumour cell", section.obs["domain"] == "Tumour"
    mapping = strata.map_cells(cells[~is_tumour_cell].copy(), section)
    unlabelled = mapping.transfer_labels("cell_type")["label"].isna()
    assert unlabelled[is_tumour].mean() > 0.5 > 0.02 > unlabelled[~is_tumour].mean()
    assert mapping.unexplained[is_tumour].median() > 10 * mapping.unexplained[~is_tumour].mean()
    markers = strata.differential_genes(cells, is_tumour_cell, ~is_tumour_cell).index[:9]
    assert set(mapping.unexplained_genes.index[:4]) < set(markers)
    assert strata.map_cells(cells, section).transfer_labels("cell_type")["label"].notna().all()


def test_scattered_cells_get_their_types_with_probabilities(cells):
    section, rng = strata.simulate_reference(n_cells=1500, n_genes=200, depth=60)[800:].copy(), np.random.default_rng(0)
    section.obsm["spatial"] = rng.random((section.n_obs, 2))
    mapping = strata.map_cells(cells, section)
    labels = mapping.transfer_labels("cell_type")
    is_right = labels["label"] == section.obs["cell_type"]
    assert is_right.mean() > 0.85
    assert labels["confidence"][is_right].mean() > labels["confidence"][~is_right].mean() + 0.15
    assert "latents" in vars(mapping._fit)


def test_shares_need_no_networks_and_a_later_change_of_the_reference_alters_nothing(cells, section):
    mapping, expected = strata.map_cells(cells, section), strata.map_cells(cells, section).proportions("cell_type")
    cells.X.data[:] = 1
    pd.testing.assert_frame_equal(mapping.proportions("cell_type"), expected)
    code = (
        "import sys, napari_strata as s; cells, section = s.simulate_reference(), s.simulate_section(n_spots=99)"
        "; s.map_cells(cells, section).proportions('cell_type'); sys.exit('torch' in sys.modules)"
    )
    assert run([sys.executable, "-c", code], check=False).returncode == 0


@needs_real_data
def test_immune_cells_do_not_pile_onto_a_detached_fragment():
    cells = strata.read_reference(SHARED / "data/sections/pdac_sc.h5ad")
    section = strata.read(SHARED / "data/sections/pdac_st.h5ad")
    mapping = strata.map_cells(cells, section)
    piece = mapping._spots.graph.pieces(np.zeros(section.n_obs))
    is_immune = cells.obs["cell_type"].str.contains("Macro|T.cells|DC|Mono|Mast")
    at = KDTree(mapping._spots.xy).query(mapping.positions.loc[is_immune, ["x", "y"]].dropna())[1]
    assert (piece[at] != np.bincount(piece).argmax()).mean() < 0.35


def test_pies_have_the_shares_as_areas_on_the_canvas_and_in_a_figure(section, tmp_path):
    image = SpotImage(SpotPyramid(np.array([[0.0, 0], [3, 0]]), 1))
    image.recolour(np.ones((2, 4)), np.array([[0.25, 0.75], [0.25, 0.75]]), np.array([[1, 0, 0, 1], [0, 0, 1, 1.0]]))
    red, _, blue, _ = np.asarray(image.levels[0]).sum(axis=(0, 1))
    assert red / (red + blue) == pytest.approx(0.25, abs=0.02)

    section.obsm["strata_proportions"] = pd.DataFrame({"a": 0.25, "b": 0.75}, section.obs_names)
    strata.write_figure(section, "strata_proportions", tmp_path / "pies.png")
    counts = {colour[:3]: n for n, colour in Image.open(tmp_path / "pies.png").getcolors(10**7)}
    assert counts[0, 114, 178] / counts[230, 159, 0] == pytest.approx(1 / 3, abs=0.08)
    strata.write_figure(section, ["a", "b"], tmp_path / "blend.png", genes_as="blend")
    strata.write_figure(section, "strata_types_by_domain", tmp_path / "heat.png", outlines="domain")
    np.testing.assert_allclose(strata.types_by_domain(section, "domain"), [[0.25, 0.75]] * 6, rtol=1e-5)
