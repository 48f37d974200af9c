"""Orientation, scale, colours and regions come from the file."""

import gzip
import json
import shutil
import tracemalloc
import zipfile

import anndata as ad
import numpy as np
import pytest
import tifffile
from helpers import bare_section, write_spaceranger
from instruments import cosmx, merscope, positions, random_section, said, xenium
from PIL import Image

import napari_strata as strata
from napari_strata.io.images import read_slide
from napari_strata.io.scene import scene_of
from napari_strata.report.catalogue import Catalogue
from napari_strata.report.drawing import figure_of

EOSIN, HAEMATOXYLIN = (230, 150, 190), (80, 40, 130)


def under_spots(section):
    (histology,) = scene_of(section).histologies
    return histology.pixels[tuple(histology.pixel_under(section.obsm["spatial"])[0].T)].astype(float)


def place_as_colour(height, width, step=(1, 1)):
    """Red is x and green is y, in steps of this many pixels."""
    rows, columns = np.indices((height, width))
    return np.dstack([columns / step[0], rows / step[1], rows * 0]).astype(np.uint8)


@pytest.fixture
def cells():
    """Within 200 µm of the origin."""
    section = random_section(0)
    section.obsm["spatial"] = np.abs(section.obsm["spatial"]) / 21
    return section


@pytest.mark.parametrize("keep", [slice(None), slice(None, None, 2), slice(None, None, 37)])
@pytest.mark.parametrize("factors", [True, False])
def test_visiums_scale_holds_for_any_of_its_spots(section, tmp_path, keep, factors):
    section.obsm["spatial"] = section.obsm["spatial"][:, ::-1] * 2.5
    del section.uns["spatial"]["simulated"]["scalefactors"]["microns_per_pixel"]
    write_spaceranger(section, tmp_path)
    if not factors:
        (tmp_path / "spatial/scalefactors_json.json").unlink()
    assert scene_of(strata.read(tmp_path)[keep]).microns == pytest.approx(0.4, rel=1e-3)


def test_a_scale_bar_is_right_or_absent(section):
    factors = {"spot_diameter_fullres": 65.0, "fiducial_diameter_fullres": 105.0}
    section.uns["spatial"]["simulated"]["scalefactors"] = factors
    rows, columns = (section.obs.pop(name) for name in ("array_row", "array_col"))
    assert scene_of(section[np.random.default_rng(0).random(section.n_obs) < 0.1]).microns == pytest.approx(1)
    apart = section[(rows % 2 == 0) & (columns % 4 == 0)].copy()
    assert not figure_of(scene_of(apart), [Catalogue(apart).by_name("domain")]).axes[0].lines

    both = ad.concat({"a": section, "b": section}, label="library_id", index_unique="-")
    both.uns["spatial"] = {
        name: {"scalefactors": {"microns_per_pixel": size}} for name, size in zip("ab", (1, 2), strict=True)
    }
    scene = scene_of(both)
    widths = [np.ptp(frame.bounds, axis=0)[0] * scene.microns for frame in scene.frames.values()]
    assert widths == pytest.approx(np.ptp(section.obsm["spatial"][:, 0]) * np.array([1, 2]))
    assert scene_of(both[both.obs["library_id"] == "b"]).microns == 2


@pytest.mark.parametrize(
    ("columns", "microns"), [({"Area": 400, "Area.um2": 11.2896}, 0.168), ({"cell": "c_1_3_1"}, 0.12028), ({}, None)]
)
def test_cosmx_has_a_scale_where_its_files_give_one(tmp_path, columns, microns):
    cosmx(random_section(0, "3_{}"), tmp_path, **columns)
    assert scene_of(strata.read(tmp_path)).microns == pytest.approx(microns)


@pytest.mark.parametrize("spelling", ["{0}_{1}", "{1}_{0}", "c_2_{0}_{1}", "Slide1_{1}_{0}", "{0},{1}"])
def test_cosmx_labels_reach_their_cells_however_they_are_spelt(tmp_path, spelling):
    section = random_section(5)
    pairs = [np.add(divmod(number, 6), 1) for number in range(section.n_obs)]
    section.obs_names = ["{}_{}".format(*pair) for pair in pairs]
    cosmx(section, tmp_path)
    rows = [f"{spelling.format(*pair)},label {number}\n" for number, pair in enumerate(pairs)]
    (tmp_path / "labels.csv").write_text(
        "".join(["fov,cell_ID" if "," in spelling else "cell", ",kind\n", *rows[::-1]])
    )
    strata.add_annotations(found := strata.read(tmp_path), tmp_path / "labels.csv")
    assert list(found.obs["kind"]) == [f"label {number}" for number in range(section.n_obs)]


