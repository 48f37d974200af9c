"""Files that Seurat and Bioconductor wrote, from the simulated counts of r/make.R."""

import gzip
import shutil
import struct
from pathlib import Path

import numpy as np
import pytest

import napari_strata as strata
from napari_strata.io.scene import scene_of

R = Path(__file__).parent / "r"
COUNTS = np.outer(np.arange(1, 21), np.arange(1, 13)) % 5 + (np.arange(12) == 0)
ROW = np.repeat(np.arange(4), 5)
XY = np.column_stack([205 + 50 * (2 * np.tile(np.arange(5), 4) + ROW % 2), 55 + (86.6 * ROW).round()])
BARCODES = [f"spot{number}-1" for number in range(1, 21)]


def lies_on_red(histology, xy):
    return (histology.pixels[tuple(histology.pixel_under(xy)[0].T)] == [255, 0, 0]).all()


@pytest.mark.parametrize("name", ["seurat_3.2", "seurat_4.3", "seurat_5.1", "seurat_5.5", "spatial_experiment"])
def test_visium_opens_whole_and_the_right_way_up(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    strata.write(strata.read(R / f"{name}.rds"), "saved.h5ad")
    section = strata.read("saved.h5ad")
    np.testing.assert_array_equal(section.X.toarray(), COUNTS)
    np.testing.assert_array_equal(section.obsm["spatial"], XY)
    assert list(section.obs_names) == BARCODES
    assert list(section.var_names[:2]) == ["Gene1", "Gene2"]
    assert list(section.obs["kind"].cat.codes[:4]) == [0, 1, -1, 1]
    assert list(section.obs["kind"].cat.categories) == ["tumeur dense", "stroma é"]
    assert section.obsm["X_pca" if "seurat" in name else "X_PCA"][2].tolist() == [1.5, 18]
    assert lies_on_red(scene_of(section).histologies[0], XY)
    assert scene_of(section).microns == pytest.approx(1, abs=0.02)
    assert not Path("ran").exists()


def test_merged_objects_are_sections_with_their_layers_joined():
    study = strata.read(R / "seurat_merged.rds")
    np.testing.assert_array_equal(study.X.toarray(), np.vstack([COUNTS, COUNTS * (np.arange(12) != 1)]))
    assert list(scene_of(study).frames) == ["a", "b"]
    assert all(lies_on_red(each, XY) for each in scene_of(study).histologies)


def test_a_workspace_asks_which_object_and_split_layers_keep_their_cells():
    with pytest.raises(strata.Ambiguous, match="cells, reference"):
        strata.read(R / "workspace.rda")
    section = strata.read(R / "workspace.rda", sample="cells")
    np.testing.assert_array_equal(section.X.toarray(), COUNTS)
    np.testing.assert_array_equal(section.obsm["spatial"], XY)
    assert list(section.obs["active.ident"][[BARCODES[0], BARCODES[-1]]]) == ["left", "right"]
    assert not scene_of(section).frames
    np.testing.assert_array_equal(
        strata.read_reference(R / "workspace.rda", sample="reference").X.toarray(), COUNTS[:7]
    )


def test_a_reference_opens_from_its_folder_in_any_letter_case(tmp_path):
    shutil.copy(R / "single_cell_experiment.rds", tmp_path / "Cells.RDS")
    cells = strata.read_reference(tmp_path)
    np.testing.assert_array_equal(cells.X.toarray(), COUNTS)
    assert cells.obs["kind"].notna().sum() == 15


def test_what_cannot_be_read_says_why(tmp_path):
    with pytest.raises(strata.StrataError, match=r"kept on disk.*dgCMatrix"):
        strata.read_reference(R / "on_disk.rds")
    header = b"X\n" + struct.pack(">iii", 2, 0x40000, 0x20300)
    for content, cause in [
        (gzip.decompress((R / "seurat_5.5.rds").read_bytes())[:9000], "cannot be read"),
        (header + struct.pack(">iid", 14, 1, 0.5), "holds no Seurat"),
        (header + struct.pack(">iiii", 14, -1, 9, 0), "the limit is"),
        (header + struct.pack(">ii", 16, 2**31 - 1), "the limit is"),
        (b"A\n3\n", "ascii"),
    ]:
        (tmp_path / "object.rds").write_bytes(gzip.compress(content))
        with pytest.raises(strata.StrataError, match=cause):
            strata.read(tmp_path / "object.rds")
