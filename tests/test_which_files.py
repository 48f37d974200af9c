"""Which files belong together, and what is said of those that are left out."""

import gzip
import shutil
import tarfile

import numpy as np
import pytest
import tifffile
from helpers import write_matrix, write_spaceranger
from instruments import (
    LAYOUTS,
    assert_same,
    merscope,
    random_section,
    said,
    tables,
    visium,
    visium_table,
    xenium,
)
from PIL import Image

import napari_strata as strata
from napari_strata.io.scene import scene_of

every_layout = pytest.mark.parametrize("write", LAYOUTS)


def twins(write, n=2):
    """Samples with the same barcodes and places, as on two slides of a kind, but other counts."""
    samples = [random_section(5, LAYOUTS[write]) for _ in range(n)]
    for number, sample in enumerate(samples):
        sample.X.data += number
    return samples


def counts_in(folder, prefix=""):
    words = ("matrix", "exprMat", "by_gene", "counts", "expression")
    return [file for file in folder.glob(f"{prefix}*") if any(word in file.name for word in words)]


@every_layout
@pytest.mark.parametrize("names", [("GSM1_a", "GSM2_b"), ("S1", "S10"), ("S1", "S1_rep2"), ("left", "left_deep")])
def test_each_sample_gets_its_own_counts_and_none_is_picked_unasked(tmp_path, write, names):
    samples = dict(zip(names, twins(write), strict=True))
    for name, sample in samples.items():
        write(sample, tmp_path, f"{name}_")
    with pytest.raises(strata.Ambiguous, match="sample=") as question:
        strata.read(tmp_path)
    assert sorted(question.value.choices) == sorted(names)
    for name, sample in samples.items():
        assert_same(strata.read(tmp_path, sample=name), sample)
    for file in counts_in(tmp_path, f"{names[1]}_"):
        assert_same(strata.read(file), samples[names[1]])


@every_layout
@pytest.mark.parametrize("names", [("A", "B"), ("S1", "S10"), ("S1", "S1_2"), ("S1_2", "S1")])
def test_a_sample_without_counts_never_gets_anothers(tmp_path, write, names):
    for name, sample in zip(names, twins(write), strict=True):
        write(sample, tmp_path, f"{name}_")
    own = set(counts_in(tmp_path, f"{names[0]}_")) - set(counts_in(tmp_path, f"{names[1]}_") * (names[0] == "S1"))
    for file in own:
        file.unlink()
    found, notes = said(lambda: strata.read(tmp_path, sample=names[0]))
    assert found.n_vars == 0
    assert "No counts" in notes


def test_counts_of_another_name_are_asked_about(tmp_path):
    first, second = twins(visium)
    visium(first, tmp_path, "A_")
    (tmp_path / "A_filtered_feature_bc_matrix.h5").rename(tmp_path / "B_filtered_feature_bc_matrix.h5")
    with pytest.raises(strata.Ambiguous, match="B_filtered"):
        strata.read(tmp_path)
    assert strata.read(tmp_path, expression="none").n_vars == 0

    (tmp_path / "A_spatial").rename(tmp_path / "spatial")
    assert_same(strata.read(tmp_path), first)  # as 10x names its downloads
    with pytest.raises(strata.Ambiguous, match="no 'C'"):
        strata.read(tmp_path, sample="C")
    write_matrix(second, tmp_path, name="C_filtered_feature_bc_matrix")
    with pytest.raises(strata.Ambiguous, match=r"B_filtered.*C_filtered") as question:
        strata.read(tmp_path)
    assert_same(strata.read(tmp_path, expression=question.value.choices[1]), second)
    assert_same(strata.read(tmp_path, sample="C"), second)
    assert_same(strata.read(tmp_path / "C_filtered_feature_bc_matrix.h5"), second)


def test_another_tissues_outline_gives_away_a_wrong_pair(section, tmp_path):
    write_spaceranger(section, tmp_path, matrix=None)
    table = visium_table(section).assign(in_tissue=np.arange(section.n_obs) < 600).astype({"in_tissue": int})
    table.to_csv(tmp_path / "spatial/tissue_positions.csv")
    write_matrix(section[:600], tmp_path)
    with pytest.raises(strata.StrataError, match="different samples"):
        strata.read(tmp_path)


