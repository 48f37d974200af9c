"""Several sections' counts in one matrix, with their genes matched."""

from __future__ import annotations

import numpy as np
import pandas as pd
from scipy import sparse

from napari_strata.core.errors import StrataError
from napari_strata.preprocess.expression import Expression
from napari_strata.preprocess.gene_names import FEWEST_SHARED, find_genes, with_gene_names


class Stack:
    """Every gene of every section. Counts are appended as they are read, so that none are held twice."""

    def __init__(self) -> None:
        self._var = pd.DataFrame()  # each gene as the first section that has it describes it
        self._places: dict[str, np.ndarray] = {}  # where each section's genes lie among all
        self._data, self._indices, self._starts = np.empty(0, np.float32), np.empty(0, np.int32), [np.zeros(1, int)]

    def __contains__(self, name: str) -> bool:
        return name in self._places

    def add(self, name: str, counts: Expression) -> None:
        at = self._places[name] = self._matched(counts.var)
        values, first = counts.values, len(self._data)
        if not np.array_equal(at, np.arange(len(at))):
            shape = values.shape[0], len(self._var)
            values = sparse.csr_array((values.data.copy(), at[values.indices], values.indptr), shape).sorted_indices()
        for whole, part in ((self._data, values.data), (self._indices, values.indices)):
            whole.resize(first + len(part), refcheck=False)  # in place, where the system can
            whole[first:] = part
        self._starts.append(values.indptr[1:].astype(int) + first)

    def whole(self) -> tuple[sparse.csr_matrix, pd.DataFrame, pd.DataFrame]:
        """The counts, their genes, and genes × sections: which measured which."""
        var, starts = with_gene_names(storable(self._var)), np.concatenate(self._starts)
        measured = pd.DataFrame(
            {name: np.isin(np.arange(len(var)), at) for name, at in self._places.items()}, var.index
        )
        if (n_shared := measured.all(axis=1).sum()) < min(FEWEST_SHARED, len(var)):
            first, odd = measured.columns[0], measured[measured.iloc[:, 0]].sum().idxmin()
            ours, theirs = (", ".join(var.index[self._places[name][:3]]) for name in (first, odd))
            raise StrataError(
                f"The sections share {n_shared} genes, and {FEWEST_SHARED} are needed ({first} has {ours}; {odd} has "
                f"{theirs}); check that all are of one species and name their genes alike."
            )
        return sparse.csr_matrix((self._data, self._indices, starts), (len(starts) - 1, len(var))), var, measured

    def _matched(self, own: pd.DataFrame) -> np.ndarray:
        if not self._places:
            self._var = own.copy()
        if own.index.equals(self._var.index[: len(own)]):
            return np.arange(len(own))
        at = find_genes(own, self._var, once=True)
        is_new = (at < 0) | pd.Index(at).duplicated()
        at[is_new] = len(self._var) + np.arange(is_new.sum())
        self._var = pd.concat([self._var, own[is_new]])
        return at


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
