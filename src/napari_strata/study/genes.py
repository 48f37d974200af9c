"""Several sections' counts in one matrix, with their genes matched."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from napari_strata.core.errors import StrataError
from napari_strata.core.progress import checkpoint
from napari_strata.preprocess.expression import Expression
from napari_strata.preprocess.gene_names import FEWEST_SHARED, find_genes, with_gene_names


class Stack(NamedTuple):
    counts: sparse.csr_matrix
    var: pd.DataFrame  # each gene as the first section that has it describes it
    measured: pd.DataFrame  # genes × sections


def stacked(counts: dict[str, Expression]) -> Stack:
    """Every gene of every section. The dict is emptied on the way, so that no counts are held twice."""
    var, places = _matched({name: each.var for name, each in counts.items()})
    measured = pd.DataFrame({name: np.isin(np.arange(len(var)), at) for name, at in places.items()}, var.index)
    if len(counts) > 1 and (n_shared := measured.all(axis=1).sum()) < min(FEWEST_SHARED, len(var)):
        first, odd = next(iter(counts)), measured[measured.iloc[:, 0]].sum().idxmin()
        raise StrataError(
            f"The sections share {n_shared} genes, and {FEWEST_SHARED} are needed ({first} has "
            f"{', '.join(counts[first].var.index[:3])}; {odd} has {', '.join(counts[odd].var.index[:3])}); "
            "check that all are of one species and name their genes alike."
        )
    total = sum(each.values.nnz for each in counts.values())
    index_type = np.int32 if total < 2**31 else np.int64
    data, indices, starts = np.empty(total, np.float32), np.empty(total, index_type), [np.zeros(1, index_type)]
    for name, at in places.items():
        checkpoint()
        values, first_entry = counts.pop(name).values, starts[-1][-1]
        if not np.array_equal(at, np.arange(len(at))):
            values = sparse.csr_array(
                (values.data.copy(), at[values.indices], values.indptr), (values.shape[0], len(var))
            )
            values.sort_indices()
        entries = slice(first_entry, first_entry + values.nnz)
        data[entries], indices[entries] = values.data, values.indices
        starts.append(values.indptr[1:].astype(index_type) + first_entry)
    indptr = np.concatenate(starts)
    return Stack(sparse.csr_matrix((data, indices, indptr), (len(indptr) - 1, len(var))), var, measured)


def _matched(tables: dict[str, pd.DataFrame]) -> tuple[pd.DataFrame, dict[str, np.ndarray]]:
    """All the genes, and where each section's lie among them."""
    var, places = next(iter(tables.values())).copy(), {}
    for name, own in tables.items():
        if own.index.equals(var.index[: len(own)]):
            places[name] = np.arange(len(own))
            continue
        at = find_genes(own, var, once=True)
        is_new = (at < 0) | pd.Index(at).duplicated()
        at[is_new] = len(var) + np.arange(is_new.sum())
        var, places[name] = pd.concat([var, own[is_new]]), at
    return with_gene_names(storable(var)), places


def storable(table: pd.DataFrame) -> pd.DataFrame:
    """Columns that only some sections had, or of different kinds, in types that an .h5ad holds."""
    for name in table.columns[table.dtypes == "object"]:
        values = table[name].convert_dtypes()
        table[name] = (
            values
            if values.dtype.kind in "fiub"
            else pd.Categorical(values.map(str, na_action="ignore").astype(object))
        )
    return table
