"""Any section written in a supported layout reads back the same."""

import gzip
import json
import shutil

import anndata as ad
import numpy as np
import pandas as pd
import pytest
import shapely
import tifffile
from helpers import SHARED, needs_real_data, write_matrix, write_spaceranger
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from scipy import sparse

import napari_strata as strata
from napari_strata.io.outlines import outline_segments
from napari_strata.io.picture import picture_of

SQUARE = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]])


def random_section(seed, names="{}"):
    rng = np.random.default_rng(seed)
    n, genes = rng.integers(4, 30), rng.integers(3, 12)
    section = ad.AnnData(sparse.csr_matrix(rng.poisson(2, (n, genes)).astype(np.float32)))
    section.obs_names = [names.format(number) for number in rng.permutation(100)[:n] + 1]
    section.var_names = [f"Gene{number}" for number in range(genes)]
    section.obsm["spatial"] = rng.uniform(-50, 4000, (n, 2)).round(4) + 0.00005
    return section


def positions(section, *columns):
    return pd.DataFrame(section.obsm["spatial"], section.obs_names, list(columns))[::-1]


def with_control(section, name):
    return section.to_df().astype(int).assign(**{name: 7})


def corners(section):
    return (section.obsm["spatial"][:, None] + SQUARE).reshape(-1, 2), section.obs_names.repeat(4)


def xenium(section, folder):
    counts = with_control(section, "NegControlProbe_00042")
    write_matrix(
        ad.AnnData(counts),
        folder,
        name="cell_feature_matrix",
        kinds=["Gene Expression"] * section.n_vars + ["Negative Control Probe"],
    )
    positions(section, "x_centroid", "y_centroid").to_csv(folder / "cells.csv.gz", index_label="cell_id")
    xy, names = corners(section)
    pd.DataFrame({"cell_id": names, "vertex_x": xy[:, 0], "vertex_y": xy[:, 1]}).to_parquet(
        folder / "cell_boundaries.parquet"
    )


def merscope(section, folder):
    with_control(section, "Blank-3").to_csv(folder / "cell_by_gene.csv", index_label="cell")
    positions(section, "center_x", "center_y").to_csv(folder / "cell_metadata.csv", index_label="EntityID")
    shapes = [shapely.MultiPolygon([shapely.Polygon(xy + SQUARE)]).wkb for xy in section.obsm["spatial"]]
    pd.DataFrame({"EntityID": section.obs_names.astype(np.int64), "Geometry": shapes}).to_parquet(
        folder / "cell_boundaries.parquet"
    )


def cosmx(section, folder):
    def save(table, name, cell="cell_ID"):
        table.set_axis(pd.MultiIndex.from_tuples([key.split("_") for key in table.index], names=["fov", cell])).to_csv(
            folder / name
        )

    counts = with_control(section, "NegPrb1")
    save(pd.concat([counts[:1].set_axis(["3_0"]), counts]), "Run_exprMat_file.csv")
    save(positions(section, "CenterX_global_px", "CenterY_global_px"), "Run_metadata_file.csv")
    save(pd.DataFrame(*corners(section), ["x_global_px", "y_global_px"]), "Run-polygons.csv", "cellID")


def assert_same(found, section):
    assert sorted(found.obs_names) == sorted(section.obs_names)
    pd.testing.assert_frame_equal(found.to_df().loc[section.obs_names], section.to_df())
    np.testing.assert_allclose(found[section.obs_names].obsm["spatial"], section.obsm["spatial"])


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
    assert picture_of(found).histologies[0].pixels.shape == (800, 1000, 3)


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
    assert picture_of(found).histologies
    assert list(found.obs["domain"]) == list(section.obs["domain"])


def marked(xy, shape, dtype=np.uint8):
    """A dark picture with a bright square at each (x, y)."""
    pixels = np.zeros(shape, dtype)
    for x, y in np.asarray(xy, dtype=int):
        pixels[max(y - 20, 0) : y + 20, max(x - 20, 0) : x + 20] = np.iinfo(dtype).max // 2 + 100
    return pixels


def brightness_under_spots(section):
    picture = picture_of(section)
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
    (full,) = picture_of(found).histologies[0].levels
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
    assert np.asarray(picture_of(scattered).histologies[0].levels[0][:50, :50]).dtype == np.uint8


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
    assert picture_of(found).spot_diameter == 6


def test_repeated_genes_are_kept_and_ambiguous_columns_are_asked_about(tmp_path):
    (tmp_path / "spots.csv").write_text("spot,x,y,pixel_x,pixel_y\na,1,2,10,20\nb,3,4,30,40\n")
    (tmp_path / "counts.csv").write_text("spot,Ptp4a1,Ptp4a1\nrun_b,1,2\nrun_a,3,4\n")
    with pytest.raises(strata.Ambiguous, match="x, pixel_x"):
        strata.read(tmp_path)
    found = strata.read(tmp_path, x="pixel_x")
    assert found.X.toarray().tolist() == [[1, 2], [3, 4]]
    assert found.obsm["spatial"].tolist() == [[30, 40], [10, 20]]


@pytest.mark.parametrize(("name", "advice"), [("object.rds", "write.csv"), ("run.cloupe", "Space Ranger folder")])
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
    assert len(picture_of(found).histologies) == pictures
    strata.write(found, tmp_path / "saved.h5ad")
