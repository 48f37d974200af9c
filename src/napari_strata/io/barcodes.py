"""Lines up a table's rows with a section's spots by barcode, never by row order."""

from __future__ import annotations

import re
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from napari_strata.errors import StrataError
from napari_strata.io.tables import UNNAMED, read_table

_SEQUENCE = re.compile(r"[acgt]{14,}|s_\d+um_\d+_\d+")
_DECORATION = re.compile(r"^0+(?=\d)|(?<=\d)\.0$|(?<=[a-z])[-.]1$")
BARCODE_HEADER = re.compile(r"(?:barcode|spot|cell|entity)s?[ _.]?(?:id|name)?", re.IGNORECASE)
KEY_COLUMNS = 12  # how many of a table's first columns may hold its barcodes


def core(barcode: str) -> str:
    """What is left of a barcode without letter case, a sample prefix or the ``-1`` suffix."""
    text = barcode.strip().lower()
    sequence = _SEQUENCE.search(text)
    return sequence.group() if sequence else _DECORATION.sub("", text)


def _without_prefix(names: pd.Index) -> pd.Index:
    """Names without a sample prefix that they all share, such as ``slide_A_`` before ``17``."""
    parts = names.str.extract(r"(.*[_:#])?(.*)", flags=re.DOTALL)
    return (pd.Index(parts[1]) if parts[0].nunique(dropna=False) == 1 else names).map(core)


class Barcodes:
    """A section's spot names, ready to be looked up in other files."""

    def __init__(self, names: pd.Index) -> None:
        self.names = names.astype(str)

    @cached_property
    def _cores(self) -> pd.Index:
        return self.names.map(core)

    def __contains__(self, text: str) -> bool:
        return text in self.names or core(text) in self._cores or bool(_SEQUENCE.search(text.lower()))

    def rows_in(self, theirs: pd.Index, path: Path) -> np.ndarray:
        """For each spot, its position among a file's barcodes, or -1."""
        theirs = theirs.astype(str)
        ours, spelt = self.names, theirs
        exact = ours.isin(theirs).sum()
        if exact < min(len(ours), len(theirs)) and self._cores.is_unique:
            cores = theirs.map(core)
            # Cores merge the barcodes of several samples, which exact matches tell apart.
            if not exact or cores.is_unique:
                ours, spelt = self._cores, cores
        if not ours.isin(spelt).any() and self.names.is_unique:
            ours, spelt = _without_prefix(self.names), _without_prefix(theirs)
        wanted = np.flatnonzero(spelt.isin(ours))
        if not len(wanted):
            raise StrataError(
                f"{path} has no barcode in common with the section (it has {theirs[0]!r}, the section "
                f"{self.names[0]!r}); choose this section's file, with a column of barcodes."
            )
        if (repeated := spelt[wanted].duplicated(keep=False)).any():
            raise StrataError(
                f"{path} has several rows for the barcode {theirs[wanted][repeated][0]!r}; "
                "keep one row for each spot of this section."
            )
        return np.append(wanted, -1)[spelt[wanted].get_indexer(ours)]

    def read_aligned(self, path: Path) -> pd.DataFrame:
        """A table's other columns with a row for each spot, empty where the table has none."""
        if self.names.has_duplicates:
            raise StrataError(
                f"{path} cannot be matched, because the section's barcodes repeat; make its obs_names unique."
            )
        table = read_table(path, self.__contains__)
        key = self._key_column(table)
        if (row_numbers := f"{UNNAMED}1") != key:
            table = table.drop(columns=row_numbers, errors="ignore")
        table = table.drop_duplicates() if table[key].duplicated().any() else table
        rows = self.rows_in(pd.Index(table[key]), path)
        return table.drop(columns=key).reset_index(drop=True).reindex(rows).set_axis(self.names)

    def _key_column(self, table: pd.DataFrame) -> str:
        def evidence(name: str) -> tuple[bool, bool]:
            sample = table[name].dropna().astype(str)
            sample = sample.iloc[:: max(len(sample) // 20, 1)]
            matches = sample.nunique() * 2 > len(sample) and any(map(self.__contains__, sample))
            return matches, matches and bool(BARCODE_HEADER.fullmatch(str(name)))

        return str(max(table.columns[:KEY_COLUMNS].union(table.columns[-1:], sort=False), key=evidence))
