"""Excel workbooks. Each sheet is a table of its own, with a path such as ``results.xlsx/Counts``."""

from __future__ import annotations

import zipfile
from pathlib import Path

import pandas as pd

from napari_strata.io import limits
from napari_strata.io.files import reading
from napari_strata.io.packed import WORKBOOK_SUFFIXES, plain_name, unpacked


def is_workbook(path: Path) -> bool:
    return plain_name(path).lower().endswith(WORKBOOK_SUFFIXES) and not path.is_dir()


def is_sheet(path: Path) -> bool:
    return is_workbook(path.parent)


def sheets_of(book: Path) -> list[Path]:
    with reading(book, "a workbook"), unpacked(book) as file, _opened(book, file) as opened:
        return [book / str(name) for name in opened.sheet_names]


def sheet_as_csv(sheet: Path, rows: int | None = None) -> str:
    """Every cell as it was typed, so that a sheet goes the way of any other table."""
    with reading(sheet.parent, "a workbook"), unpacked(sheet.parent) as file, _opened(sheet.parent, file) as opened:
        cells = opened.parse(sheet.name, header=None, dtype=object, nrows=rows, na_filter=False)
    return str(cells.to_csv(header=False, index=False, lineterminator="\n"))


def _opened(book: Path, file: Path) -> pd.ExcelFile:
    if zipfile.is_zipfile(file):
        with zipfile.ZipFile(file) as parts:
            limits.check(book, "bytes in a workbook", sum(part.file_size for part in parts.infolist()))
    return pd.ExcelFile(file, engine="calamine")
