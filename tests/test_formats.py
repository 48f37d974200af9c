"""Any section written in a supported layout reads back the same."""

import gzip
import json
import re
import shutil

import anndata as ad
import numpy as np
import pandas as pd
import pytest
import shapely
import tifffile
from helpers import SHARED, needs_real_data, write_matrix, write_spaceranger
from hypothesis import example, given, settings
from hypothesis import strategies as st
from instruments import (
    SQUARE,
    assert_same,
    cosmx,
    merscope,
    positions,
    random_section,
    said,
    tables,
    visium,
    visium_pictures,
    xenium,
)
from PIL import Image
from typer.testing import CliRunner

import napari_strata as strata
from napari_strata.cli.commands import app
from napari_strata.io.outlines import outline_segments
from napari_strata.io.scene import scene_of


@pytest.mark.parametrize(
    ("write", "names"), [(xenium, "aaab{}-1"), (merscope, "112824700230101{:03}"), (cosmx, "3_{}")]
)
@settings(max_examples=8)
@given(seed=st.integers(0, 1000))
def test_instrument_folders(tmp_path_factory, write, names, seed):
    section, folder = random_section(seed, names), tmp_path_factory.mktemp("coupe é ")
    write(section, folder)
    found = strata.read(folder)
    assert_same(found, section)
    outlines = strata.read_outlines(found)
    middles = (outlines.groupby("cell").min() + outlines.groupby("cell").max()) / 2
    np.testing.assert_allclose(middles.loc[section.obs_names], section.obsm["spatial"])
    assert np.abs(np.diff(outline_segments(outlines), axis=1)).sum() == pytest.approx(8 * section.n_obs)


@given(
    seed=st.integers(0, 1000),
    names=st.sampled_from(["{}", "spot {}", "{}x7"]),
    columns=st.sampled_from(
        [("x", "y"), ("X", "Y"), ("Pixel X", "Pixel Y"), ("x_um", "y_um"), ("imagecol", "imagerow")]
    ),
    kind=st.sampled_from(["csv", "semicolons", "r", "parquet", "xlsx"]),
    genes_in_rows=st.booleans(),
)
@example(seed=0, names="{}", columns=("x", "y"), kind="xlsx", genes_in_rows=False)  # few genes, on "Sheet1"
def test_plain_tables(tmp_path_factory, seed, names, columns, kind, genes_in_rows):
    section, folder = random_section(seed, names), tmp_path_factory.mktemp("tables")
    counts = section.to_df().astype(int)
    for name, table in {"spots": positions(section, *columns), "counts": counts.T if genes_in_rows else counts}.items():
        if kind == "parquet":
            table.to_parquet(folder / f"{name}.parquet")
        elif kind == "xlsx":
            table.to_excel(folder / f"{name}.xlsx")
        else:
            short = kind == "r" and not (genes_in_rows and names == "{}" and name == "counts")
            options = {"sep": ";", "decimal": ",", "encoding": "utf-16"} if kind == "semicolons" else {}
            table.to_csv(folder / f"{name}.csv", index_label=False if short else None, **options)
    assert_same(strata.read(folder), section)


def test_geo_downloads_and_several_samples_in_a_folder(section, tmp_path):
    outs, flat = write_spaceranger(section, tmp_path / "outs", matrix="mtx"), tmp_path / "GSE1"
    assert_same(strata.read(tmp_path), section)
    flat.mkdir()
    for prefix in ("GSM1_a_", "GSM2_b_"):
        for file in outs.glob("*/*"):
            data = file.read_bytes() if file.suffix == ".gz" else gzip.compress(file.read_bytes(), 1)
            (flat / f"{prefix}{file.name.removesuffix('.gz')}.gz").write_bytes(data)
    with pytest.raises(strata.Ambiguous, match=r"sample=.*GSM1_a, GSM2_b"):
        strata.read(flat)
    found = strata.read(flat, sample="GSM2_b")
    assert_same(found, section)
    assert scene_of(found).histologies[0].pixels.shape == (800, 1000, 3)


def test_visium_hd_bins(section, tmp_path):
    for size, rows in [(2, 300), (8, 200), (16, 100)]:
        write_spaceranger(section[:rows], tmp_path / f"binned_outputs/square_{size:03}um")
    assert [strata.read(tmp_path, bin_size=size).n_obs for size in (None, 16)] == [200, 100]
    with pytest.raises(strata.Ambiguous, match="2, 8, 16"):
        strata.read(tmp_path, bin_size=4)


