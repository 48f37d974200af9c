"""Files that released versions wrote open whole. ``released/make.py`` wrote them."""

from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd
import pytest

import napari_strata as strata
from napari_strata.io.scene import scene_of


@pytest.fixture(params=["format_1", "format_2"], autouse=True)
def _in_a_releases_folder(request, monkeypatch):
    monkeypatch.chdir(Path(__file__).parent / "released" / request.param)


def assert_holds(found, stored):
    """Everything that was stored is there, however deep."""
    if isinstance(stored, pd.DataFrame):
        pd.testing.assert_frame_equal(found, stored)
    elif hasattr(stored, "items"):
        for key, value in stored.items():
            assert_holds(found[key], value)
    else:
        np.testing.assert_array_equal(found, stored)


def test_a_section_keeps_its_names_edits_mapping_and_picture(tmp_path):
    stored = ad.read_h5ad("section.h5ad")
    library = stored.uns.pop("spatial")["simulated"]
    del stored.uns["strata"]["format_version"]
    strata.write(strata.read("section.h5ad"), tmp_path / "again.h5ad")
    for found in map(strata.read, ["section.h5ad", tmp_path / "again.h5ad"]):
        assert (found.X != stored.X).nnz == 0
        for slot in ("obs", "var", "obsm", "uns"):
            assert_holds(getattr(found, slot), getattr(stored, slot))
        assert {"Écorce", "Necrosis"} < set(found.obs["strata_final"])
        (histology,) = scene_of(found).histologies
        np.testing.assert_array_equal(histology.placement, [[1, 0, 30], [0, 1, 20], [0, 0, 1]])
        np.testing.assert_array_equal(histology.pixels, library.get("original", library)["images"]["hires"])


def test_a_mapping_gives_the_results_that_it_gave(tmp_path):
    mapping = strata.Mapping.load("mapping.h5")
    positions, spots = (pd.read_csv(file, index_col=0) for file in ("positions.csv", "spots.csv"))
    for found, then in [(mapping.positions, positions), (mapping.impute(["Gene1"]), spots[["Gene1"]])]:
        pd.testing.assert_frame_equal(found.astype(then.dtypes), then, check_names=False, rtol=1e-3, atol=1e-3)
    labels = mapping.transfer_labels("cell_type")["label"]  # these are worked out anew, by today's method
    assert list(labels.isna()) == list(spots["label"].isna())
    assert (labels == spots["label"]).mean() > 0.7
    assert mapping.summary.startswith(ad.read_h5ad("section.h5ad").uns["strata"]["mapping"]["summary"][:20])
    mapping.save(tmp_path / "again.h5")
    pd.testing.assert_frame_equal(strata.Mapping.load(tmp_path / "again.h5").positions, mapping.positions)


def test_cosmx_that_was_saved_upside_down_keeps_its_outlines_on_its_cells():
    section = strata.read("cosmx.h5ad")
    centres = strata.read_outlines(section).groupby("cell").mean().loc[section.obs_names]
    np.testing.assert_allclose(centres, section.obsm["spatial"])
    assert list(centres["y"]) == [100, 150, 400, 900]
