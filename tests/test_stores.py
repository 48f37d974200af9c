"""Sections written as SpatialData, as that library and we read them."""

import anndata.tests.helpers as same
import numpy as np
import pandas as pd
import pytest
import shapely
import spatialdata
from helpers import simulated_study
from instruments import random_section, xenium
from PIL import Image

import napari_strata as strata
from napari_strata.io.scene import scene_of

pytestmark = [pytest.mark.filterwarnings("ignore"), pytest.mark.usefixtures("brief_models")]


def test_a_store_has_the_spots_domains_and_picture_and_reads_back_whole(section, tmp_path):
    section.obs["Cell type (mine)"], section.obs["DOMAIN"] = section.obs["domain"], np.arange(section.n_obs)
    section.obsm["spatial"][3] = np.nan
    strata.place_image(section, placement := [[0, 1, 40], [1, 0, 0], [0, 0, 1]])
    strata.find_domains(section, 6)
    before = section.copy()
    for name in ("result.zarr", "result.zarr", "result.h5ad"):
        strata.write(section, tmp_path / name)
    same.assert_equal(section.obs, before.obs)
    assert set(section.uns) == set(before.uns)

    store = spatialdata.read_zarr(tmp_path / "result.zarr")
    spots, table = store["spots"], store["table"]
    np.testing.assert_array_equal(shapely.get_coordinates(spots.geometry), np.delete(section.obsm["spatial"], 3, 0))
    under = spots.sjoin(store["domains"], predicate="within")["domain"].astype(str)
    assert under.to_dict() == table.obs.set_index("strata_instance")["strata_domain"].dropna().astype(str).to_dict()
    to_spots = spatialdata.transformations.get_transformation(store["picture"]).to_affine_matrix(("x", "y"), ("x", "y"))
    step = 1 / scene_of(section).histologies[0].scale
    np.testing.assert_allclose(to_spots, placement @ np.diag([step, step, 1]))

    found, expected = strata.read(tmp_path / "result.zarr"), strata.read(tmp_path / "result.h5ad")
    for each in (found, expected):
        del each.uns["strata"]["log"]
    same.assert_equal(found, expected)


def test_cells_keep_their_outlines_and_a_slide_its_resolution_when_the_files_have_gone(tmp_path):
    xenium(cells := random_section(0), tmp_path)
    section = strata.read(tmp_path)
    pixels = np.random.default_rng(0).integers(0, 255, (2500, 2200, 3), np.uint8)
    Image.fromarray(pixels).save(tmp_path / "he.tif")
    strata.add_image(section, tmp_path / "he.tif", image_scale=0.5)
    strata.write(section, tmp_path / "cells.zarr")
    outline = spatialdata.read_zarr(tmp_path / "cells.zarr")["spots"].geometry[2]
    assert outline.equals(shapely.Polygon(strata.read_outlines(section).loc[cells.obs_names[2]]))
    (tmp_path / "he.tif").unlink()
    (histology,) = scene_of(strata.read(tmp_path / "cells.zarr")).histologies
    np.testing.assert_array_equal(histology.levels[0], pixels)
    assert histology.scale * 2200 / histology.pixels.shape[1] == pytest.approx(0.5)


def test_a_studys_sections_have_coordinate_systems_of_their_own(tmp_path):
    study = strata.join(dict(zip(["left one", "right one"], simulated_study("ab").values(), strict=True)))
    strata.write(study, tmp_path / "study.zarr")
    assert set(spatialdata.read_zarr(tmp_path / "study.zarr").coordinate_systems) == {"left_one", "right_one"}
    pd.testing.assert_frame_equal(strata.read(tmp_path / "study.zarr").obs, study.obs)


def test_a_store_with_other_work_is_never_replaced(section, tmp_path):
    strata.write(section, path := tmp_path / "result.zarr")
    store = spatialdata.read_zarr(path)
    store["mine"] = spatialdata.models.ShapesModel.parse(np.zeros((1, 2)), geometry=0, radius=1)
    store.write_element("mine")
    section.write_zarr(tmp_path / "table.zarr")
    for name in ("result.zarr", "table.zarr"):
        with pytest.raises(strata.StrataError, match="not replaced"):
            strata.write(section, tmp_path / name)
    assert "mine" in spatialdata.read_zarr(path)