@pytest.mark.parametrize("swapped", [True, False])
def test_pixel_columns_that_carry_each_others_names(section, tmp_path, swapped):
    write_spaceranger(section, tmp_path)
    table = section.obs.copy()
    table[["pxl_col_in_fullres", "pxl_row_in_fullres"]] = section.obsm["spatial"][:, :: -1 if swapped else 1]
    table.to_csv(tmp_path / "metadata.csv", index_label="barcode")
    found = strata.read(tmp_path / "metadata.csv")
    np.testing.assert_allclose(found.obsm["spatial"], section.obsm["spatial"])
    assert scene_of(found).histologies
    assert list(found.obs["domain"]) == list(section.obs["domain"])


def marked(xy, shape, dtype=np.uint8):
    """A dark picture with a bright square at each (x, y)."""
    pixels = np.zeros(shape, dtype)
    for x, y in np.asarray(xy, dtype=int):
        pixels[max(y - 20, 0) : y + 20, max(x - 20, 0) : x + 20] = np.iinfo(dtype).max // 2 + 100
    return pixels


def brightness_under_spots(section):
    picture = scene_of(section)
    backdrop = picture.backdrop(1500)
    return backdrop.pixels[backdrop.pixel_under(picture.xy)].min()


def write_pyramid(path, pixels, **options):
    with tifffile.TiffWriter(path) as file:
        options |= {"tile": (256, 256), "compression": "zlib"}
        file.write(pixels, subifds=1, **options)
        file.write(pixels[..., ::2, ::2] if "metadata" in options else pixels[::2, ::2], subfiletype=1, **options)


@pytest.fixture
def scattered():
    section = random_section(0)
    section.obsm["spatial"] = np.abs(section.obsm["spatial"]) / 10 + 20
    return section


def test_xeniums_alignment_is_honoured_and_the_slide_stays_lazy(scattered, tmp_path):
    xenium(scattered, tmp_path)
    (tmp_path / "experiment.xenium").write_text(json.dumps({"pixel_size": 0.25}))
    alignment = np.array([[0, 0.8, 10], [-0.8, 0, 2000], [0, 0, 1]])
    np.savetxt(tmp_path / "run_he_imagealignment.csv", alignment, delimiter=",")
    in_picture = np.linalg.solve(alignment, np.c_[scattered.obsm["spatial"] / 0.25, np.ones(scattered.n_obs)].T)[:2].T
    write_pyramid(tmp_path / "run_he_image.ome.tif", marked(in_picture, (2400, 2600, 3)), photometric="rgb")
    strata.write(strata.read(tmp_path / "experiment.xenium"), tmp_path / "saved.h5ad")
    found = strata.read(tmp_path / "saved.h5ad")
    assert brightness_under_spots(found) > 200
    (full,) = scene_of(found).histologies[0].levels
    assert not isinstance(full, np.ndarray)
    np.testing.assert_array_equal(full[:600], marked(in_picture, (2400, 2600, 3))[:600])
    (tmp_path / "run_he_image.ome.tif").unlink()
    assert brightness_under_spots(found) > 200  # the saved preview remains


def test_merscopes_transform_and_16_bit_pictures(scattered, tmp_path):
    merscope(scattered, tmp_path)
    (tmp_path / "images").mkdir()
    np.savetxt(tmp_path / "images/micron_to_mosaic_pixel_transform.csv", [[5, 0, 30], [0, 5, -40], [0, 0, 1]])
    tifffile.imwrite(
        tmp_path / "images/mosaic_DAPI_z3.tif",
        marked(scattered.obsm["spatial"] * 5 + [30, -40], (2200, 2200), np.uint16),
    )
    assert brightness_under_spots(strata.read(tmp_path)) > 200


@pytest.mark.parametrize("kind", ["png", "jpg", "16.png", "svs", "ome.tif"])
def test_pictures_at_a_known_or_unknown_scale(scattered, tmp_path, kind):
    path, xy = tmp_path / f"picture.{kind}", scattered.obsm["spatial"]
    if kind == "svs":
        with tifffile.TiffWriter(path) as file:
            for step in (1, 8, 2):  # the thumbnail comes second
                tile = None if step == 8 else (256, 256)
                pixels = marked(xy * 6, (2600, 2600, 3))[::step, ::step]
                file.write(
                    pixels,
                    tile=tile,
                    compression="jpeg",
                    description="Aperio Image Library v1\nx|MPP = 0.5",
                    metadata=None,
                )
    elif kind == "ome.tif":
        write_pyramid(path, np.stack([marked(xy * 6, (2600, 2600), np.uint16)] * 5), metadata={"axes": "CYX"})
    else:
        Image.fromarray(marked(xy * 6, (2600, 2600), np.uint16 if kind == "16.png" else np.uint8)).save(path)
    with pytest.raises(strata.Ambiguous, match="image_scale"):
        strata.add_image(scattered, path)
    strata.add_image(scattered, path, image_scale=6)
    assert brightness_under_spots(scattered) > 200
    assert np.asarray(scene_of(scattered).histologies[0].levels[0][:50, :50]).dtype == np.uint8


