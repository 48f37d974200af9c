"""Tables as people save them: as text with any separator, in a workbook or as Parquet, packed or not."""

from __future__ import annotations

import io
import re
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Any, TextIO

import pandas as pd

from napari_strata.core.errors import StrataError
from napari_strata.core.notes import listed, note
from napari_strata.core.progress import checkpoint
from napari_strata.io import limits, packed, workbooks
from napari_strata.io.files import reading
from napari_strata.io.headers import BARCODE_HEADER, GENE_HEADER, JUDGED_CELLS, Head, NamesASpot, head_of, no_spot
from napari_strata.io.numbers import POINTED, POINTS_BETWEEN_THOUSANDS, decimals_or_thousands
from napari_strata.io.text import open_text, read_start

TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".parquet", *packed.WORKBOOK_SUFFIXES)
HEAD_LINES = 60  # more than any title above a table
CELLS_PER_BLOCK = 5_000_000  # 40 MB as floats
_FINE = re.compile(r"-?\d+\.\d{4,}(e-?\d+)?")  # no label has so many decimals, and as text they are slow to read


def table_name(path: Path) -> str | None:
    """The file's name without its suffixes, or the sheet's; None where it is not a table."""
    if workbooks.is_sheet(path):
        return path.name
    name = Path(packed.plain_name(path))
    return name.stem if name.suffix.lower() in TABLE_SUFFIXES else None


def read_table(path: Path, names_a_spot: NamesASpot = no_spot, **options: bool) -> pd.DataFrame:
    """Every row and column that is not empty. The options are those of `read_blocks`."""
    table = pd.concat(read_blocks(path, names_a_spot, **options), ignore_index=True).dropna(how="all", axis=1)
    if table.empty:
        raise StrataError(f"{path} has a header but no rows; export it again.")
    return table


def read_blocks(
    path: Path,
    names_a_spot: NamesASpot = no_spot,
    *,
    as_text: bool = False,
    has_header: bool = False,
    row_for_each_spot: bool = True,
) -> Iterator[pd.DataFrame]:
    """The rows that are not empty, a bounded number of cells at a time.

    Barcodes and genes are always text, and with ``as_text`` all that could be labels. A number that may not mean what
    it seems to is left as text too, for `as_numbers` to judge.
    """
    with reading(path, "a table"):
        if _is_parquet(path):
            yield from _parquet_blocks(path, row_for_each_spot)
            return
        if workbooks.is_workbook(path):
            path = _sheet_with_the_table(path, names_a_spot)
        with _text_of(path, row_for_each_spot) as text:
            head = head_of(path, _first_lines(text, path), names_a_spot, has_header=has_header)
            text.seek(0)
            for _ in range(head.lines_above):
                text.readline()
            for block in pd.read_csv(text, **_parser_options(path, head, as_text)) if head.rows else [pd.DataFrame()]:
                checkpoint()
                yield block.dropna(how="all")


def peek(path: Path) -> Head | None:
    """The column names and first rows, without reading the rest; None if it is not a table that can be read."""
    return _peek(path, packed.stamp(path))


@lru_cache(maxsize=512)  # every format has a look at a folder's tables
def _peek(path: Path, _stamp: tuple[int, int]) -> Head | None:
    try:
        with reading(path, "a table"):
            if _is_parquet(path):
                with _parquet(path) as file:
                    block = _as_frame(next(file.iter_batches(HEAD_LINES)))
                return Head("", list(block), 0, block.astype(str).to_numpy().tolist())
            start = workbooks.sheet_as_csv(path, HEAD_LINES) if workbooks.is_sheet(path) else read_start(path)
            return head_of(path, list(islice(io.StringIO(start, None), HEAD_LINES)), has_header=True)
    except StrataError:
        return None


def _text_of(path: Path, row_for_each_spot: bool) -> AbstractContextManager[TextIO]:
    if workbooks.is_sheet(path):
        return io.StringIO(workbooks.sheet_as_csv(path))
    return open_text(path, row_for_each_spot=row_for_each_spot)