@pytest.mark.parametrize(
    ("step", "options"),
    [
        ((2, 2), {"metadata": {"PhysicalSizeX": 0.5, "PhysicalSizeY": 0.5}, "ome": True}),
        ((4, 2), {"metadata": {"PhysicalSizeX": 250, "PhysicalSizeXUnit": "nm", "PhysicalSizeY": 500}, "ome": True}),
        ((2, 2), {"description": "Aperio Image Library v1\nx|MPP = 0.5", "metadata": None}),
        ((2, 2), {"resolution": (20_000, 20_000), "resolutionunit": "CENTIMETER"}),
        ((2, 2), {"resolution": (2, 2), "imagej": True, "metadata": {"unit": "um"}}),
        ((1, 1), {"resolution": (300, 300), "resolutionunit": "INCH"}),
    ],
)
def test_a_slide_is_laid_by_the_size_of_its_pixels(cells, tmp_path, step, options):
    positions(cells, "x_um", "y_um").to_csv(tmp_path / "cells.csv", index_label="cell")
    tifffile.imwrite(tmp_path / "slide.tif", place_as_colour(210 * step[1], 210 * step[0], step), **options)
    found = strata.read(tmp_path)
    np.testing.assert_allclose(under_spots(found)[:, :2], found.obsm["spatial"], atol=1)


def test_coordinates_of_unknown_units_take_a_slides_scale_only_if_they_are_its_pixels(cells, tmp_path):
    for side in (210, 420):
        size = {"PhysicalSizeX": 0.5, "PhysicalSizeY": 0.5}
        tifffile.imwrite(tmp_path / f"{side}.ome.tif", place_as_colour(side, side), metadata=size)
    with pytest.raises(strata.Ambiguous, match="pixels or in µm"):
        strata.add_image(cells, tmp_path / "420.ome.tif")
    strata.add_image(cells, tmp_path / "210.ome.tif")
    assert scene_of(cells).microns == 0.5


@pytest.mark.parametrize("chosen", [None, "Scan 2.ome.tif"])
@pytest.mark.parametrize("name", ["{}_matrix.csv", "{}alignment.csv.gz", "{}_alignment_files/matrix.csv", "zip"])
def test_each_alignment_from_xenium_explorer_goes_with_its_own_picture(cells, tmp_path, name, chosen):
    xenium(cells, tmp_path)
    for stem, shift in {"Scan 2": 7, "S1_he_image": 3}.items():
        tifffile.imwrite(tmp_path / f"{stem}.ome.tif", place_as_colour(220, 220).transpose(1, 0, 2))
        file = tmp_path / name.replace("zip", "{}_alignment_files/matrix.csv").format(stem)
        file.parent.mkdir(exist_ok=True)
        np.savetxt(file, np.array([[0, 1, -shift], [1, 0, 0], [0, 0, 0.2125]]) / 0.2125, delimiter=",")
        if name == "zip":
            shutil.make_archive(file.parent, "zip", file.parent)
            shutil.rmtree(file.parent)
    found, notes = said(lambda: strata.read(tmp_path, image=chosen))
    shift = 7 if chosen else 3
    np.testing.assert_allclose(under_spots(found)[:, :2] - [shift, 0], found.obsm["spatial"], atol=1)
    assert ("Scan 2" in notes, "S1_he" in notes) == (not chosen, bool(chosen))


def stain():
    picture = Image.new("RGB", (60, 60), HAEMATOXYLIN)
    picture.paste(EOSIN, (0, 0, 40, 60))
    return picture


def halves(path):
    pixels = np.atleast_3d(read_slide(path).preview)
    return np.broadcast_to(pixels[30, [10, 50]], (2, 3))


@pytest.mark.parametrize(
    ("mode", "suffix"),
    [*((mode, "tif") for mode in ("P", "CMYK", "YCbCr", "LAB", "RGBA")), ("P", "png"), ("CMYK", "jpg")],
)
def test_every_colour_mode_keeps_the_stains_colours(tmp_path, mode, suffix):
    (stain().quantize(2) if mode == "P" else stain().convert(mode)).save(path := tmp_path / f"stain.{suffix}")
    np.testing.assert_allclose(halves(path), [EOSIN, HAEMATOXYLIN], atol=4)


def test_deep_compressed_and_inverted_tiffs(tmp_path):
    pixels, path = np.asarray(stain()), tmp_path / "stain.tif"
    for stored, options, shown in [
        (pixels * np.uint16(257), {"byteorder": ">"}, [EOSIN, HAEMATOXYLIN]),
        (pixels, {"compression": "jpeg", "tile": (32, 32)}, [EOSIN, HAEMATOXYLIN]),
        (255 - pixels[..., 0], {"photometric": "miniswhite"}, [[230] * 3, [80] * 3]),
        (pixels[..., 0] > 100, {"photometric": "minisblack"}, [[255] * 3, [0] * 3]),
    ]:
        tifffile.imwrite(path, stored, **options)
        np.testing.assert_allclose(halves(path), shown, atol=4)


@pytest.mark.parametrize("name", ["RGBA.png", "RGBA.tif", "LA.png", "LA.tif", "P.png"])
def test_what_was_erased_looks_like_glass(tmp_path, name):
    picture = Image.new("RGBA", (60, 60))
    picture.paste((90, 90, 90, 255), (0, 0, 40, 60))
    picture.convert(name.partition(".")[0]).save(tmp_path / name)
    np.testing.assert_allclose(halves(tmp_path / name), [[90] * 3, [255] * 3], atol=2)