@pytest.mark.filterwarnings("ignore")
def test_zarr_stores(scattered, tmp_path):
    from spatialdata import SpatialData, models, transformations

    scattered.write_zarr(tmp_path / "table.zarr")
    assert_same(strata.read(tmp_path / "table.zarr"), scattered)

    xy = scattered.obsm.pop("spatial")
    scattered.obs = scattered.obs.assign(region=pd.Categorical(["spots"] * len(xy)), instance=np.arange(len(xy))[::-1])
    halved, moved = transformations.Scale([0.5, 0.5], ("x", "y")), transformations.Translation([100, -7], ("x", "y"))
    SpatialData(
        images={
            "he": models.Image2DModel.parse(
                marked(xy * 2, (900, 900))[None], dims=("c", "y", "x"), transformations={"slide": halved}
            )
        },
        shapes={
            "spots": models.ShapesModel.parse(
                (xy - [100, -7])[::-1], geometry=0, radius=3, transformations={"slide": moved}
            )
        },
        tables={"table": models.TableModel.parse(scattered, "spots", "region", "instance")},
    ).write(tmp_path / "store.zarr")
    found = strata.read(tmp_path / "store.zarr")
    np.testing.assert_allclose(found.obsm["spatial"], xy)
    assert brightness_under_spots(found) > 200
    assert scene_of(found).spot_diameter == 6


def test_repeated_genes_are_kept_and_ambiguous_columns_are_asked_about(tmp_path):
    (tmp_path / "spots.csv").write_text("spot,x,y,pixel_x,pixel_y\na,1,2,10,20\nb,3,4,30,40\n")
    (tmp_path / "counts.csv").write_text("spot,Ptp4a1,Ptp4a1\nrun_b,1,2\nrun_a,3,4\n")
    with pytest.raises(strata.Ambiguous, match="x, pixel_x"):
        strata.read(tmp_path)
    found = strata.read(tmp_path, x="pixel_x")
    assert found.X.toarray().tolist() == [[1, 2], [3, 4]]
    assert found.obsm["spatial"].tolist() == [[30, 40], [10, 20]]


@pytest.mark.parametrize(("name", "advice"), [("object.h5seurat", "saveRDS"), ("run.cloupe", "Space Ranger folder")])
def test_closed_formats_get_advice(tmp_path, name, advice):
    (tmp_path / name).write_bytes(b"\x00\x01")
    with pytest.raises(strata.StrataError, match=advice):
        strata.read(tmp_path / name)


def test_files_that_are_cut_short_or_too_large_are_refused(scattered, section, tmp_path):
    merscope(scattered, tmp_path)
    write_pyramid(tmp_path / "slide.tif", np.random.default_rng(0).integers(0, 255, (600, 600), np.uint8))
    section.write_h5ad(tmp_path / "section.h5ad")
    for name, keep, attempt in [
        ("cell_by_gene.csv", -5, lambda: strata.read(tmp_path)),
        ("slide.tif", 200_000, lambda: strata.add_image(scattered, tmp_path / "slide.tif")),
        ("section.h5ad", 200_000, lambda: strata.read(tmp_path / "section.h5ad")),
    ]:
        (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:keep])
        with pytest.raises(strata.StrataError, match=name):
            attempt()
    shutil.rmtree(tmp_path)
    matrix = write_spaceranger(section, tmp_path, matrix="mtx") / "filtered_feature_bc_matrix/matrix.mtx"
    matrix.write_text("%%MatrixMarket matrix coordinate integer general\n200 900000000 1\n1 1 1\n")
    with pytest.raises(strata.StrataError, match="900,000,000 spots, and the limit"):
        strata.read(tmp_path)


@needs_real_data
@pytest.mark.parametrize(
    ("name", "shape", "pictures"),
    [("cosmx_sfe", (27, 950), 0), ("merscope_sfe", (1058, 49), 1), ("squidpy_h5ad/test_data.h5ad", (49, 1999), 1),
     ("visium_hd_visiumio", (10, 10), 1), ("visium_v1_scanpy", (100, 100), 1), ("visium_v2_sfe_tiny", (12, 5), 1),
     ("visium_v2_cytassist", (2898, 19465), 1), ("xenium_spe", (36602, 248), 0)],
)  # fmt: skip
def test_real_vendor_folders(name, shape, pictures, tmp_path):
    found = strata.read(SHARED / "data/vendor" / name)
    assert found.shape == shape
    assert np.isfinite(found.obsm["spatial"]).all()
    assert len(scene_of(found).histologies) == pictures
    strata.write(found, tmp_path / "saved.h5ad")


