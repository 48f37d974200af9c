"""Tells labels from measurements in a column that was read as text, so that labels stay as they were typed."""

from __future__ import annotations

import re
import unicodedata
from pathlib import Path

import numpy as np
import pandas as pd

from napari_strata.core import slots
from napari_strata.core.notes import listed, note
from napari_strata.io.numbers import NO_NUMBER, WRITTEN_FOR_A_GAP, parsed

_MEASUREMENT = re.compile(
    r"score|dist|prob|conf|frac|share|percent|pct|ratio|count|area|size|dose|conc|dens|depth|intens|mean|value|[µu]m\b",
    re.IGNORECASE,
)
_WHOLE = r"-?(?:0|[1-9]\d*)(?:\.0+)?|-?(?i:inf)"
_SUBCLUSTER = r"\+?\d{1,3}(?:[.,eE]\d{1,2})?"  # 1.10, or scanpy's 1,2


def typed(column: pd.Series, path: Path) -> pd.Series:
    """Numbers or truth values if that is what the column holds, and otherwise categories."""
    if column.dtype.kind in "fiub":
        is_whole = column.dtype.kind == "f" and _are_whole(column.to_numpy(float, na_value=np.nan))
        return column.astype("Int64") if is_whole else column
    codes, distinct = pd.factorize(column)
    texts = pd.Series([_tidy(value) for value in distinct], dtype=object)
    has_empty_cells = bool((codes < 0).any())
    if (values := _as_values(texts, column, path)) is not None:
        return pd.Series(values.take(codes, allow_fill=has_empty_cells), column.index)
    # A program writes all its gaps one way, so beside empty cells NA is a label.
    labels = pd.Categorical(texts.mask(texts.isin([""] if has_empty_cells else ["", *WRITTEN_FOR_A_GAP])))
    _note_near_twins(labels.categories, column, path)
    return pd.Series(labels.take(codes, allow_fill=True), column.index)


def _note_near_twins(labels: pd.Index, column: pd.Series, path: Path) -> None:
    """They stay apart, since ``CD4`` and ``Cd4`` may be meant to; but more often one is a slip."""
    if 1 < len(labels) <= slots.MOST_TYPES:
        folded = labels.str.normalize("NFKC").str.casefold().str.rstrip(".")
        if twins := list(map(repr, labels[folded.duplicated(keep=False)])):
            note(f"In {path}, {listed(twins)} under {column.name!r} differ only in how they are typed, and stay apart.")


def _tidy(value: object) -> str:
    """One space between words, accents composed, and no apostrophe where `write_table` put one."""
    text = " ".join(unicodedata.normalize("NFC", str(value)).split())
    return text[1:] if text.startswith(("'=", "'+", "'-", "'@")) else text


def _as_values(texts: pd.Series, column: pd.Series, path: Path) -> pd.api.extensions.ExtensionArray | None:
    """The column's distinct texts as numbers or truth values; None if they are labels."""
    is_gap, is_complete = texts.isin(NO_NUMBER), column.notna().all()
    filled, are_few = texts[~is_gap], len(texts) <= min(slots.MOST_TYPES, column.count() / 2)
    if len(filled) and is_complete and texts.str.lower().isin(["true", "false"]).all():
        return (texts.str.lower() == "true").array
    is_graded = are_few and not texts[is_gap].isin(["", *WRITTEN_FOR_A_GAP]).all()  # None, 1, 2, 3
    is_measured = bool(_MEASUREMENT.search(str(column.name)))
    if filled.str.contains(r"^\W?\s*\d").sum() * 2 < max(len(filled), 1) or (is_graded and not is_measured):
        return None
    numbers = parsed(texts, path)
    if len(unread := texts[np.isnan(numbers) & ~is_gap]):
        if not are_few and len(unread) * 2 < len(filled):
            note(f"{path} has {listed(list(map(repr, unread)))} among the numbers under {column.name!r}, "
                 "so that column is kept as text.")  # fmt: skip
        return None
    if _are_names(filled, numbers[~is_gap], are_few and not is_measured):
        return None
    if not _are_whole(numbers):
        return pd.Series(numbers).array
    return pd.Series(numbers).astype("int64" if is_complete and not is_gap.any() else "Int64").array


def _are_names(texts: pd.Series, numbers: np.ndarray, could_be_groups: bool) -> bool:
    """Whether these would lose something as numbers: 007, an id of 18 digits, or subclusters 1.1 and 1.10."""
    if texts.str.fullmatch(r"0\d+|\d{16,}").any():
        return True
    if texts.str.fullmatch(_WHOLE).all() or not texts.str.fullmatch(_SUBCLUSTER).all():
        return False
    would_merge = len(np.unique(numbers)) < len(numbers)
    return would_merge or (could_be_groups and numbers.max() > 1)  # shares lie between 0 and 1


def _are_whole(numbers: np.ndarray) -> bool:
    known = numbers[~np.isnan(numbers)]
    return bool((np.abs(known) < 2**53).all() and (known == np.rint(known)).all())
