"""Space Ranger output folders."""

from __future__ import annotations

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from PIL import Image

from napari_strata import slots
from napari_strata.errors import StrataError
from napari_strata.io.barcodes import Barcodes
from napari_strata.io.files import reading
from napari_strata.io.matrices import find_matrix, read_matrix
from napari_strata.io.picture import Picture, picture_from
from napari_strata.io.tables import as_numbers, read_table, read_text

if TYPE_CHECKING:
    from anndata import AnnData

POSITION_COLUMNS = ("barcode", "in_tissue", *slots.GRID, "pxl_row_in_fullres", "pxl_col_in_fullres")
XY = ["pxl_col_in_fullres", "pxl_row_in_fullres"]


def claims(path: Path) -> bool:
    return _positions_file(path) is not None


def picture(path: Path) -> Picture:
    positions, libraries = _spatial(path)
    return picture_from(positions.loc[positions["in_tissue"] != 0, XY].to_numpy(), libraries)


def read(path: Path) -> AnnData:
    from anndata import AnnData

    positions, libraries = _spatial(path)
    matrix = find_matrix(_outs(path))
    if matrix is None:
        section = AnnData(obs=pd.DataFrame(index=positions.index))
    else:
        section = read_matrix(matrix)
        rows = Barcodes(section.obs_names).rows_in(positions.index, _positions_file(path) or path)
        positions = positions.reset_index(drop=True).reindex(rows)
    for column in ("in_tissue", *slots.GRID):
        values = positions[column].to_numpy()
        section.obs[column] = values if np.isnan(values).any() else values.astype(np.int64)
    section.obsm[slots.SPATIAL] = positions[XY].to_numpy()
    section.uns[slots.SPATIAL] = libraries
    in_tissue = positions["in_tissue"].to_numpy() != 0
    return section if in_tissue.all() else section[in_tissue].copy()


def _positions_file(path: Path) -> Path | None:
    for folder in (path / "spatial", path / "outs" / "spatial", path):
        for pattern in ("tissue_positions.*", "tissue_positions_list.*"):
            if found := sorted(folder.glob(pattern)):
                return found[0]
    return None


def _outs(path: Path) -> Path:
    folder = (_positions_file(path) or path).parent
    return folder.resolve().parent if folder.resolve().name == "spatial" else folder


def _spatial(path: Path) -> tuple[pd.DataFrame, dict[str, Any]]:
    """The positions, and the images and scale factors as scanpy keeps them."""
    file = _positions_file(path)
    assert file is not None
    images = {name: found for name in ("hires", "lowres") for found in file.parent.glob(f"tissue_{name}_image.*")}
    factors = _scale_factors(file.with_name("scalefactors_json.json"), needed=list(images))
    library = {"images": {name: _image(found) for name, found in images.items()}, "scalefactors": factors}
    outs = _outs(path).resolve()
    return _positions(file), {(outs.parent if outs.name == "outs" else outs).name: library}


def _positions(file: Path) -> pd.DataFrame:
    table = read_table(file).rename(columns=lambda name: name.lower().replace(" ", "_"))
    if set(POSITION_COLUMNS[1:]) <= set(table.columns):
        barcodes = table["barcode"] if "barcode" in table else table.iloc[:, 0]
    elif table.shape[1] == len(POSITION_COLUMNS):
        table = table.set_axis(POSITION_COLUMNS, axis=1)
        barcodes = table["barcode"]
    else:
        raise StrataError(f"{file} lacks Space Ranger's columns; it needs {', '.join(POSITION_COLUMNS)}.")
    positions = as_numbers(table[list(POSITION_COLUMNS[1:])], file).set_axis(barcodes.astype(str).str.strip().tolist())
    positions = positions[~(positions["in_tissue"] > 1)].dropna(how="all")  # totals and notes under the table
    if positions.index.has_duplicates:
        raise StrataError(
            f"{file} repeats the barcode {positions.index[positions.index.duplicated()][0]!r}; keep one row for each."
        )
    if (broken := positions.isna().any(axis=1)).any():
        raise StrataError(f"{file} lacks a number in the row of {broken.idxmax()!r}; copy the file again.")
    if not positions["in_tissue"].any():
        raise StrataError(f"{file} has no spot with in_tissue = 1; align the tissue in Loupe Browser first.")
    return positions


def _scale_factors(file: Path, needed: list[str]) -> dict[str, float]:
    if not file.exists():
        if needed:
            raise StrataError(f"{file} is missing; without it the spots cannot be placed on the image.")
        return {}
    with reading(file, "JSON"):
        factors = dict(json.loads(read_text(file)))
    for key in (f"tissue_{name}_scalef" for name in needed):
        if not isinstance(factors.get(key), int | float) or not factors[key] > 0:
            raise StrataError(f"{file} gives no {key}; without it the spots cannot be placed on the image.")
    return factors


def _image(file: Path) -> np.ndarray:
    with reading(file, "an image"), Image.open(file) as image:
        return np.asarray(image.convert("RGB"))