@needs_real_data
@pytest.mark.parametrize("folder", sorted(SHARED.glob("data/vendor/*")), ids=lambda folder: folder.name)
def test_domains_are_found_in_every_real_vendor_folder(folder, tmp_path):
    result = CliRunner().invoke(app, ["domains", str(folder), "--out", str(tmp_path / "result.h5ad")])
    assert result.exit_code == 0 or re.search(r"Error: .*too few (spots|genes)", result.stderr), result.output


def test_space_ranger_4s_cells_beside_its_bins(tmp_path):
    cells, bins = random_section(1, "cellid_{:09}-1"), random_section(2, "s_008um_{:05}_00001-1")
    visium(bins, tmp_path / "outs/binned_outputs/square_008um")
    visium_pictures(folder := tmp_path / "outs/segmented_outputs/spatial", colour="red")
    write_matrix(cells, folder.parent, name="filtered_feature_cell_matrix")
    shapes = [shapely.geometry.mapping(shapely.Polygon(xy + SQUARE)) for xy in cells.obsm["spatial"]]
    features = [
        {"geometry": shape, "properties": {"cell_id": int(name[7:-2])}}
        for shape, name in zip(shapes, cells.obs_names, strict=True)
    ]
    for name in ("cell", "nucleus", "graphclust_annotated_cell"):
        (folder.parent / f"{name}_segmentations.geojson").write_text(json.dumps({"features": features[::-1]}))
    found, notes = said(lambda: strata.read(tmp_path))
    assert_same(found, bins)
    assert "segmented_outputs" in notes
    assert_same(found := strata.read(folder.parent), cells)
    assert scene_of(found).histologies[0].pixels[0, 0].tolist() == [255, 0, 0]
    assert strata.read_outlines(found).index.nunique() == cells.n_obs


@pytest.fixture
def gem():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"geneID": rng.choice(["I1", "I2", "I3"], 3000)})
    rows["geneName"] = rows["geneID"].map({"I1": "NA", "I2": "Tbce", "I3": "Tbce"})
    return rows.assign(x=rng.integers(900, 1300, 3000), y=rng.integers(0, 300, 3000), MIDCount=rng.integers(1, 5, 3000))


