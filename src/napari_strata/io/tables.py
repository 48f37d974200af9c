"""Tables as people save them: any separator or encoding, with titles, empty rows and decimal commas."""

from __future__ import annotations

import csv
import gzip
import io
import json
import re
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import charset_normalizer
import pandas as pd

from napari_strata.errors import StrataError
from napari_strata.io import limits
from napari_strata.io.files import PathLike, reading, writing
from napari_strata.progress import checkpoint

TEXT_SUFFIXES = (".csv", ".tsv", ".txt", ".csv.gz", ".tsv.gz", ".txt.gz")
TABLE_SUFFIXES = (*TEXT_SUFFIXES, ".xlsx", ".parquet")
UNNAMED = "unnamed "
HEAD_ROWS, HEAD_BYTES, SNIFFED_CHARACTERS = 60, 65_536, 4000
CELLS_PER_BLOCK = 5_000_000

Row = list[str]


def table_name(path: Path) -> str | None:
    """The file's name without its table suffix, or None where it is not a table."""
    suffix = next((suffix for suffix in TABLE_SUFFIXES if path.name.lower().endswith(suffix)), None)
    return path.name[: -len(suffix)] if suffix and not path.name.startswith((".", "~$")) else None


def read_table(path: Path, names_a_spot: Callable[[str], bool] = lambda _: False) -> pd.DataFrame:
    """Every non-empty row and column. A column without a header is called ``unnamed 1``, and so on.

    ``names_a_spot`` recognises a barcode, which tells a first row of text from a header.
    """
    table = pd.concat(read_blocks(path, names_a_spot), ignore_index=True).dropna(how="all", axis=1)
    if table.empty:
        raise StrataError(f"{path} has a header but no rows; export it again.")
    return table


