"""Puts counts, positions and a picture together as a section."""

from __future__ import annotations

import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from napari_strata import slots
from napari_strata.errors import StrataError
from napari_strata.io import limits
from napari_strata.io.barcodes import Barcodes
from napari_strata.io.tables import as_numbers, read_table, read_text

if TYPE_CHECKING:
    from anndata import AnnData


def find(folder: Path, pattern: str) -> Path | None:
    """The first file whose name ends in the pattern, in any letter case. Downloads often add a prefix."""
    files = sorted(folder.iterdir()) if folder.is_dir() else []
    return next((file for file in files if re.fullmatch(rf"(?i)(?!\.)(.*[-_.])?({pattern})", file.name)), None)


def cell_table(path: Path, *needed: str) -> pd.DataFrame:
    """A table with the needed columns, whatever their letter case there."""
    spelling = {name.lower(): name for name in needed}
    table = read_table(path).rename(columns=lambda name: spelling.get(name.lower(), name))
    if missing := [name for name in needed if name not in table]:
        raise StrataError(f"{path} has no column {missing[0]}; use the file as the instrument wrote it.")
    return table


def assemble(counts: AnnData | None, cells: pd.DataFrame, xy: list[str], path: Path) -> AnnData:
    """``cells``, read from ``path`` and indexed by barcode, has the ``xy`` columns and any others for ``obs``."""
    from anndata import AnnData

    limits.check(path, "spots", len(cells))
    cells = cells.set_axis(cells.index.astype(str).str.strip().rename(None))
    if counts is None:
        if cells.index.has_duplicates:
            raise StrataError(
                f"{path} repeats the barcode {cells.index[cells.index.duplicated()][0]!r}; keep one row for each."
            )
        counts = AnnData(obs=pd.DataFrame(index=cells.index))
    else:
        cells = cells.reset_index(drop=True).reindex(Barcodes(counts.obs_names).rows_in(cells.index, path))
    counts.obsm[slots.SPATIAL] = slots.as_xy(as_numbers(cells[xy], path), f"The coordinates in {path}")
    for name, column in cells.drop(columns=xy).items():
        counts.obs[str(name).replace("/", "_")] = (
            column.astype("category") if column.dtype.kind not in "fiub" else column
        ).array
    return counts


def describe(
    section: AnnData, folder: Path, library: dict[str, Any] | None, microns: float | None, outlines: Path | None
) -> AnnData:
    """Add the picture, the µm in one unit of the coordinates, and where the cell outlines are."""
    library = library or {}
    if microns is not None:
        library["scalefactors"] = library.get("scalefactors", {}) | {"microns_per_pixel": microns}
    if library:
        section.uns[slots.SPATIAL] = {folder.resolve().name: library}
    if outlines is not None:
        slots.record(section, "outlines", path=str(outlines.resolve()))
    return section


def read_affine(path: Path) -> np.ndarray:
    """A 3 × 3 matrix of numbers, separated by commas, semicolons or spaces."""
    text = read_text(path)
    cells = re.split(r"[;\s]+", text.replace(",", ".").strip()) if ";" in text else re.split(r"[,\s]+", text.strip())
    numbers = pd.to_numeric(pd.Series(cells), errors="coerce").dropna().to_numpy(float)
    if len(numbers) != 9 or not abs(np.linalg.det(numbers.reshape(3, 3))) > 0:
        raise StrataError(f"{path} is not an invertible 3 × 3 matrix; export the alignment again.")
    return numbers.reshape(3, 3)