def _first_lines(text: TextIO, path: Path) -> list[str]:
    lines: list[str] = []
    longest = limits.LIMITS["bytes in a line"]
    while len(lines) < HEAD_LINES and (line := text.readline(longest + 1)):
        limits.check(path, "bytes in a line", len(line))
        lines.append(line)
        if len(lines) > 3 and len(line) > packed.BLOCK // 64:  # a few rows of so wide a table say enough
            break
    return lines


def _parser_options(path: Path, head: Head, as_text: bool) -> dict[str, Any]:
    cells = {cell: None for row in head.rows for cell in row[1:]}
    pointed = [cell for cell in cells if re.fullmatch(POINTED, cell)]
    has_decimal_points = not all(re.fullmatch(POINTS_BETWEEN_THOUSANDS, cell) for cell in pointed)
    are_thousands = any(re.fullmatch(r"[\d.]+,\d+|\d+(\.\d{3}){2,}", cell) for cell in cells)
    if pointed and head.separator == ";" and not (has_decimal_points or are_thousands):
        raise decimals_or_thousands(path, pointed[0], "point")  # semicolons go with a point between thousands
    texts = _columns_of_text(head, as_text)
    # Told any column's type, pandas builds every column apart, which takes most of a wide table's time.
    is_wide = len(head.names) > JUDGED_CELLS
    return {
        "sep": head.separator,
        "header": None,
        "names": head.names,
        "dtype": None if is_wide else dict.fromkeys(texts, str),
        "converters": dict.fromkeys(texts, lambda cell: cell or None) if is_wide else None,
        "keep_default_na": False,
        "na_values": [""],
        "decimal": "." if has_decimal_points else "\x01",  # which no number has, so that 1.503 stays text
        "skipinitialspace": True,
        "low_memory": False,
        "chunksize": CELLS_PER_BLOCK // len(head.names) + 1,
    }


def _columns_of_text(head: Head, as_text: bool) -> list[str]:
    if not as_text:
        names = [name for name in head.names if BARCODE_HEADER.fullmatch(name) or GENE_HEADER.fullmatch(name)]
        return [head.names[0], *names]
    measured = {name for row in head.rows for name, cell in zip(head.names, row, strict=False) if _FINE.fullmatch(cell)}
    return [head.names[0], *(name for name in head.names if name not in measured)]


def _sheet_with_the_table(book: Path, names_a_spot: NamesASpot) -> Path:
    """The first sheet that names spots, or else the one whose first rows are fullest."""
    heads = {sheet: head for sheet in workbooks.sheets_of(book) if (head := peek(sheet))}
    if not heads:
        raise StrataError(f"{book} is empty; export it again.")
    cells = {sheet: [cell for row in head.rows for cell in row if cell] for sheet, head in heads.items()}
    fullest_first = sorted(cells, key=lambda sheet: -len(cells[sheet]))
    best, *others = [sheet for sheet in cells if any(map(names_a_spot, cells[sheet]))] or fullest_first
    if others := [sheet for sheet in others if len(heads[sheet].rows) * 2 >= len(heads[best].rows)]:
        note(f"Of {book}, the sheet {best.name} was read, and not {listed([sheet.name for sheet in others])}.")
    return best


def _is_parquet(path: Path) -> bool:
    return packed.plain_name(path).lower().endswith(".parquet")


@contextmanager
def _parquet(path: Path) -> Iterator[Any]:
    from pyarrow.parquet import ParquetFile

    with packed.unpacked(path) as plain, ParquetFile(plain) as file:
        yield file


def _parquet_blocks(path: Path, row_for_each_spot: bool) -> Iterator[pd.DataFrame]:
    with _parquet(path) as file:
        facts = file.metadata
        limits.check(path, "spots", facts.num_rows if row_for_each_spot else 0)
        limits.check(path, "stored counts", facts.num_rows * facts.num_columns)
        sizes = (facts.row_group(number).total_byte_size for number in range(facts.num_row_groups))
        limits.check(path, "bytes of text", sum(sizes))
        for batch in file.iter_batches(CELLS_PER_BLOCK // facts.num_columns + 1):
            checkpoint()
            yield _as_frame(batch)


def _as_frame(batch: Any) -> pd.DataFrame:
    block = batch.to_pandas()
    return (block if isinstance(block.index, pd.RangeIndex) else block.reset_index()).rename(columns=str)
