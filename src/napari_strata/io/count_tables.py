"""Tables of counts, read a block at a time into a sparse matrix."""

from __future__ import annotations

import re
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from napari_strata.core.errors import StrataError
from napari_strata.io import limits
from napari_strata.io.headers import BARCODE_HEADER, GENE_HEADER, UNNAMED, unique_names
from napari_strata.io.labels import typed
from napari_strata.io.numbers import as_numbers
from napari_strata.io.tables import read_blocks

if TYPE_CHECKING:
    from anndata import AnnData

CONTROLS = r"(?i)blank[-_.]?\d+|neg(prb|ative|control\w*?)[-_.]?\d+|(falsecode|systemcontrol|\w+codeword)[-_.]?\d+"
TOTAL = r"(?i)(grand |row |column )?(total|sum)s?([ _.]?(counts?|umis?))?:?"
FEWEST_SUMMED = 3  # of fewer rows, one may be the sum of the rest by chance
_NOT_A_GENE = re.compile(r"(?i)[xyz]|(seurat_)?clusters?|leiden|louvain|labels?|batch|sample|cell[ _.]?type|class")


def read_counts(path: Path, names_of: Callable[[pd.DataFrame], pd.Series] | None = None) -> AnnData:
    """Rows and columns as the file has them, without totals. Columns that are not counts go to ``obs``.

    ``names_of`` takes the row names out of a block.
    """
    from anndata import AnnData
    from scipy import sparse

    blocks, others, columns, stored, n_rows = [], [], None, 0, 0
    for block in read_blocks(path, has_header=True):
        if block.empty:
            continue
        names = (names_of or _take_names)(block)
        block = block.set_axis(names.astype(str).str.strip())
        numbers = as_numbers(block.drop(columns=list(filter(_NOT_A_GENE.fullmatch, block.columns))), path)
        if columns is None:
            columns = numbers.columns[numbers.notna().any()]  # not notes, nor a second column of gene names
        values = numbers[columns].to_numpy(np.float32)
        filled = ~np.isnan(values).all(axis=1)
        for row, column in np.argwhere(~np.isfinite(values) & filled[:, None])[:1]:
            raise StrataError(
                f"{path} has no number for {block.index[row]!r} under {columns[column]!r}; "
                "fill it in, or copy the file again if it was cut short."
            )
        blocks.append(sparse.csr_matrix(values[filled]))
        others.append(block.loc[filled, block.columns.difference(columns, sort=False)].dropna(how="all", axis=1))
        stored, n_rows = stored + blocks[-1].nnz, n_rows + len(block)
        limits.check_matrix(path, max(n_rows, len(columns)), min(n_rows, len(columns)), stored)
    if columns is None or columns.empty:
        raise StrataError(f"{path} has no counts; it needs a row or a column for each gene.")
    rest = pd.concat(others)
    obs = pd.DataFrame(
        {name: typed(column, path).array for name, column in rest.items()}, unique_names(list(rest.index))
    )
    table = AnnData(sparse.vstack(blocks, format="csr"), obs=obs, var=pd.DataFrame(index=columns))
    return _without_totals(table)


def transposed(table: AnnData) -> AnnData:
    turned = table.T.copy()
    turned.X = turned.X.tocsr()
    return turned


def without_controls(table: AnnData) -> AnnData:
    is_control = table.var_names.str.fullmatch(CONTROLS)
    return table[:, ~is_control].copy() if is_control.any() else table


def _take_names(block: pd.DataFrame) -> pd.Series:
    """From a column of barcodes, or else the first, unless that holds numbers and another is headed as genes."""
    first = block.columns[0]
    headers = [BARCODE_HEADER]
    if not GENE_HEADER.fullmatch(first) and pd.to_numeric(block[first], errors="coerce").notna().any():
        headers.append(GENE_HEADER)
    key = next((name for header in headers for name in block if header.fullmatch(name)), first)
    if key != first and first.startswith(UNNAMED):  # the row numbers that R and pandas add
        del block[first]
    return block.pop(key)


def _without_totals(table: AnnData) -> AnnData:
    """A total is known by its name or, at either end and in any language, by being the sum of the rest."""
    keep = []
    for names, lines in ((table.obs_names, table.X), (table.var_names, table.X.T)):
        is_total, sums = np.array(names.str.fullmatch(TOTAL)), np.ravel(lines.sum(axis=0, dtype=np.float64))
        for end in (0, len(names) - 1) if min(table.shape) > FEWEST_SUMMED and sums.any() else ():
            is_total[end] |= np.allclose(2 * lines[[end]].toarray(), sums, rtol=1e-6)
        keep.append(~is_total)
    return table if all(map(all, keep)) else table[keep[0], keep[1]].copy()