def test_a_mosaic_in_one_strip_is_never_read_whole(cells, tmp_path):
    merscope(cells, tmp_path)
    np.savetxt(tmp_path / "micron_to_mosaic_pixel_transform.csv", np.diag([230, 230, 1]))
    mosaic = tifffile.memmap(tmp_path / "mosaic_DAPI_z3.tif", shape=(46_000, 46_000), dtype=np.uint16, bigtiff=True)
    for x, y in (cells.obsm["spatial"] * 230).astype(int):
        mosaic[max(y - 250, 0) : y + 250, max(x - 250, 0) : x + 250] = 900
    del mosaic
    tracemalloc.start()
    found = strata.read(tmp_path)
    peak, _ = tracemalloc.get_traced_memory()[1], tracemalloc.stop()
    assert (under_spots(found).min(), peak < 2e8) == (255, True)
    edge = scene_of(found).histologies[0].levels[0][y, x + 248 : x + 252]
    assert list(np.asarray(edge)) == [255, 255, 0, 0]


@pytest.mark.parametrize("kind", [int, bool, "category"])
def test_spots_on_the_glass_stay_but_take_no_part(section, tmp_path, kind):
    on_tissue = section.obs["domain"] != "Tumour"
    section.obs["in_tissue"] = on_tissue.astype(int).astype(str if kind == "category" else int).astype(kind)
    section.uns["spatial"] = {"is_single": True, **section.uns["spatial"]}  # as CELLxGENE has it
    section.write_h5ad(tmp_path / "download.h5ad")
    found = strata.read(tmp_path / "download.h5ad")
    assert strata.find_domains(found, 5, keys=["noise_0.15"]).notna().equals(on_tissue)
    assert strata.check_section(found).spots["counts"].count() == on_tissue.sum()
    strata.place_image(found, np.eye(3))
    strata.write_geojson(found, tmp_path / "regions.geojson")
    assert found.obs[strata.add_geojson(found, tmp_path / "regions.geojson")].notna().equals(on_tissue)


def square(x, reach):
    return [[x + dx * reach, 50 + dy * reach] for dx, dy in [(-1, -1), (1, -1), (1, 1), (-1, 1), (-1, -1)]]


def feature(x, reach, label, older_id=None, **properties):
    geometry = {"type": "Polygon", "coordinates": [square(x, reach)]}
    return {"id": older_id, "geometry": geometry, "properties": {"classification": {"name": label}, **properties}}


@pytest.fixture
def three_spots():
    section = bare_section(3)
    section.obsm["spatial"] = np.array([[50.0, 50], [80, 50], [350, 50]])
    return section


@pytest.mark.parametrize("name", ["drawn.geojson", "drawn.geojson.gz", "drawn.zip"])
def test_qupaths_regions_outrank_its_detections_packed_or_not(three_spots, tmp_path, name):
    detected = [feature(50, 5, "Positive", objectType="cell"), feature(350, 5, "Negative", "PathDetectionObject")]
    text = json.dumps([feature(50, 50, "1.10", objectType="annotation"), feature(350, 50, "Stroma"), *detected])
    (tmp_path / "drawn.geojson").write_text(text)
    (tmp_path / "drawn.geojson.gz").write_bytes(gzip.compress(text.encode()))
    with zipfile.ZipFile(tmp_path / "drawn.zip", "w") as archive:
        archive.writestr("export/drawn.geojson", text)
    assert strata.add_annotations(three_spots, tmp_path / name) == ["drawn"]
    assert list(three_spots.obs["drawn"]) == ["1.10", "1.10", "Stroma"]
    (tmp_path / "cells.json").write_text(json.dumps(detected))
    assert list(three_spots.obs[strata.add_geojson(three_spots, tmp_path / "cells.json")][::2]) == [
        "Positive",
        "Negative",
    ]


def test_selections_from_xenium_explorer(three_spots, tmp_path):
    one = "#Selection name: Core, left\n#Area (µm^2): 10000.00\nX,Y\n" + "".join(
        f"{x},{y}\n" for x, y in square(50, 50)
    )
    two = '#Selection names:,"A, B"\n#Areas (µm^2): 1, 2\nSelection,X,Y,Class,Color\n' + "".join(
        f"{name},{x},{y},{kind},#c2c2c2\n"
        for name, kind, middle in [("A", "Unclassified", 50), ("B", "Duct", 350)]
        for x, y in square(middle, 50)
    )
    for text, labels in [(one, ["Core, left", "Core, left", "nan"]), (two, ["A", "A", "Duct"])]:
        (tmp_path / "coordinates.csv").write_text(text, "utf-8")
        (key,) = strata.add_annotations(three_spots, tmp_path / "coordinates.csv")
        assert list(map(str, three_spots.obs[key])) == labels
