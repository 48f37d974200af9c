"""Tables of counts, read a block at a time into a sparse matrix."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from napari_strata.errors import StrataError
from napari_strata.io import limits
from napari_strata.io.barcodes import BARCODE_HEADER
from napari_strata.io.tables import as_numbers, read_blocks

if TYPE_CHECKING:
    from anndata import AnnData

CONTROLS = r"(?i)blank[-_.]?\d+|neg(prb|ative|control\w*?)[-_.]?\d+|(falsecode|systemcontrol|\w+codeword)[-_.]?\d+"


def read_counts(path: Path, names_of: Callable[[pd.DataFrame], pd.Series] | None = None) -> AnnData:
    """Rows and columns as the file has them. ``names_of`` takes the row names out of a block."""
    from anndata import AnnData
    from anndata.utils import make_index_unique
    from scipy import sparse

    rows, blocks, columns = [], [], None
    for block in read_blocks(path):
        names = (
            names_of(block)
            if names_of
            else block.pop(next(filter(BARCODE_HEADER.fullmatch, block.columns), block.columns[0]))
        )
        numbers = as_numbers(block, path)
        filled = numbers.notna().any(axis=1)
        if columns is None:
            columns = numbers.columns[numbers.notna().any()]  # not notes, nor a second column of gene names
            limits.check(path, "spots", len(columns))
        values = numbers.loc[filled, columns].to_numpy(np.float32)
        if not np.isfinite(values).all():
            row, column = np.argwhere(~np.isfinite(values))[0]
            raise StrataError(
                f"{path} has no number for {names[filled].iloc[row]!r} under {columns[column]!r}; "
                "fill it in, or copy the file again if it was cut short."
            )
        rows += list(names[filled].astype(str).str.strip())
        blocks.append(sparse.csr_matrix(values))
        limits.check(path, "spots", len(rows))
    if columns is None or columns.empty:
        raise StrataError(f"{path} has no counts; it needs a row or a column for each gene.")
    obs, var = (pd.DataFrame(index=make_index_unique(pd.Index(list(map(str, names))))) for names in (rows, columns))
    return AnnData(sparse.vstack(blocks, format="csr"), obs=obs, var=var)


def without_controls(table: AnnData) -> AnnData:
    is_control = table.var_names.str.fullmatch(CONTROLS)
    return table[:, ~is_control].copy() if is_control.any() else table