def read_blocks(
    path: Path, names_a_spot: Callable[[str], bool] = lambda _: False, *, head: bool = False
) -> Iterator[pd.DataFrame]:
    """The non-empty rows, a bounded number of cells at a time; with ``head``, only the first few."""
    with reading(path, "a table"):
        if path.suffix.lower() == ".parquet":
            from pyarrow.parquet import ParquetFile

            with ParquetFile(path) as file:
                for batch in file.iter_batches(1 if head else CELLS_PER_BLOCK // len(file.schema_arrow) + 1):
                    block = batch.to_pandas()
                    yield (block if isinstance(block.index, pd.RangeIndex) else block.reset_index()).rename(columns=str)
        elif path.suffix.lower() == ".xlsx":
            sheet = pd.read_excel(path, header=None, dtype=object, engine="calamine", nrows=HEAD_ROWS if head else None)
            yield from _parse(path, sheet.to_csv(header=False, index=False), names_a_spot)
        else:
            yield from _parse(path, read_text(path, HEAD_BYTES if head else None), names_a_spot)


def read_header(path: Path) -> list[str]:
    """The column names, from the file's first lines; none if it is not a table."""
    try:
        return list(next(read_blocks(path, head=True), []))
    except StrataError:
        return []


def read_text(path: Path, head: int | None = None) -> str:
    with reading(path, "text"), (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rb") as file:
        limits.check(path, "bytes of text", path.stat().st_size)
        text = charset_normalizer.from_bytes(file.read(head or -1)).best()
    if text is None:
        raise StrataError(f"{path} is not a text file; export it as CSV.")
    return str(text)


def read_json(path: Path) -> dict[str, Any]:
    with reading(path, "JSON"):
        return dict(json.loads(read_text(path)))


def _parse(path: Path, text: str, names_a_spot: Callable[[str], bool]) -> Iterator[pd.DataFrame]:
    import clevercsv

    lines = io.TextIOWrapper(io.BytesIO(text.encode()), "utf-8")
    head_lines = list(islice(lines, HEAD_ROWS))
    filled = [line for line in head_lines if line.strip(",;\t \n")]
    if not filled:
        raise StrataError(f"{path} is empty; export it again.")
    # The last lines are data, whatever stands above the table.
    sample = "".join(filled[-max(min(len(filled) // 2, 8), 1) :])[-SNIFFED_CHARACTERS:]
    dialect = clevercsv.Sniffer().sniff(sample, delimiters=[",", ";", "\t", "|", " "])
    separator = (dialect and dialect.delimiter) or ","
    head = [
        [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])]
        for line in head_lines
    ]
    header, first_data = _header(head, names_a_spot)
    if separator == ";":
        with_point = [cell for row in head[first_data:] for cell in row if re.fullmatch(r"-?[\d.]*\d\.\d+", cell)]
        if with_point and all(re.fullmatch(r"-?[1-9]\d{0,2}(\.\d{3})+", cell) for cell in with_point):
            raise _ambiguous(path, with_point[0], "point")

    width = max(len(header), *map(len, head[first_data:]), 1)
    names = pd.Series(
        [name or f"{UNNAMED}{column}" for column, name in enumerate(header + [""] * (width - len(header)), 1)]
    )
    repeats = names.groupby(names).cumcount()
    names = names.where(repeats == 0, names + "-" + repeats.astype(str))
    lines.seek(0)
    for _ in range(first_data):
        lines.readline()
    options = {"header": None, "names": range(width), "dtype": {0: str}, "skipinitialspace": True, "low_memory": False}
    for block in pd.read_csv(lines, sep=separator, chunksize=CELLS_PER_BLOCK // width + 1, **options):
        checkpoint()
        yield block.set_axis(names, axis=1).dropna(how="all")


def _header(head: list[Row], names_a_spot: Callable[[str], bool]) -> tuple[Row, int]:
    """The column names, if any, and the line on which the data start."""
    rows = [(line, row) for line, row in enumerate(head) if any(row)]
    extents = [max(column for column, cell in enumerate(row, 1) if cell) for _, row in rows]
    width = max(extents[len(extents) // 2 :])
    first = next(at for at, extent in enumerate(extents) if extent >= width or names_a_spot(rows[at][1][0]))
    line, row = rows[first]
    if not _is_data(row, names_a_spot):
        return row, line + 1
    above = rows[first - 1][1] if first else []
    return (["", *above] if len(above) == width - 1 else []), line  # R writes no name above its row names


def _is_data(row: Row, names_a_spot: Callable[[str], bool]) -> bool:
    if not row[0]:
        return False
    numbers = pd.to_numeric(pd.Series(row[1:], dtype=str).str.replace(",", "."), errors="coerce")
    numbered_columns = len(numbers) > 0 and numbers[0] in (0, 1) and numbers.diff()[1:].eq(1).all()
    is_caption = re.fullmatch(r"(gene|feature|symbol|name|id)s?([ _.]?(id|name|symbol))?", row[0], re.IGNORECASE)
    return names_a_spot(row[0]) or (numbers.notna().mean() > 0.5 and not (numbered_columns or is_caption))


def as_numbers(table: pd.DataFrame, path: Path) -> pd.DataFrame:
    """The columns as floats, reading decimal commas. Whatever is not a number becomes NaN."""
    text = table.select_dtypes(exclude=["number", "bool"])
    if text.empty:
        return table.astype(float)
    cells = text.astype(str).stack().str.normalize("NFKC").str.replace(r"[\s']", "", regex=True)
    cells = cells.str.replace("\u2212", "-").str.replace(r"^\((.*)\)$", r"-\1", regex=True)  # as accountants write it
    with_comma = cells[cells.str.fullmatch(r"[-+]?[\d.]*\d,[\d,.]+(?:[eE][-+]?\d+)?")]
    if len(with_comma):
        could_group = with_comma.str.fullmatch(r"[-+]?[1-9]\d{0,2}(?:,\d{3})+(?:\.\d+)?")
        if not could_group.all():
            cells = cells.where(~cells.str.contains(","), cells.str.replace(".", "").str.replace(",", "."))
        elif with_comma.str.contains(r"\.|,.*,").any():
            cells = cells.str.replace(",", "")
        else:
            raise _ambiguous(path, with_comma.iloc[0], "comma")
    numbers = pd.to_numeric(cells, errors="coerce").unstack()
    return table.assign(**{str(name): numbers[name] for name in text}).astype(float)


def _ambiguous(path: Path, number: str, mark: str) -> StrataError:
    return StrataError(
        f"{path} holds {number!r}, where the {mark} may mark decimals or thousands; "
        "save it comma-separated, with decimal points and no thousands separator."
    )


def write_table(table: pd.DataFrame, path: PathLike) -> None:
    """Write a CSV in which no text from a user's file can run as a spreadsheet formula."""

    def as_text(cell: object) -> object:
        return f"'{cell}" if isinstance(cell, str) and cell.startswith(("=", "+", "-", "@", "\t", "\r")) else cell

    safe = table.reset_index(allow_duplicates=True).rename(columns=as_text)
    safe = safe.apply(lambda column: column if column.dtype.kind in "fiub" else column.astype(object).map(as_text))
    with writing(path) as partial:
        safe.to_csv(partial, index=False)
