"""One gene's expression at a time, at once."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from napari_strata.embeddings.expression import expression_of

if TYPE_CHECKING:
    from anndata import AnnData


class GeneIndex:
    """A section's log-normalised expression, stored by gene."""

    def __init__(self, section: AnnData) -> None:
        expression = expression_of(section)
        self.var = expression.var
        self._columns = expression.normalised().tocsc()

    def __getitem__(self, gene: str) -> np.ndarray:
        columns, at = self._columns, self.var.index.get_indexer_for([gene])[0]
        if at < 0:
            raise KeyError(gene)
        values, entries = np.zeros(columns.shape[0], np.float32), slice(*columns.indptr[at : at + 2])
        values[columns.indices[entries]] = columns.data[entries]
        return values
