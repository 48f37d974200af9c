import numpy as np
import pytest
from helpers import write_matrix, write_spaceranger
from PIL import Image

import napari_strata as strata
from napari_strata.io.scene import scene_of


@pytest.mark.parametrize("positions", ["tissue_positions.csv", "tissue_positions_list.csv"])
@pytest.mark.parametrize("header", [True, False])
@pytest.mark.parametrize("matrix", ["h5", "mtx", None])
def test_spaceranger_layouts_read_back(section, tmp_path, positions, header, matrix):
    found = strata.read(write_spaceranger(section, tmp_path, positions=positions, header=header, matrix=matrix))
    assert sorted(found.obs_names) == sorted(section.obs_names)
    found = found[section.obs_names]
    np.testing.assert_allclose(found.obsm["spatial"], section.obsm["spatial"])
    np.testing.assert_array_equal(found.obs["array_col"], section.obs["array_col"])
    if matrix:
        assert list(found.var_names) == list(section.var_names)
        assert (found.X != section.X).nnz == 0


def test_antibodies_are_not_genes(section, tmp_path):
    write_spaceranger(section, tmp_path, matrix=None)
    write_matrix(section, tmp_path, kinds=["Antibody Capture"] + ["Gene Expression"] * (section.n_vars - 1))
    assert list(strata.read(tmp_path).var_names) == list(section.var_names[1:])


def test_the_best_image_is_the_finest_that_shows_something(section, tmp_path):
    write_spaceranger(section, tmp_path)
    assert scene_of(strata.read(tmp_path)).histologies[0].pixels.shape == (800, 1000, 3)
    Image.new("RGB", (1000, 800)).save(tmp_path / "spatial/tissue_hires_image.png")
    assert scene_of(strata.read(tmp_path)).histologies[0].pixels.shape == (200, 250, 3)


@pytest.mark.parametrize("broken", ["filtered_feature_bc_matrix.h5", "spatial/tissue_positions.csv"])
def test_a_truncated_file_is_named(section, tmp_path, broken):
    file = write_spaceranger(section, tmp_path) / broken
    file.write_bytes(file.read_bytes()[:90])
    with pytest.raises(strata.StrataError, match=file.name):
        strata.read(tmp_path)


def test_what_is_not_a_section_is_refused(section, tmp_path):
    del section.obsm["spatial"]
    section.write_h5ad(tmp_path / "cells.h5ad")
    for path, cause in [("cells.h5ad", "has no obsm"), ("absent.h5ad", "does not exist"), ("", "Space Ranger")]:
        with pytest.raises(strata.StrataError, match=cause):
            strata.read(tmp_path / path)
