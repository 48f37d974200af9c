"""Xenium output folders. Coordinates are in µm."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from napari_strata import slots
from napari_strata.io.assemble import assemble, cell_table, describe, find, read_affine
from napari_strata.io.formats import Options
from napari_strata.io.histology import library_of
from napari_strata.io.images import read_slide
from napari_strata.io.matrices import read_matrix
from napari_strata.io.picture import Picture, picture_from
from napari_strata.io.tables import read_json

if TYPE_CHECKING:
    from anndata import AnnData

CELLS = r"cells\.(parquet|csv(\.gz)?)"
XY = ["x_centroid", "y_centroid"]
PIXEL_SIZE = 0.2125  # µm, where experiment.xenium is missing


def claims(path: Path) -> bool:
    folder = _folder(path)
    return bool(find(folder, CELLS) and find(folder, r"cell_feature_matrix(\.h5)?|experiment\.xenium"))


def picture(path: Path, options: Options) -> Picture:
    folder = _folder(path)
    file, cells = _cells(folder)
    library = _library(folder) or {}
    library["scalefactors"] = library.get("scalefactors", {}) | {"microns_per_pixel": 1.0}
    return picture_from(slots.as_xy(cells[XY], f"The coordinates in {file}"), {folder.resolve().name: library})


def read(path: Path, options: Options) -> AnnData:
    folder = _folder(path)
    file, cells = _cells(folder)
    matrix = find(folder, r"cell_feature_matrix\.h5") or find(folder / "cell_feature_matrix", r"matrix\.mtx(\.gz)?")
    section = assemble(matrix and read_matrix(matrix), cells, XY, file)
    return describe(section, folder, _library(folder), 1.0, find(folder, r"cell_boundaries\.(parquet|csv(\.gz)?)"))


def _cells(folder: Path) -> tuple[Path, pd.DataFrame]:
    file = find(folder, CELLS)
    assert file is not None
    cells = cell_table(file, "cell_id", *XY)
    names = cells.pop("cell_id").map(lambda name: name.decode() if isinstance(name, bytes) else name)
    return file, cells.set_axis(names)


def _folder(path: Path) -> Path:
    return path.parent if path.suffix == ".xenium" else path / "outs" if (path / "outs").is_dir() else path


def _library(folder: Path) -> dict[str, Any] | None:
    """An aligned H&E or immunofluorescence image if there is one, and otherwise the morphology image."""
    experiment = find(folder, r"experiment\.xenium")
    pixel_size = float((read_json(experiment) if experiment else {}).get("pixel_size", PIXEL_SIZE))
    for stain in ("he", "if"):
        image, alignment = find(folder, rf"{stain}_image\.(ome\.)?tiff?"), find(folder, rf"{stain}_imagealignment\.csv")
        if image and alignment:  # the matrix leads to the morphology image's pixels
            return library_of(
                read_slide(image), image, placement=np.diag([pixel_size, pixel_size, 1]) @ read_affine(alignment)
            )
    image = (
        find(folder / "morphology_focus", r".*\.tiff?")
        or find(folder, r"morphology_(focus|mip)\.ome\.tiff?")
        or find(folder, r"morphology\.ome\.tiff?")
    )
    return None if image is None else library_of(read_slide(image), image, scale=1 / pixel_size)
