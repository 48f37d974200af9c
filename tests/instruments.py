"""Small random sections, written as instruments and archives lay them out."""

import json
import warnings

import anndata as ad
import numpy as np
import pandas as pd
import shapely
from helpers import POSITIONS_HEADER, write_matrix
from PIL import Image
from scipy import sparse

import napari_strata as strata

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


def xenium(section, folder, prefix=""):
    counts, kinds = with_control(section, "NegControlProbe_00042"), ["Gene Expression"] * section.n_vars
    write_matrix(ad.AnnData(counts), folder, name=f"{prefix}cell_feature_matrix", kinds=[*kinds, "Negative Control"])
    positions(section, "x_centroid", "y_centroid").to_csv(folder / f"{prefix}cells.csv.gz", index_label="cell_id")
    xy, names = corners(section)
    outlines = pd.DataFrame({"cell_id": names, "vertex_x": xy[:, 0], "vertex_y": xy[:, 1]})
    outlines.to_parquet(folder / f"{prefix}cell_boundaries.parquet")


def merscope(section, folder, prefix=""):
    with_control(section, "Blank-3").to_csv(folder / f"{prefix}cell_by_gene.csv", index_label="cell")
    positions(section, "center_x", "center_y").to_csv(folder / f"{prefix}cell_metadata.csv", index_label="EntityID")
    shapes = [shapely.MultiPolygon([shapely.Polygon(xy + SQUARE)]).wkb for xy in section.obsm["spatial"]]
    outlines = pd.DataFrame({"EntityID": section.obs_names.astype(np.int64), "Geometry": shapes})
    outlines.to_parquet(folder / f"{prefix}cell_boundaries.parquet")


def cosmx(section, folder, prefix="Run_", **columns):
    """Its y grows upward."""

    def save(table, name, cell="cell_ID"):
        index = pd.MultiIndex.from_tuples([key.split("_") for key in table.index], names=["fov", cell])
        table.set_axis(index).to_csv(folder / name)

    section, y = section.copy(), section.obsm["spatial"][:, 1]
    section.obsm["spatial"][:, 1] = y.min() + y.max() - y
    counts = with_control(section, "NegPrb1")
    save(pd.concat([counts[:1].set_axis(["3_0"]), counts]), f"{prefix}exprMat_file.csv")
    save(positions(section, "CenterX_global_px", "CenterY_global_px").assign(**columns), f"{prefix}metadata_file.csv")
    save(pd.DataFrame(*corners(section), ["x_global_px", "y_global_px"]), f"{prefix[:-1]}-polygons.csv", "cellID")


def visium_table(section):
    grid = {"in_tissue": 1, "array_row": np.arange(section.n_obs), "array_col": 0}
    table = positions(section, "pxl_col_in_fullres", "pxl_row_in_fullres").assign(**grid)
    return table[POSITIONS_HEADER].rename_axis("barcode")


def visium_pictures(folder, prefix="", colour="pink"):
    folder.mkdir(parents=True, exist_ok=True)
    Image.new("RGB", (50, 50), colour).save(folder / f"{prefix}tissue_hires_image.png")
    (folder / f"{prefix}scalefactors_json.json").write_text(json.dumps({"tissue_hires_scalef": 0.01}))


def visium(section, folder, prefix=""):
    visium_pictures(folder / f"{prefix}spatial")
    visium_table(section).to_csv(folder / f"{prefix}spatial/tissue_positions.csv")
    write_matrix(section, folder, name=f"{prefix}filtered_feature_bc_matrix")


def flat_visium(section, folder, prefix=""):
    """As GEO serves it."""
    visium_pictures(folder, prefix)
    visium_table(section).to_csv(folder / f"{prefix}tissue_positions_list.csv.gz", header=False)
    write_matrix(section, folder, "mtx", name="lists")
    for file in (folder / "lists").iterdir():
        file.rename(folder / f"{prefix}{file.name}")
    (folder / "lists").rmdir()


def tables(section, folder, prefix=""):
    positions(section, "x", "y").to_csv(folder / f"{prefix}coordinates.csv", index_label="barcode")
    section.to_df().astype(int).T.to_csv(folder / f"{prefix}counts.csv", index_label="gene")


def slide_seq(section, folder, prefix=""):
    positions(section, "xcoord", "ycoord").to_csv(folder / f"{prefix}bead_locations.csv", index_label="barcodes")
    section.to_df().astype(int).T.to_csv(folder / f"{prefix}digital_expression.txt.gz", sep="\t", index_label="GENE")


# Each layout, with a pattern for the names of its spots.
LAYOUTS = {
    visium: "ACGTACGTACGTACGT-{}", flat_visium: "ACGTACGTACGTACGT-{}", xenium: "aaab{}-1",
    merscope: "112824700230101{:03}", cosmx: "3_{}", tables: "spot{}", slide_seq: "bead{}",
}  # fmt: skip


def said(call):
    """The call's result, and its notes as one text."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        result = call()
    return result, " ".join(str(each.message) for each in caught if each.category is strata.StrataWarning)


def assert_same(found, section):
    assert sorted(found.obs_names) == sorted(section.obs_names)
    pd.testing.assert_frame_equal(found.to_df().loc[section.obs_names], section.to_df())
    np.testing.assert_allclose(found[section.obs_names].obsm["spatial"], section.obsm["spatial"])
