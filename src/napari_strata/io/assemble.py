"""Puts counts, positions and a picture together as a section."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from napari_strata.core import slots
from napari_strata.core.errors import Ambiguous, StrataError
from napari_strata.core.notes import note
from napari_strata.io import limits
from napari_strata.io.barcodes import Barcodes
from napari_strata.io.count_tables import TOTAL
from napari_strata.io.headers import no_spot
from napari_strata.io.labels import typed
from napari_strata.io.numbers import as_numbers
from napari_strata.io.samples.names import POSITIONS, Match
from napari_strata.io.samples.sample import Sample
from napari_strata.io.tables import peek, read_table
from napari_strata.io.text import read_text

if TYPE_CHECKING:
    from anndata import AnnData


def cell_table(path: Path, *needed: str, **options: bool) -> pd.DataFrame:
    """A table with the needed columns, whatever their letter case there."""
    table = read_table(path, no_spot, **options)
    spelling = {name.lower(): name for name in needed if name not in table}
    table = table.rename(columns=lambda name: spelling.get(name.lower(), name))
    if missing := [name for name in needed if name not in table]:
        raise StrataError(f"{path} has no column {missing[0]}; use the file as the instrument wrote it.")
    return table


def unless_it_lacks(columns: list[str], file: Path, match: Match | None) -> Match | None:
    """A table that is only named like an instrument's positions is someone else's.

    One that cannot be read keeps its role, so that the attempt says what is wrong with it.
    """
    if match is None or match.role != POSITIONS or (head := peek(file)) is None:
        return match
    return match if {name.lower() for name in columns} <= {name.lower() for name in head.names} else None


def assemble(counts: AnnData | None, cells: pd.DataFrame, xy: list[str], path: Path) -> AnnData:
    """``cells``, read from ``path`` and indexed by barcode, has the ``xy`` columns and any others for ``obs``.

    The section has the spots that have counts, in their order, and without counts all of them.
    """
    from anndata import AnnData

    limits.check(path, "spots", len(cells))
    cells = cells.set_axis([name.strip() for name in cells.index.astype(str)])
    cells = cells[~cells.index.str.fullmatch(TOTAL)] if len(cells) and re.fullmatch(TOTAL, cells.index[-1]) else cells
    cells = cells.assign(**as_numbers(cells[xy], path))
    if counts is None:
        if cells.index.has_duplicates:
            raise StrataError(
                f"{path} repeats the barcode {cells.index[cells.index.duplicated()][0]!r}; keep one row for each."
            )
        counts = AnnData(obs=pd.DataFrame(index=cells.index))
    else:
        rows = Barcodes(counts.obs_names).rows_in(cells.index, path, of_counts=True)
        _note_unmatched(cells, rows, path)
        cells = cells.reset_index(drop=True).reindex(rows)
    counts.obsm[slots.SPATIAL] = slots.as_xy(cells[xy], f"The coordinates in {path}")
    for name, column in cells.drop(columns=xy).items():
        counts.obs[str(name).replace("/", "_")] = (column if column.dtype.kind in "fiub" else typed(column, path)).array
    return counts


def _note_unmatched(cells: pd.DataFrame, rows: np.ndarray, path: Path) -> None:
    if unplaced := (rows < 0).sum():
        note(f"{unplaced:,} of the {len(rows):,} spots with counts have no position in {path}, and take no part.")
    without_counts = ~slots.is_off_tissue(cells["in_tissue"]) if "in_tissue" in cells else np.full(len(cells), True)
    without_counts[rows[rows >= 0]] = False
    if without_counts.any():
        note(f"{without_counts.sum():,} of the spots in {path} have no counts, and are left out.")


def describe(section: AnnData, sample: Sample, library: dict[str, Any], microns: float | None) -> AnnData:
    """Add the picture, the µm in one unit of the coordinates, and where the cell outlines are."""
    if library := with_microns(library, microns):
        slots.set_library(section, sample.library, library)
    if outlines := sample.file("outlines"):
        slots.record(section, "outlines", path=str(outlines.resolve()))
    return section


def with_microns(library: dict[str, Any], microns: float | None) -> dict[str, Any]:
    if microns is None:
        return library
    return library | {"scalefactors": library.get("scalefactors", {}) | {"microns_per_pixel": microns}}


@contextmanager
def sparing_the_section() -> Iterator[None]:
    """A picture that cannot be read or placed costs only itself."""
    try:
        yield
    except Ambiguous:
        raise
    except StrataError as error:
        note(f"A picture is left out: {error}")


def read_affine(path: Path) -> np.ndarray:
    """A 3 × 3 matrix of numbers, separated by commas, semicolons or spaces."""
    text = read_text(path)
    cells = re.split(r"[;\s]+", text.replace(",", ".").strip()) if ";" in text else re.split(r"[,\s]+", text.strip())
    numbers = pd.to_numeric(pd.Series(cells), errors="coerce").dropna().to_numpy(float)
    if len(numbers) != 9 or not abs(np.linalg.det(numbers.reshape(3, 3))) > 0:
        raise StrataError(f"{path} is not an invertible 3 × 3 matrix; export the alignment again.")
    return numbers.reshape(3, 3)
