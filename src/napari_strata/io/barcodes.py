"""Lines up a table's rows with a section's spots by barcode, never by row order."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self

import numpy as np
import pandas as pd

from napari_strata.core.errors import StrataError
from napari_strata.core.notes import note
from napari_strata.io.headers import BARCODE_HEADER, UNNAMED
from napari_strata.io.tables import read_table

if TYPE_CHECKING:
    from anndata import AnnData

SEQUENCE = re.compile(r"[acgt]{14,}|s_\d+um_\d+_\d+")
# Each keeps its group: the sequence among other text, a number without zeros before or .0 after, a name without -1.
_REDUCTIONS = (rf"^.*?({SEQUENCE.pattern}).*$", r"^0+(\d)", r"(\d)\.0$", r"([a-z])[-.]1$")
_FIELD_AND_CELL = r"(\D.*_|)(\d+)_(\d+)"  # CosMx, after AtoMx's c_1_ or a slide's name
KEY_COLUMNS = 12  # how many of a table's first columns may hold its barcodes


def core(barcode: str) -> str:
    """What is left of a barcode without letter case, a sample prefix or the ``-1`` suffix."""
    text = barcode.strip().lower()
    for pattern in _REDUCTIONS:
        text = re.sub(pattern, r"\1", text)
    return text


def cores(barcodes: pd.Index) -> pd.Index:
    """Every barcode's `core`, several times as fast."""
    import pyarrow as pa
    from pyarrow import compute

    texts = compute.utf8_lower(compute.utf8_trim_whitespace(pa.array(barcodes.to_numpy(object), pa.large_string())))
    for pattern in _REDUCTIONS:
        texts = compute.replace_substring_regex(texts, pattern, r"\1")
    return pd.Index(texts.to_numpy(zero_copy_only=False), dtype=object)


def _without_prefix(names: pd.Index) -> pd.Index:
    """Names without a sample prefix that they all share, such as ``slide_A_`` before ``17``."""
    parts = names.str.extract(r"(.*[_:#])?(.*)", flags=re.DOTALL)
    return cores(pd.Index(parts[1]) if parts[0].nunique(dropna=False) == 1 else names)


def take_cosmx_names(table: pd.DataFrame) -> pd.Series | None:
    """Removes the two columns that together name a CosMx cell, whose numbers start again in each field of view."""
    fov = next((name for name in table if name.lower() == "fov"), None)
    cell = next((name for spelling in ("cell_ID", "cellID") for name in table if name == spelling), None)
    if fov and not cell:  # AtoMx has a cell_id too, which holds text
        alike = [name for name in table if name.lower() in ("cell_id", "cellid")]
        cell = next((name for name in alike if table[name].astype(str).str.isdigit().any()), None)
    if fov is None or cell is None:
        return None
    fields, cells = (pd.to_numeric(table.pop(name), errors="coerce").astype("Int64") for name in (fov, cell))
    return fields.astype(str) + "_" + cells.astype(str)


