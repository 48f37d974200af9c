"""One gene's expression at a time, at once."""

from __future__ import annotations

from itertools import chain
from typing import TYPE_CHECKING

import numpy as np

from napari_strata.core import slots
from napari_strata.core.errors import StrataError
from napari_strata.core.notes import listed
from napari_strata.preprocess.counts import expression_of, measured_in
from napari_strata.preprocess.gene_names import NAME_COLUMN, aliases, exact_names, spelling

if TYPE_CHECKING:
    from anndata import AnnData


class GeneIndex:
    """A section's log-normalised expression, stored by gene."""

    def __init__(self, section: AnnData) -> None:
        expression = expression_of(section, unshared=True)
        self._measured, self._sections = measured_in(section), section.obs.get(slots.SECTION)
        var = self.var = expression.var
        self.unit = "log counts" if expression.are_counts else "as in the file"
        self._columns = expression.normalised().tocsc()
        others = [var[name].dropna().astype(str) for name in var if NAME_COLUMN.fullmatch(str(name))]
        self.names = list(dict.fromkeys(chain(map(str, var.index), *others)))  # every symbol and id
        spelt = [(name, at) for names in (*exact_names(var), *aliases(var)) for at, name in enumerate(names)]
        self._positions = dict(spelt[::-1])  # the first spelling wins

    def __contains__(self, gene: str) -> bool:
        return gene in self._positions or spelling([gene])[0] in self._positions

    def __getitem__(self, gene: str) -> np.ndarray:
        columns, at = self._columns, self._position(gene)
        values, entries = np.zeros(columns.shape[0], np.float32), slice(*columns.indptr[at : at + 2])
        values[columns.indices[entries]] = columns.data[entries]
        if self._sections is not None and at < len(self._measured) and not (measured := self._measured.iloc[at]).all():
            values[self._sections.isin(measured.index[~measured]).to_numpy()] = np.nan
        return values

    def title(self, gene: str) -> str:
        """The gene's own name, with what was asked for if that is another of its names."""
        own = str(self.var.index[self._position(gene)])
        return own if own.lower() == gene.lower() else f"{gene} ({own})"

    def spelt(self, gene: str) -> str:
        """As the section spells it, if it differs only in letter case."""
        own = str(self.var.index[self._position(gene)])
        return own if own.lower() == gene.lower() else gene

    def require(self, genes: list[str]) -> None:
        if missing := [repr(gene) for gene in genes if gene not in self]:
            raise StrataError(f"The section has no gene {listed(missing)}; check the spelling.")

    def _position(self, gene: str) -> int:
        self.require([gene])
        return self._positions[gene if gene in self._positions else spelling([gene])[0]]