@every_layout
@pytest.mark.parametrize("rename", ["QC_{}{}", "{}_old{}", "{} (1){}", "._{}{}"])
def test_the_instruments_names_win_over_look_alikes(tmp_path, write, rename):
    (sample,) = twins(write, 1)
    (own := tmp_path / "own").mkdir()
    write(sample, own)
    write(sample[:3].copy(), tmp_path)
    words = ("positions", "cells.", "metadata", "coordinates", "locations")
    (table,) = [file for file in tmp_path.rglob("*") if own not in file.parents and any(w in file.name for w in words)]
    stem, _, suffix = table.name.partition(".")
    table.rename(own / table.relative_to(tmp_path).with_name(rename.format(stem, f".{suffix}")))
    assert_same(strata.read(own), sample)


def packed_as(kind, folder):
    if kind == "gz":
        for file in [file for file in folder.rglob("*") if file.is_file()]:
            file.with_name(f"{file.name}.gz").write_bytes(gzip.compress(file.read_bytes()))
            file.unlink()
    elif kind == "links":
        (staged := folder.with_name("staged")).mkdir()
        for entry in folder.iterdir():
            (staged / entry.name).symlink_to(entry)
        return staged
    else:
        archive = shutil.make_archive(folder.with_name("download") / "GSE1_RAW", kind, folder.parent, folder.name)
        return archive if kind == "zip" else folder.with_name("download")
    return folder


@every_layout
@pytest.mark.parametrize("kind", ["gz", "links", "zip", "gztar", "tar"])
def test_packed_or_linked_files_read_like_plain_ones(tmp_path, write, kind):
    (sample,) = twins(write, 1)
    (folder := tmp_path / "sample").mkdir()
    write(sample, folder, "GSM1_")
    plain = strata.read(folder)
    outlines = "outlines" in plain.uns.get("strata", {}) and strata.read_outlines(plain)
    found, notes = said(lambda: strata.read(packed_as(kind, folder)))
    assert_same(found, sample)
    assert notes == ""
    assert len(scene_of(found).histologies) == len(scene_of(plain).histologies)
    assert outlines is False or strata.read_outlines(found).equals(outlines)


def test_samples_whose_spatial_folders_are_archives(tmp_path):
    samples = dict(zip("AB", twins(visium), strict=True))
    for name, sample in samples.items():
        visium(sample, tmp_path, f"{name}_")
        shutil.rmtree(tmp_path / "spatial", ignore_errors=True)
        (tmp_path / f"{name}_spatial").rename(tmp_path / "spatial")  # the last one stays unpacked
        with tarfile.open(tmp_path / f"{name}_spatial.tar.gz", "w:gz") as archive:
            archive.add(tmp_path / "spatial", "spatial")
    for name, sample in samples.items():
        assert_same(strata.read(tmp_path, sample=name), sample)


def test_a_folder_of_samples_folders_or_archives(tmp_path):
    samples = dict(zip(("control", "treated"), twins(visium), strict=True))
    for name, sample in samples.items():
        visium(sample, tmp_path / "runs" / name / "outs")
        shutil.make_archive(tmp_path / "packed" / name, "gztar", tmp_path / "runs", name)
    for folder in ("runs", "packed"):
        with pytest.raises(strata.Ambiguous, match="control, treated"):
            strata.read(tmp_path / folder)
        assert_same(strata.read(tmp_path / folder, sample="treated"), samples["treated"])


def test_the_counts_are_those_beside_a_link_and_not_beside_its_target(tmp_path):
    first, second = twins(visium)
    visium(first, tmp_path / "earlier")
    (staged := tmp_path / "staged").mkdir()
    (staged / "spatial").symlink_to(tmp_path / "earlier/spatial")
    write_matrix(second, staged)
    for path in (staged, staged / "spatial", staged / "spatial/tissue_positions.csv"):
        assert_same(strata.read(path), second)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda folder: shutil.rmtree(folder / "spatial"), "positions are missing.*tissue_positions"),
        (lambda folder: (shutil.rmtree(folder / "spatial"), (folder / "spatial.7z").touch()), "unpack spatial.7z"),
        (lambda folder: (shutil.rmtree(folder / "spatial"), (folder / "spatial.tar").write_text("cut")), "spatial.tar"),
        (lambda folder: [(file.unlink(), file.symlink_to("gone.h5")) for file in counts_in(folder)], "link to gone.h5"),
    ],
)
def test_a_refusal_names_what_is_missing_or_packed(tmp_path, spoil, cause):
    visium(twins(visium)[0], tmp_path)
    spoil(tmp_path)
    with pytest.raises(strata.StrataError, match=cause):
        strata.read(tmp_path)


