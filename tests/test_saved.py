import anndata as ad
import h5py
import numpy as np
import pytest

import napari_strata as strata
from napari_strata.io.scene import scene_of


def under_spots(section):
    backdrop = scene_of(section).backdrop(3000)
    return backdrop.pixels[backdrop.pixel_under(section.obsm["spatial"])].astype(int)


@pytest.fixture
def turned(section):
    """A picture in which colour tells position, laid a quarter turn round and shifted."""
    library = section.uns["spatial"]["simulated"]
    library["images"]["hires"] = np.dstack([*np.indices((1000, 1000)) // 4, np.zeros((1000, 1000))]).astype(np.uint8)
    strata.place_image(section, [[0, -1, 4000], [1, 0, -50], [0, 0, 1]])
    return section


def test_scanpy_finds_a_moved_picture_where_strata_shows_it(turned, tmp_path):
    shown, path = under_spots(turned), tmp_path / "saved.h5ad"
    for _ in range(2):
        strata.write(turned, path)
        library = ad.read_h5ad(path).uns["spatial"]["simulated"]
        columns, rows = (turned.obsm["spatial"] * library["scalefactors"]["tissue_hires_scalef"]).astype(int).T
        assert np.abs(library["images"]["hires"][rows, columns] - shown).max() <= 1
        turned = strata.read(path)
        np.testing.assert_array_equal(under_spots(turned), shown)


def test_format_1_opens_whole_and_a_later_one_is_refused(turned, tmp_path):
    """Format 1 kept the unmoved picture under ``images``, beside its placement."""
    turned.uns["strata"] = {"format_version": 1}
    turned.write_h5ad(path := tmp_path / "old.h5ad")
    opened = strata.read(path)
    np.testing.assert_array_equal(under_spots(opened), under_spots(turned))
    assert opened.obs.equals(turned.obs)
    with h5py.File(path, "r+") as file:
        file["uns/strata/format_version"][()] = 3
    with pytest.raises(strata.StrataError, match="newer"):
        strata.read(path)