class Barcodes:
    """A section's spot names, ready to be looked up in other files."""

    def __init__(self, names: pd.Index, others: Sequence[pd.Index] = (), *, is_cosmx: bool = False) -> None:
        """``others`` are further names of the same spots."""
        self.names, self._others, self._is_cosmx = names.astype(str), list(others), is_cosmx

    @classmethod
    def of(cls, section: AnnData) -> Self:
        obs = section.obs
        columns = [obs[name] for name in obs if BARCODE_HEADER.fullmatch(str(name)) and obs[name].dtype.kind == "O"]
        is_cosmx = "fov" in obs and bool(obs.index.astype(str).str.fullmatch(r"\d+_\d+").all())
        return cls(obs.index, [pd.Index(each.astype(str)) for each in columns if each.is_unique], is_cosmx=is_cosmx)

    @cached_property
    def _cores(self) -> pd.Index:
        return cores(self.names)

    def __contains__(self, text: str) -> bool:
        if any(text in names for names in (self.names, *self._others)) or SEQUENCE.search(text.lower()):
            return True
        return core(text) in self._cores or (self._is_cosmx and bool(re.fullmatch(_FIELD_AND_CELL, text)))

    def rows_in(self, theirs: pd.Index, path: Path, *, of_counts: bool = False) -> np.ndarray:
        """For each spot, its position among a file's barcodes, or -1."""
        theirs = theirs.astype(str)
        if self.names.equals(theirs) and theirs.is_unique:
            return np.arange(len(theirs))
        matches = [(names.isin(theirs).sum(), names) for names in self._spellings(theirs)]
        (exact, ours), spelt = max(matches, key=lambda found: found[0]), theirs
        if ours is self.names and exact < min(len(ours), len(theirs)) and self._cores.is_unique:
            their_cores = cores(theirs)
            # Cores merge the barcodes of several samples, which exact matches tell apart.
            if not exact or their_cores.is_unique:
                ours, spelt = self._cores, their_cores
        if not exact and not ours.isin(spelt).any() and self.names.is_unique:
            ours, spelt = _without_prefix(self.names), _without_prefix(theirs)
        wanted = np.flatnonzero(spelt.isin(ours))
        if not len(wanted):
            owner = "the counts" if of_counts else "the section"
            remedy = "set expression= to its own, or none" if of_counts else "choose this section's file, with barcodes"
            raise StrataError(
                f"{path} has no barcode in common with {owner} (it has {theirs[0]!r}, {owner} {self.names[0]!r}); "
                f"{remedy}."
            )
        if (repeated := spelt[wanted].duplicated(keep=False)).any():
            raise StrataError(
                f"{path} has several rows for the barcode {theirs[wanted][repeated][0]!r}; "
                "keep one row for each spot of this section."
            )
        return np.append(wanted, -1)[spelt[wanted].get_indexer(ours)]

    def _spellings(self, theirs: pd.Index) -> list[pd.Index]:
        """Seurat and squidpy put a CosMx cell's number before its field of view, and AtoMx after it."""
        spellings = [self.names, *self._others]
        if self._is_cosmx and len(prefixes := theirs.str.extract(f"^{_FIELD_AND_CELL}$")[0].dropna().unique()) == 1:
            if not prefixes[0].startswith("c_"):
                spellings += [prefixes[0] + self.names.str.replace(r"(\d+)_(\d+)", r"\2_\1", regex=True)]
            if not any(names[0].startswith("c_") for names in self._others):  # which would say what slide it is
                spellings += [prefixes[0] + self.names]
        return spellings

    def read_aligned(self, path: Path, *, as_text: bool = False) -> pd.DataFrame:
        """A table's other columns with a row for each spot, empty where the table has none."""
        if self.names.has_duplicates:
            raise StrataError(
                f"{path} cannot be matched, because the section's barcodes repeat; make its obs_names unique."
            )
        table = read_table(path, self.__contains__, as_text=as_text)
        if self._is_cosmx and (names := take_cosmx_names(table)) is not None:
            table = pd.concat([names.rename("barcode"), table.drop(columns="barcode", errors="ignore")], axis=1)
        key = self._key_column(table)
        if (row_numbers := f"{UNNAMED}1") != key:
            table = table.drop(columns=row_numbers, errors="ignore")
        table = table.drop_duplicates() if table[key].duplicated().any() else table
        rows = self.rows_in(pd.Index(table[key]).astype(str).str.strip(), path)
        if (rows < 0).any() and (unmatched := table[key].count() - (rows >= 0).sum()) > 1:  # one may be a total
            note(f"{unmatched:,} rows of {path} name no spot, and {(rows < 0).sum():,} spots have no row there.")
        return table.drop(columns=key).reset_index(drop=True).reindex(rows).set_axis(self.names)

    def _key_column(self, table: pd.DataFrame) -> str:
        def evidence(name: str) -> tuple[bool, bool]:
            sample = table[name].dropna().astype(str)
            sample = sample.iloc[:: max(len(sample) // 20, 1)]
            matches = sample.nunique() * 2 > len(sample) and any(map(self.__contains__, sample))
            return matches, matches and bool(BARCODE_HEADER.fullmatch(str(name)))

        return str(max(table.columns[:KEY_COLUMNS].union(table.columns[-1:], sort=False), key=evidence))