@pytest.mark.parametrize("name", ["scalefactors_json.json", "tissue_hires_image.png"])
@pytest.mark.parametrize("content", [b'{"fiducial": [', b"[]", None])
def test_a_broken_picture_or_scale_costs_only_the_picture(tmp_path, name, content):
    visium(sample := twins(visium)[0], tmp_path)
    file = tmp_path / "spatial" / name
    file.unlink() if content is None else file.write_bytes(content)
    found, notes = said(lambda: strata.read(tmp_path))
    assert_same(found, sample)
    assert not scene_of(found).histologies
    assert name in notes or (content is None and "png" in name)


@pytest.mark.parametrize(
    ("write", "name"),
    [(xenium, "morphology.ome.tif"), (merscope, "mosaic_DAPI_z3.tif"), (tables, "stain.png")],
)
def test_no_formats_picture_blocks_its_section(tmp_path, write, name):
    write(sample := twins(write)[0], tmp_path)
    np.savetxt(tmp_path / "micron_to_mosaic_pixel_transform.csv", np.eye(3))
    (tmp_path / name).write_bytes(b"II*\0 cut short")
    found, notes = said(lambda: strata.read(tmp_path))
    assert_same(found, sample)
    assert name in notes


@pytest.mark.parametrize(
    ("write", "name"),
    [(xenium, "S1_he_image.ome.tif"), (xenium, "S1_he_imagealignment.csv"), (merscope, "mosaic_DAPI_z3.tif"),
     (visium, "scan.tif"), (visium, "soupx_filtered_feature_bc_matrix.h5")],
)  # fmt: skip
def test_what_lies_unused_is_said_and_kept_with_the_section(tmp_path, write, name):
    write(twins(write)[0], tmp_path)
    assert said(lambda: strata.read(tmp_path))[1] == ""
    tifffile.imwrite(tmp_path / name, np.zeros((9, 9), np.uint8))
    found, notes = said(lambda: strata.read(tmp_path))
    assert name in notes
    assert " ".join(found.uns["strata"]["reading"]["notes"]) == notes


def test_spots_that_only_one_file_has_are_counted(tmp_path):
    (sample,) = twins(merscope, 1)
    merscope(sample, tmp_path)
    (tmp_path / "cell_metadata.csv").write_text("".join((tmp_path / "cell_metadata.csv").open().readlines()[:-2]))
    assert f"2 of the {sample.n_obs} spots with counts have no position" in said(lambda: strata.read(tmp_path))[1]


@pytest.mark.parametrize(("form", "name"), [("h5", "brain"), ("mtx", "counts of the brain")])
def test_counts_under_any_name_from_any_working_folder(tmp_path, monkeypatch, form, name):
    visium(sample := twins(visium)[0], tmp_path)
    (tmp_path / "filtered_feature_bc_matrix.h5").unlink()
    write_matrix(sample, tmp_path, form, name=name)
    monkeypatch.chdir(tmp_path / "spatial")
    for path in (".", "..", "tissue_positions.csv"):
        assert_same(strata.read(path), sample)


def test_counts_in_a_table_beside_visium_and_a_picture_among_two(tmp_path):
    visium(sample := twins(visium)[0], tmp_path / "a")
    (tmp_path / "a/filtered_feature_bc_matrix.h5").unlink()
    sample.to_df().astype(int).to_csv(tmp_path / "a/raw_counts.csv")
    assert_same(strata.read(tmp_path / "a"), sample)

    tables(sample, tmp_path)
    for name in ("one.png", "two.png"):
        Image.new("RGB", (40, 40), "pink").save(tmp_path / name)
    with pytest.raises(strata.Ambiguous, match="image="):
        strata.read(tmp_path)
    found, notes = said(lambda: strata.read(tmp_path, image="one.png", image_scale=0.01))
    assert (len(scene_of(found).histologies), "one.png" in notes, "two.png" in notes) == (1, False, True)
