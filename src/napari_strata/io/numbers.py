"""Numbers as people type them: with decimal commas, marks between thousands, or brackets for a minus."""

from __future__ import annotations

import re
from pathlib import Path

import numpy as np
import pandas as pd

from napari_strata.core.errors import StrataError

WRITTEN_FOR_A_GAP = ("NA", "NaN", "nan", "<NA>", "#N/A")  # by R, pandas and Excel
NO_NUMBER = ("", *WRITTEN_FOR_A_GAP, "N/A", "n/a", "na", "None", "none", "NULL", "null", "-nan")
POINTED = r"[-+]?\d*\.[\d.]+(?:[eE][-+]?\d+)?"
POINTS_BETWEEN_THOUSANDS = r"[-+]?[1-9]\d{0,2}(?:\.\d{3})+"
_COMMAS_BETWEEN_THOUSANDS = r"[-+]?[1-9]\d{0,2}(?:,\d{3})+(?:\.\d+)?"


def as_numbers(table: pd.DataFrame, path: Path) -> pd.DataFrame:
    """The table as floats. Gaps, columns of text and notes under the table become NaN.

    Any other cell that is not a number is refused, with its column and its row's label in the index.
    """
    is_text = np.array([dtype.kind not in "fiub" for dtype in table.dtypes], dtype=bool)
    numbers = np.full(table.shape, np.nan)
    numbers[:, ~is_text] = table.loc[:, ~is_text].to_numpy(float, na_value=np.nan)
    if is_text.any():
        cells = table.loc[:, is_text].astype("string").fillna("").to_numpy(object)
        whole = table.select_dtypes("integer").to_numpy(float, na_value=0).any()
        numbers[:, is_text] = parsed(pd.Series(cells.ravel()), path, beside_whole=whole).reshape(cells.shape)
        unread = np.zeros(table.shape, bool)
        # A cell that repeats its column's name is the header again, as in files that were joined.
        is_gap = pd.DataFrame(cells).isin(NO_NUMBER).to_numpy() | (cells == table.columns[is_text].to_numpy())
        unread[:, is_text] = np.isnan(numbers[:, is_text]) & ~is_gap
        holds_numbers = (~np.isnan(numbers)).sum(axis=0) >= np.maximum(unread.sum(axis=0), 1)
        numbers[:, ~holds_numbers], unread[:, ~holds_numbers] = np.nan, False
        is_note = np.asarray(np.isnan(numbers).all(axis=1) & ~unread[:, holds_numbers].all(axis=1))
        for row, column in np.argwhere(unread & ~is_note[:, None])[:1]:
            raise StrataError(
                f"{path} has {table.iat[row, column]!r} under {table.columns[column]!r} for {table.index[row]!r}, "
                "which is not a number; correct it, or leave the cell empty."
            )
    return pd.DataFrame(numbers, table.index, table.columns, copy=False)


def parsed(cells: pd.Series, path: Path, *, beside_whole: bool = False) -> np.ndarray:
    """Text as floats, with NaN for whatever is not a number.

    ``beside_whole`` says that the same table has whole numbers elsewhere, which makes ``1.503`` doubtful.
    """
    cells = cells.astype("string[pyarrow]")
    is_odd = ~cells.str.fullmatch(r"[-+0-9.,eE]*")
    odd = cells[is_odd].str.normalize("NFKC").str.replace(re.compile(r"[\s'’]"), "", regex=True)  # noqa: RUF001
    cells[is_odd] = odd.str.replace("−", "-").str.replace(r"^\((.*)\)$", r"-\1", regex=True)  # as accountants write it

    with_comma = cells[cells.str.fullmatch(r"[-+]?[\d.]*\d,[\d,.]+(?:[eE][-+]?\d+)?")]
    has_decimal_commas = not with_comma.str.fullmatch(_COMMAS_BETWEEN_THOUSANDS).all()
    pointed = cells[cells.str.fullmatch(POINTED)]
    points_could_group = len(pointed) > 0 and pointed.str.fullmatch(POINTS_BETWEEN_THOUSANDS).all()
    if points_could_group and (has_decimal_commas or pointed.str.contains(r"\..*\.").any()):
        cells = cells.str.replace(".", "").str.replace(",", ".")
    elif has_decimal_commas:
        cells = cells.where(~cells.str.contains(","), cells.str.replace(".", "").str.replace(",", "."))
    elif len(with_comma):
        if not with_comma.str.contains(r"\.|,.*,").any():
            raise decimals_or_thousands(path, with_comma.iloc[0], "comma")
        cells = cells.str.replace(",", "")
    elif points_could_group and _could_lack_points(cells, beside_whole):
        raise decimals_or_thousands(path, pointed.iloc[0], "point")
    is_number = cells.str.fullmatch(r"[-+]?(?:(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:e[-+]?[0-9]+)?|inf(?:inity)?)", case=False)
    return np.asarray(cells.where(is_number).astype("float64[pyarrow]").to_numpy(float, na_value=np.nan))


def _could_lack_points(cells: pd.Series, beside_whole: bool) -> bool:
    """Whether there are whole numbers, and all too small to have had a point between thousands."""
    has_small = beside_whole or cells.str.fullmatch(r"[1-9]\d{0,2}").any()
    return bool(has_small and not cells.str.fullmatch(r"[-+]?\d{4,}").any())


def decimals_or_thousands(path: Path, number: str, mark: str) -> StrataError:
    return StrataError(
        f"{path} holds {number!r}, where the {mark} may mark decimals or thousands; "
        "save it comma-separated, with decimal points and no thousands separator."
    )