@pytest.mark.parametrize("size", [None, 1, 20])
@pytest.mark.parametrize("name", ["A01.tissue.gem.gz", "E9.5_GEM_bin1.tsv"])
def test_a_gem_is_summed_in_bins(gem, tmp_path, monkeypatch, size, name):
    monkeypatch.setattr("napari_strata.io.tables.CELLS_PER_BLOCK", 4000)
    text = ("#FileFormat=GEMv0.2\n#BinSize=1\n" + gem.to_csv(sep="\t", index=False)).encode()
    (tmp_path / name).write_bytes(gzip.compress(text) if name.endswith("gz") else text)
    found, size = strata.read(tmp_path, bin_size=size), size or 50
    places = [gem[axis] // size * size + size / 2 for axis in "yx"]
    truth = gem.pivot_table("MIDCount", places, "geneID", "sum", fill_value=0)
    np.testing.assert_array_equal(found.to_df().set_axis(found.var["gene_ids"], axis=1)[truth.columns], truth)
    np.testing.assert_array_equal(found.obsm["spatial"][:, ::-1], truth.index.tolist())
    assert (sorted(found.var_names), scene_of(found).microns) == (["NA", "Tbce", "Tbce-1"], 0.5)


def test_a_gem_of_cells_or_of_bins(gem, tmp_path):
    gem.assign(CellID=gem["y"] // 100).to_csv(tmp_path / "cells.gem", sep="\t", index=False)
    found = strata.read(tmp_path / "cells.gem")
    np.testing.assert_allclose(found.obsm["spatial"], gem.groupby(gem["y"] // 100)[["x", "y"]].mean()[1:])
    for unit in (1, 100):
        binned = gem.assign(x=gem["x"] // 100 * unit, y=gem["y"] // 100 * unit)
        (tmp_path / "bins.gem").write_text("#BinSize=100\n" + binned.to_csv(sep="\t", index=False))
        assert strata.read(tmp_path / "bins.gem").obsm["spatial"][:2].tolist() == [[950, 50], [1050, 50]]


def test_slide_seq_curio_and_genes_beside_the_coordinates(section, tmp_path):
    for name in ("puck", "curio"):
        (tmp_path / name).mkdir()
    positions(section, "xcoord", "ycoord").to_csv(tmp_path / "puck/BeadLocationsForR.csv", index_label="barcodes")
    section.to_df().T.astype(int).to_csv(tmp_path / "puck/MappedDGEForR.csv", index_label="Row")
    positions(section, "SPATIAL_1", "SPATIAL_2").to_csv(tmp_path / "curio/S1_MatchedBeadLocation.csv")
    write_matrix(section, tmp_path, "mtx", name="lists")
    names = {
        "matrix.mtx": "MoleculesPerMatchedBead.mtx",
        "features.tsv.gz": "genes.tsv.gz",
        "barcodes.tsv": "barcodes.tsv",
    }
    for old, new in names.items():
        (tmp_path / "lists" / old).rename(tmp_path / f"curio/S1_{new}")
    section.to_df().astype(int).join(positions(section, "x", "y")).to_csv(tmp_path / "all.csv")
    for name in ("puck", "curio", "all.csv"):
        assert_same(strata.read(tmp_path / name), section)


def test_seurats_x_is_asked_about(tmp_path):
    tables(section := random_section(0, "ACGTACGTACGTACGT-{}"), tmp_path)
    positions(section, "y", "x").assign(cell=section.obs_names[::-1])[["x", "y", "cell"]].to_csv(
        tmp_path / "coordinates.csv"
    )
    with pytest.raises(strata.Ambiguous, match=r"Seurat.*x="):
        strata.read(tmp_path)
    assert_same(strata.read(tmp_path, x="y"), section)


def test_a_reference_as_a_table_either_way_round(cells, tmp_path):
    cells, path = cells[:30, :25].copy(), tmp_path / "reference.csv"
    for table in (cells.to_df().T, cells.to_df().join(cells.obs)):
        table.to_csv(path)
        pd.testing.assert_frame_equal((found := strata.read_reference(path)).to_df(), cells.to_df())
    assert list(found.obs["cell_type"]) == list(cells.obs["cell_type"])
    cells.to_df().add_prefix("p", axis=0).add_prefix("q").to_csv(path)
    with pytest.raises(strata.Ambiguous, match="genes_in="):
        strata.read_reference(path)
    assert strata.read_reference(path, genes_in="rows").shape == (25, 30)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("apart", [100, 0])
def test_a_stores_fields_of_view_are_one_section_and_its_samples_several(tmp_path, apart):
    from spatialdata import SpatialData, models, transformations

    local, images, shapes = np.random.default_rng(0).uniform(1, 99, (20, 2)), {}, {}
    for number in range(2):
        systems = {f"own{number}": transformations.Identity()}
        systems["global"] = transformations.Translation([number * apart, 0], ("x", "y"))
        stack = np.full((1, 3, 100, 100), 100 + 50 * number, np.uint8)
        images[f"image{number}"] = models.Image3DModel.parse(stack, dims=tuple("czyx"), transformations={**systems})
        shapes[f"cells{number}"] = models.ShapesModel.parse(local, geometry=0, radius=2, transformations={**systems})
    obs = pd.DataFrame({"region": pd.Categorical(np.repeat(list(shapes), 20)), "cell": np.tile(range(20), 2)})
    table = models.TableModel.parse(ad.AnnData(obs=obs.rename(index=str)), list(shapes), "region", "cell")
    SpatialData(images=images, shapes=shapes, tables={"table": table}).write(tmp_path / "store.zarr")
    found = strata.read(tmp_path / "store.zarr")
    np.testing.assert_allclose(found.obsm["spatial"], np.vstack([local, local + np.array([apart, 0])]))
    picture = scene_of(found)
    backdrop = picture.backdrop(900)
    assert list(backdrop.pixels[backdrop.pixel_under(picture.xy)][:, 0]) == [100] * 20 + [150] * 20
    assert len(picture.frames) == (0 if apart else 2)


@pytest.mark.filterwarnings("ignore")
def test_a_store_without_a_table_or_without_shapes(scattered, tmp_path):
    from spatialdata import SpatialData, models

    SpatialData(tables={"table": models.TableModel.parse(scattered.copy())}).write(tmp_path / "table.zarr")
    assert_same(strata.read(tmp_path / "table.zarr"), scattered)
    spots = models.ShapesModel.parse(scattered.obsm["spatial"], geometry=0, radius=2)
    SpatialData(shapes={"spots": spots}).write(tmp_path / "shapes.zarr")
    np.testing.assert_allclose(strata.read(tmp_path / "shapes.zarr").obsm["spatial"], scattered.obsm["spatial"])
