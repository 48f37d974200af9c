"""The Genes tab of the Domains dock."""

from __future__ import annotations

from typing import TYPE_CHECKING

import pandas as pd

import napari_strata as strata
from napari_strata.core import slots
from napari_strata.gui.controls.basic import Column, button, row
from napari_strata.gui.controls.table import Table
from napari_strata.gui.steps.dock import Dock

if TYPE_CHECKING:
    from anndata import AnnData

COLUMNS = {
    "gene": ("Gene", "Select it to see its expression."),
    "moran": ("Moran's I", "How alike neighbours are: 0 is chance, 1 is perfectly smooth."),
    "p_adjusted": ("Adjusted p", "One-sided, corrected for the number of genes (Benjamini and Hochberg)."),
    "spots": ("Spots", "In how many spots the gene was seen."),
}


class GenesTab(Column):
    def __init__(self, dock: Dock) -> None:
        self._dock = dock
        self.table = Table("genes", "Spatially variable genes. Select one to see it.", COLUMNS)
        self.table.picked.connect(dock.show_gene)
        find = button("Find spatial genes", "find_genes", "Rank the genes by Moran's I.", self._find)
        export = dock.export_button("export_genes", "the table", "genes", lambda: self.table.frame)
        dock.starters.append(find)
        super().__init__(self.table, row(find, export), stretching=self.table)

    def refresh(self, data: AnnData) -> None:
        table = slots.recorded(data, "genes").get("table", pd.DataFrame())
        if not table.equals(self.table.frame):
            self.table.show_frame(table)

    def _find(self) -> None:
        def done(table: pd.DataFrame) -> None:
            self._dock.say(
                f"{(table['p_adjusted'] < 0.05).sum():,} of {len(table):,} genes have an adjusted p below 0.05."
            )
            self.table.pick(table.index[0])

        self._dock.edit(lambda data: strata.spatially_variable_genes(data), done)
