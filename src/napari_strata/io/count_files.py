"""Files of counts that no instrument named: how they are known, and how they are matched to the spots."""

from __future__ import annotations

import re
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from napari_strata.io import packed, tenx, workbooks
from napari_strata.io.barcodes import Barcodes
from napari_strata.io.count_tables import read_counts, transposed, without_controls
from napari_strata.io.formats import h5ad
from napari_strata.io.headers import JUDGED_CELLS, Head, is_number
from napari_strata.io.samples.names import COUNTS, Match
from napari_strata.io.tables import peek, table_name

if TYPE_CHECKING:
    from anndata import AnnData

FEWEST_GENES = 10  # columns of whole numbers, for a table whose name does not say that it holds counts
_NAMED_AS_COUNTS = re.compile(r"count|cnts|expr|matrix|gene|umi|dge|stdata", re.IGNORECASE)
# Words that say what a table holds, and not which sample it is of.
_COMMON_WORD = re.compile(
    r"coord\w*|positions?|locations?|locs?|centroids?|spatial|xy|tissue|meta(data)?|beads?|spots?|cells?|barcodes?"
    r"|counts?|cnts|expr?\w*sion|expr?|matrix|mat|genes?|umis?|dge|digital|molecules|features?|bc|stdata"
    r"|raw|filtered|norm\w*|log|mapped|matched|per|by|list|table|data|info|my|all|final|sheet\d*",
    re.IGNORECASE,
)


def recognise(file: Path, *, whatever_its_name: bool = False) -> Match | None:
    """10x's matrices rank first, then other matrices, then tables."""
    if match := tenx.recognise(file):
        return match
    name = table_name(file) or Path(packed.plain_name(file)).stem
    is_only_sheet = workbooks.is_sheet(file) and len(workbooks.sheets_of(file.parent)) == 1
    is_named = bool(_NAMED_AS_COUNTS.search(f"{name} {file.parent.stem}" if is_only_sheet else name))
    suffix = Path(packed.plain_name(file)).suffix.lower()
    if suffix == ".mtx" or (is_named and suffix in (".h5", ".h5ad")) or (suffix == ".h5" and h5ad.has(file, "matrix")):
        return Match(COUNTS, 10, sample_words(name))
    if table_name(file) and (is_named or whatever_its_name) and _holds_counts(peek(file), is_named):
        return Match(COUNTS, 20, sample_words(name))
    return None


def sample_words(name: str) -> str:
    """What is left of ``Puck_04_BeadLocationsForR`` to tell its sample by."""
    words = re.split(r"[\W_]+|(?<=[a-z]{2})(?=[A-Z])|(?<=[a-z]{4})(?=\d)", name.replace("ForR", ""))
    return "_".join(word for word in words if word and not _COMMON_WORD.fullmatch(word))


def read_counts_of(spots: pd.Index, file: Path) -> AnnData:
    """With a row for each spot that the file has, whichever way round a table is."""
    if h5ad.claims(file):
        return h5ad.read_anndata(file)
    if tenx.is_matrix(file):
        return tenx.read_matrix(file)
    counts, barcodes = read_counts(file), Barcodes(spots)

    def share_of_spots(names: pd.Index) -> float:
        return float(np.mean([name in barcodes for name in names[:: len(names) // JUDGED_CELLS + 1]]))

    by_row, by_column = share_of_spots(counts.obs_names), share_of_spots(counts.var_names)
    # Numbered spots and Entrez ids can match both ways, and then the better fit in number decides.
    fits_by_column = abs(counts.n_vars - len(spots)) < abs(counts.n_obs - len(spots))
    if by_column > by_row or (by_column == by_row and fits_by_column):
        counts = transposed(counts)
    return without_controls(counts)


def _holds_counts(head: Head | None, is_named: bool) -> bool:
    if head is None or not head.rows:
        return is_named  # so that reading it says what is wrong with it
    rows = [row[1:JUDGED_CELLS] for row in head.rows]
    numbers = [cell for row in rows for cell in row if is_number(cell)]
    if is_named:
        return len(numbers) * 2 >= max(sum(map(len, rows)), 1) and len(head.names) > 2
    are_whole = all(re.fullmatch(r"\d+(\.0+)?", cell) for cell in numbers)
    return are_whole and len(numbers) >= FEWEST_GENES * len(rows) and len(numbers) > 0.9 * sum(map(len, rows))
