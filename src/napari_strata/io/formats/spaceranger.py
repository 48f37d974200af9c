"""Space Ranger output: Visium and Visium HD, as written or flattened with prefixes as GEO serves it."""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from napari_strata import slots
from napari_strata.errors import StrataError, choose
from napari_strata.io.assemble import assemble
from napari_strata.io.formats import Options
from napari_strata.io.images import read_slide
from napari_strata.io.matrices import find_matrix, read_matrix
from napari_strata.io.picture import Picture, picture_from
from napari_strata.io.tables import as_numbers, read_json, read_table

if TYPE_CHECKING:
    from anndata import AnnData

POSITION_COLUMNS = ("barcode", "in_tissue", *slots.GRID, "pxl_row_in_fullres", "pxl_col_in_fullres")
XY = ["pxl_col_in_fullres", "pxl_row_in_fullres"]
POSITIONS = re.compile(r"(?!\.)(.*)tissue_positions(_list)?\.(csv|tsv|txt|parquet)(\.gz)?", re.IGNORECASE)
USUAL_BIN = 8


@dataclass(frozen=True)
class _Run:
    positions: Path
    prefix: str

    @property
    def outs(self) -> Path:
        folder = self.positions.parent.resolve()
        return folder.parent if folder.name.lower().endswith("spatial") else folder

    def beside(self, pattern: str) -> Path | None:
        """Visium HD may keep its images once, two folders up."""
        folders = [
            self.positions.parent,
            *([self.outs.parents[1] / "spatial"] if self.outs.parent.name == "binned_outputs" else []),
        ]
        return next(
            (
                file
                for folder in folders
                for file in sorted(folder.glob(f"*{pattern}"))
                if file.name.startswith(self.prefix) and file.name[0] != "." and file.exists()
            ),
            None,
        )


def claims(path: Path) -> bool:
    return bool(_bins(path) or _runs(path))


def picture(path: Path, options: Options) -> Picture:
    positions = _positions(_run(path, options).positions)
    return picture_from(positions.loc[positions["in_tissue"] != 0, XY].to_numpy(), libraries(path, options))


def read(path: Path, options: Options) -> AnnData:
    run = _run(path, options)
    matrix = find_matrix(run.outs, run.prefix) or (
        find_matrix(run.outs) if run.outs != run.positions.parent.resolve() else None
    )
    section = assemble(matrix and read_matrix(matrix), _positions(run.positions), XY, run.positions)
    section.uns[slots.SPATIAL] = libraries(path, options)
    in_tissue = (section.obs["in_tissue"] != 0).to_numpy()
    return section if in_tissue.all() else section[in_tissue].copy()


def libraries(path: Path, options: Options) -> dict[str, Any]:
    """The images and scale factors as scanpy keeps them."""
    run = _run(path, options)
    slides = {name: read_slide(file) for name in ("hires", "lowres") if (file := run.beside(f"tissue_{name}_image.*"))}
    file = run.beside("scalefactors_json.json*")
    factors = {} if file is None else read_json(file)
    for key in (f"tissue_{name}_scalef" for name in slides):
        if not isinstance(factors.get(key), int | float) or not factors[key] > 0:
            fault = (
                f"{file} gives no {key}" if file else f"{run.positions.with_name('scalefactors_json.json')} is missing"
            )
            raise StrataError(f"{fault}; without it the spots cannot be placed on the image.")
    folder = next(
        folder
        for folder in (run.outs, *run.outs.parents)
        if not re.fullmatch(r"outs|binned_outputs|square_\d+um", folder.name)
    )
    images = {name: np.asarray(slide.levels[0]) for name, slide in slides.items()}
    return {run.prefix.strip("_-.") or folder.name: {"images": images, "scalefactors": factors}}


def with_true_pixel_names(table: pd.DataFrame) -> pd.DataFrame:
    """Early versions of scanpy wrote each pixel column under the other's name.

    Such a table names the column first, where Space Ranger has the row, and that column follows the grid's rows.
    """
    names = [*XY, *slots.GRID]
    if not set(names) <= set(table) or list(table).index(XY[0]) > list(table).index(XY[1]):
        return table
    follows = table[names].apply(pd.to_numeric, errors="coerce").corr()
    is_swapped = follows.loc[XY[0], "array_row"] > 0.9 and follows.loc[XY[1], "array_col"] > 0.9
    return table.rename(columns=dict(zip(XY, XY[::-1], strict=True))) if is_swapped else table


def _bins(path: Path) -> dict[int, Path]:
    folders = [
        found
        for root in (path, path / "binned_outputs", path / "outs/binned_outputs")
        for found in root.glob("square_*um")
    ]
    return {int(size): folder for folder in folders if (size := folder.name[7:-2]).isdigit() and _runs(folder)}


def _runs(path: Path) -> dict[str, _Run]:
    if path.name.endswith("feature_bc_matrix.h5"):
        path = path.parent
    for pattern in ("*spatial/*", "outs/spatial/*", "*"):
        found = [
            (match[1], file)
            for file in sorted(path.glob(pattern), reverse=True)
            if (match := POSITIONS.fullmatch(file.name))
        ]
        if found:
            return {
                (prefix or file.parent.name.removesuffix("spatial")).strip("_-."): _Run(file, prefix)
                for prefix, file in found[::-1]
            }
    return {}


def _run(path: Path, options: Options) -> _Run:
    if bins := _bins(path):
        size = options.bin_size or min(bins, key=lambda size: abs(np.log(size / USUAL_BIN)))
        path = bins[choose(path, "bin sizes", "bin_size", size, sorted(bins))]
    runs = _runs(path)
    return runs[choose(path, "samples", "sample", options.sample if len(runs) > 1 else None, list(runs))]


def _positions(file: Path) -> pd.DataFrame:
    table = with_true_pixel_names(read_table(file).rename(columns=lambda name: name.lower().replace(" ", "_")))
    if not set(POSITION_COLUMNS[1:]) <= set(table.columns):
        if table.shape[1] != len(POSITION_COLUMNS):
            raise StrataError(f"{file} lacks Space Ranger's columns; it needs {', '.join(POSITION_COLUMNS)}.")
        table = table.set_axis(POSITION_COLUMNS, axis=1)
    positions = as_numbers(table[list(POSITION_COLUMNS[1:])], file).set_axis(table.get("barcode", table.iloc[:, 0]))
    positions = positions[~(positions["in_tissue"] > 1)].dropna(how="all")  # totals and notes under the table
    if (broken := positions.isna().any(axis=1)).any():
        raise StrataError(f"{file} lacks a number in the row of {broken.idxmax()!r}; copy the file again.")
    if not positions["in_tissue"].any():
        raise StrataError(f"{file} has no spot with in_tissue = 1; align the tissue in Loupe Browser first.")
    return positions.astype(dict.fromkeys(POSITION_COLUMNS[1:4], np.int64))
