"""Where a table starts among a file's first lines, what separates its cells, and what its columns are called."""

from __future__ import annotations

import csv
import re
from collections.abc import Callable
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path

import pandas as pd

from napari_strata.core.errors import StrataError
from napari_strata.io.numbers import NO_NUMBER

UNNAMED = "unnamed "
BARCODE_HEADER = re.compile(r"(?:barcode|spot|cell|entity|bead)s?[ _.]?(?:id|name|barcode)?s?", re.IGNORECASE)
GENE_HEADER = re.compile(r"(?:gene|feature|symbol)s?(?:[ _.]?(?:id|name|symbol))?s?", re.IGNORECASE)
SEPARATORS = (",", ";", "\t", "|", " ")
SNIFFED_LINES, SNIFFED_CHARACTERS = 8, 4000  # the sniffer is slow, and sure after a few lines
JUDGED_CELLS = 200  # of a row; a table of counts has thousands, all alike
_CAPTION = re.compile(rf"{BARCODE_HEADER.pattern}|{GENE_HEADER.pattern}|name|id", re.IGNORECASE)
_UNITS_CAPTION = re.compile(r"type|units?", re.IGNORECASE)  # the Single Cell Portal's second row starts with TYPE
_UNIT = re.compile(r"\W*|[(\[].*[)\]]|([µμumn]m|px|pixel|micron|count|umi|a\.?u\.?)s?\^?[2²]?", re.IGNORECASE)
_NUMBER = re.compile(r"[-+]?(\d[\d.,]*|\.\d+)(e[-+]?\d+)?", re.IGNORECASE)

Row = list[str]
NamesASpot = Callable[[str], bool]


def no_spot(_: str) -> bool:
    return False


@dataclass(frozen=True)
class Head:
    separator: str
    names: list[str]  # unique; a column without a header is called "unnamed 1", and so on
    lines_above: int  # the first row of data
    rows: list[Row]  # the first rows of data


def head_of(path: Path, lines: list[str], names_a_spot: NamesASpot = no_spot, *, has_header: bool = False) -> Head:
    """``names_a_spot`` recognises a barcode, which tells a row of labels from a header."""
    separator = separator_of(lines)
    reader, rows, starts = csv.reader(lines, delimiter=separator, skipinitialspace=True), [], []
    line = 0
    for cells in reader:
        if any(row := [" ".join(cell.split()) for cell in cells]):
            rows.append(row)
            starts.append(line)
        line = reader.line_num
    if not rows:
        raise StrataError(f"{path} is empty; export it again.")
    header, first_data = _header(rows, names_a_spot, has_header)
    width = max(len(header), *map(len, rows[first_data:]), 1)
    names = [name or f"{UNNAMED}{number}" for number, name in enumerate(header + [""] * (width - len(header)), 1)]
    return Head(separator, list(unique_names(names)), [*starts, line][first_data], rows[first_data:])


def separator_of(lines: list[str]) -> str:
    filled = [line for line in lines if line.strip(",;\t \n")]
    # The last lines are data, whatever stands above the table.
    sample = "".join(filled[-max(min(len(filled) // 2, SNIFFED_LINES), 1) :])[-SNIFFED_CHARACTERS:]
    if len(candidates := [each for each in SEPARATORS if each in sample]) < 2 and " " not in candidates:
        return next(iter(candidates), ",")  # loading the sniffer would take as long as reading a Visium folder
    import clevercsv

    dialect = clevercsv.Sniffer().sniff(sample, delimiters=candidates)
    return (dialect and dialect.delimiter) or ","


def unique_names(names: list[str]) -> pd.Index:
    """With ``-1``, ``-2`` after names that repeat, as anndata numbers them."""
    if (index := pd.Index(names, dtype=object)).is_unique:
        return index
    from anndata.utils import make_index_unique

    return make_index_unique(index)


def is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell))


def _header(rows: list[Row], names_a_spot: NamesASpot, has_header: bool) -> tuple[Row, int]:
    """The column names, if there are any, and the first row of data."""
    extents = [max(column for column, cell in enumerate(row, 1) if cell) for row in rows]
    width = max(extents[len(extents) // 2 :])
    comments = next((at for at, row in enumerate(rows) if not row[0].startswith("#")), 0)
    if comments and _is_data(rows[comments], names_a_spot):
        comments -= 1  # the last of them is the header
    full = (at for at in range(comments, len(rows)) if extents[at] >= width or names_a_spot(rows[at][0]))
    at = next(full, comments)
    above = rows[at - 1] if at > comments else []
    is_under_short_header = len(above) == width - 1  # R writes no name above its row names
    if _is_data(rows[at], names_a_spot) and (is_under_short_header or not has_header):
        return (["", *above] if is_under_short_header else []), at
    header = rows[at]
    if len(above) >= width:  # cells that are merged with the row below have their names up here
        header = [header[0], *(name or upper for name, upper in zip(header[1:], above[1:], strict=False))]
    while at + 2 < len(rows) and _continues_header(rows[at + 1], rows[max(at + 2, len(rows) // 2)], names_a_spot):
        header = _joined(header, rows[at := at + 1])
    return header, at + 1


def _is_data(row: Row, names_a_spot: NamesASpot) -> bool:
    if not row[0] or _CAPTION.fullmatch(row[0]):
        return False
    cells = row[1:JUDGED_CELLS]
    are_numbered = any(cells == [str(first + at) for at in range(len(cells))] for first in (0, 1))
    return names_a_spot(row[0]) or (sum(map(is_number, cells)) * 2 > len(cells) and not are_numbered)


def _continues_header(row: Row, data: Row, names_a_spot: NamesASpot) -> bool:
    """Whether this row, which follows a header, is one too. ``data`` is a row from further down."""
    pairs = list(zip(row[:JUDGED_CELLS], data, strict=False))
    caption = next((cell for cell, below in pairs if not is_number(below) and names_a_spot(below)), row[0])
    if names_a_spot(caption):
        return False
    if _CAPTION.fullmatch(caption) or _UNITS_CAPTION.fullmatch(caption):
        return True
    over_numbers = [cell for cell, below in pairs if is_number(below)]
    are_words = all(re.fullmatch(r"[^\d#]+\d?", cell) and cell not in NO_NUMBER for cell in over_numbers)
    return not any(is_number(cell) for cell, _ in pairs) and (not caption or (len(over_numbers) > 1 and are_words))


def _joined(upper: Row, lower: Row) -> Row:
    """The lower row's names, but for units and gaps. Where they repeat, the group's name above goes before them."""
    if _UNITS_CAPTION.fullmatch(lower[0]):
        return upper
    repeated, group, names = pd.Index(lower).duplicated(keep=False), "", []
    for above, name, repeats in zip_longest(upper, lower, repeated, fillvalue=""):
        group = str(above) or group  # a merged cell is written once
        is_unit = _UNIT.fullmatch(str(name)) and not _CAPTION.fullmatch(lower[0])
        names.append(str(above) if is_unit or not name else f"{group} {name}" if repeats else str(name))
    return names
