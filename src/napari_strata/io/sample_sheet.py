"""A table with a row for each section, as people type it: its name, where it lies, and what is known of it."""

from __future__ import annotations

import re
from pathlib import Path

import pandas as pd

from napari_strata.core import slots
from napari_strata.core.errors import StrataError
from napari_strata.core.notes import listed, note
from napari_strata.io.files import section_name
from napari_strata.io.headers import UNNAMED
from napari_strata.io.labels import typed
from napari_strata.io.tables import peek, read_table, table_name

PATH = "path"
_PATH = re.compile(r"(\w+[ _.]?)?(path|folder|file|dir|directory|location|outs)([ _.]?name)?s?", re.IGNORECASE)
_NAMES = ("section", "library", "sample", "slice", "name", "slide", "id")  # the likeliest first
LARGEST_SHEET = 5_000_000  # bytes; a larger table is about spots


def is_sample_sheet(path: Path) -> bool:
    """Whether it is a small table with a column of paths."""
    if not (table_name(path) and path.is_file() and path.stat().st_size < LARGEST_SHEET):
        return False
    try:
        head = peek(path)
        return (head is None or len(head.names) < 100) and _path_column(_cells(path), path) is not None
    except StrataError:
        return False


def read_sample_sheet(path: Path) -> pd.DataFrame:
    """Indexed by the sections' names. Where it says where they lie, the column ``path`` has that in full."""
    cells = _cells(path)
    where = _path_column(cells, path)
    headers = {re.sub(r"[ _.]?(id|name)$", "", name.lower()) or name.lower(): name for name in cells.columns[::-1]}
    named = [headers[word] for word in _NAMES if word in headers]
    naming = next((name for name in named if cells[name].notna().all() and cells[name].is_unique), None)
    if naming is None and (named or where is None):
        naming = named[0] if named else str(cells.columns[0])
    table = pd.DataFrame(index=cells.index)
    if where is not None:
        if (lacking := cells[cells[where].isna()]).size:
            raise StrataError(f"{path} gives no {where} for {lacking.iloc[0].dropna().iloc[0]!r}; fill it in.")
        table[PATH] = [str(_located(text, path)) for text in cells[where]]
    for header in cells.columns.drop([where, naming], errors="ignore"):
        name = header.lower() if header.lower() in (slots.CONDITION, slots.DONOR) else header.replace("/", "_")
        table[name] = typed(_spelt_alike(cells[header], path), path)
    names = cells[naming] if naming and naming != where else pd.Series([None] * len(cells), cells.index)
    if where is None and names.isna().any():
        raise StrataError(f"{path} has a row without a name under {naming!r}; fill it in.")
    table.index = pd.Index(
        [section_name(Path(table[PATH][row])) if pd.isna(name) else name for row, name in names.items()],
        name=slots.SECTION,
    )
    if table.index.has_duplicates:
        repeated = table.index[table.index.duplicated()].unique()
        raise StrataError(f"{path} names {listed(list(map(repr, repeated)))} twice; give each section its own name.")
    return table


def _cells(path: Path) -> pd.DataFrame:
    table = read_table(path, as_text=True, has_header=True, row_for_each_spot=False)
    table = table.map(lambda cell: None if pd.isna(cell) else str(cell).strip() or None).astype(object)
    table = table[~table.iloc[:, 0].fillna("").str.startswith("#")].dropna(how="all").dropna(how="all", axis=1)
    if table.empty or len(table) > slots.MOST_TYPES:
        raise StrataError(f"{path} has {len(table):,} rows; a sample sheet has 1 to {slots.MOST_TYPES:,}.")
    is_numbering = table.columns[0].startswith(UNNAMED) and table.iloc[:, 0].fillna("").str.isdigit().all()
    return table.iloc[:, 1:] if is_numbering and table.shape[1] > 1 else table  # as R and pandas number the rows


def _path_column(cells: pd.DataFrame, sheet: Path) -> str | None:
    """By its header, or else the one that names what lies beside the sheet."""
    headed = [name for name in cells if _PATH.fullmatch(name) and not re.match("image|picture|profile", name.lower())]
    found = [
        name
        for name in (*headed, *cells)
        if cells[name].dropna().is_unique and all(_exists(_located(text, sheet)) for text in cells[name].dropna())
    ]
    return next(iter(found or (headed if len(cells.columns) < 30 else [])), None)


def _located(text: str, sheet: Path) -> Path:
    """From the sheet's folder. A sheet that was typed on Windows works elsewhere too."""
    text = text.strip("\"'")
    ways = [sheet.absolute().parent / Path(each).expanduser() for each in (text, text.replace("\\", "/"))]
    return next(filter(_exists, [*ways, Path(f"{ways[1]}.h5ad")]), ways[1])


def _exists(path: Path) -> bool:
    try:
        return path.exists()
    except (OSError, ValueError):  # a remark that is too long for a name
        return False


def _spelt_alike(column: pd.Series, sheet: Path) -> pd.Series:
    """``Control`` and ``control`` are one condition, or a slip would silently cost a replicate."""
    folded = column.str.casefold()
    usual = folded.map(column.groupby(folded).agg(lambda texts: texts.value_counts(sort=False).idxmax()))
    if len(slips := column[column.notna() & (column != usual)].unique()):
        note(f"In {sheet.name}, {listed(list(map(repr, slips)))} under {column.name!r} is read in its usual spelling.")
    return usual.rename(column.name).astype(object)
