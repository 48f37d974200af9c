"""SingleCellExperiment and SpatialExperiment."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from napari_strata.core import slots
from napari_strata.core.errors import StrataError, choose
from napari_strata.io.assemble import sparing_the_section
from napari_strata.io.formats.spaceranger import with_true_pixel_names
from napari_strata.io.histology import library_of
from napari_strata.io.images import read_slide
from napari_strata.io.r.values import Value

if TYPE_CHECKING:
    from anndata import AnnData

PIXELS = ["pxl_col_in_fullres", "pxl_row_in_fullres"]


def claims(value: Value) -> bool:
    return bool(value["assays"] and value["colData"])


def table_of(experiment: Value, path: Path, assay: str | None) -> AnnData:
    """One assay, by default the counts, with the columns' and rows' data and the reduced dimensions."""
    from anndata import AnnData

    stored = experiment["assays"]["data"] or experiment["assays"].entry("data")  # an environment until 2019
    assays = stored.entries or {"counts": stored["listData"].items[0]}
    usual = next((name for name in ("counts", "X", "logcounts") if name in assays), None)
    counts = assays[choose(path, "assays", "sample", assay or usual, list(assays))].cells_by_genes()
    ranges = experiment["rowRanges"]
    genes = experiment["NAMES"] or ranges["partitioning"]["NAMES"] or ranges["ranges"]["NAMES"]
    cells, genes = (
        pd.Index(names.array if names else np.arange(1, size + 1)).astype(str)
        for names, size in zip((experiment["colData"]["rownames"], genes), counts.shape, strict=True)
    )
    var = (ranges or experiment)["elementMetadata"].frame(genes)
    table = AnnData(counts, experiment["colData"].frame(cells), var)
    for name, reduced in (experiment["int_colData"].entry("reducedDims") or experiment["reducedDims"]).entries.items():
        values = reduced.shaped if reduced["dim"] else reduced.frame(cells).select_dtypes("number").to_numpy()
        table.obsm[name if name == slots.SPATIAL else f"X_{name}"] = values
    return table


def place(section: AnnData, experiment: Value, path: Path) -> None:
    """With the most detailed picture of each sample."""
    if not len((stored := experiment["int_colData"].entry("spatialCoords")).array):
        return
    positions = pd.DataFrame(stored.shaped, columns=stored.names_along(1) if stored["dimnames"] else None)
    if set(PIXELS) <= set(positions):
        grid = {name: column.to_numpy() for name, column in section.obs.filter(slots.GRID).items()}
        positions = with_true_pixel_names(positions.assign(**grid))[PIXELS]
    section.obsm[slots.SPATIAL] = positions.to_numpy(float)
    pictures = experiment["int_metadata"].entry("imgData")
    samples, scales = (pictures.entry(name).array for name in ("sample_id", "scaleFactor"))
    for row in np.argsort(-np.nan_to_num(scales)):
        if samples[row] not in slots.libraries(section):
            with sparing_the_section():
                scale = scales[row] if scales[row] > 0 else 1
                slots.set_library(section, samples[row], _library(pictures.entry("data").items[row], scale, path))


def _library(picture: Value, scale: float, path: Path) -> dict[str, Any]:
    from PIL import ImageColor

    if raster := picture["image"]:  # colours as text, row by row
        codes, colours = pd.factorize(raster.array, use_na_sentinel=False)
        names = [name[:7] if str(name).startswith("#") else name for name in colours]
        palette = [
            ImageColor.getrgb(name if str(name)[0] == "#" or name in ImageColor.colormap else "white") for name in names
        ]
        pixels = np.array(palette, np.uint8)[codes].reshape(*raster["dim"].array, 3)
        return {"images": {"hires": pixels}, "scalefactors": {"tissue_hires_scalef": scale}}
    if not picture["path"]:
        raise StrataError(f"{path} has only its web address, which is not followed; add the picture yourself.")
    if not (file := path.parent / picture["path"].array[0]).is_file():
        raise StrataError(f"{path} has only its path, {file}, which is missing; add the picture yourself.")
    return library_of(read_slide(file), file, scale)
