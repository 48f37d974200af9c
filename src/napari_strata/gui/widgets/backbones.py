"""The Backbones tab of the Map cells dock."""

from __future__ import annotations

from typing import TYPE_CHECKING

import pandas as pd

import napari_strata as strata
from napari_strata.gui.preload import preload_torch
from napari_strata.gui.widgets.chart import Chart
from napari_strata.gui.widgets.controls import Column, button, row
from napari_strata.gui.widgets.table import Table
from napari_strata.render.charts import plot_backbones

if TYPE_CHECKING:
    from napari_strata.gui.widgets.map_cells import MapCellsDock

COLUMNS = {
    "backbone": ("Backbone", "The autoencoder."),
    "k": ("Best k", "How many neighbours vote on a cell's type."),
    "mean": ("Accuracy", "The share of held-out cells that get their own type: the mean of four folds."),
    "std": ("SD", "Its standard deviation over the folds."),
}


class BackbonesTab(Column):
    def __init__(self, dock: MapCellsDock) -> None:
        self._dock, self._scores = dock, pd.DataFrame()
        self.table = Table("backbones", "Each backbone at its best k, the winner first.", COLUMNS)
        self.table.setMinimumHeight(180)
        self.chart = Chart(dock, "backbone_accuracy", "Accuracy over k, with one standard deviation to each side.")
        compare = button("Compare", "compare_backbones", "Embed the labelled cells with each backbone.", self._compare)
        use = button(
            "Map with the winner", "use_winner", "Choose the first of the table, and map the cells.", self._use
        )
        self._export = dock.export_button(
            "export_backbones", "the accuracy at every k", "backbones", lambda: self._scores
        )
        dock.starters += [compare, use]
        super().__init__(
            row(compare, use), self.table, self.chart, row(self._export, self.chart.save_button), stretching=self.chart
        )

    def show_scores(self, scores: pd.DataFrame) -> None:
        self._scores = scores
        self._export.setEnabled(not scores.empty)
        self.table.show_frame(scores[~scores.index.duplicated()])
        self.chart.draw(None if scores.empty else lambda: plot_backbones(scores))

    def _compare(self) -> None:
        dock = self._dock
        if (cells := dock.reference(then=self._compare)) is None:
            return
        if (labels := dock.chosen_labels) is None:
            dock.say("Choose the reference's column of cell types first.", error=True)
            return
        options = {name: value for name, value in dock.options().items() if name != "n_shared_genes"}

        def work() -> pd.DataFrame:
            preload_torch()
            return strata.compare_backbones(cells, labels, **options)

        dock.start(work, self.show_scores)

    def _use(self) -> None:
        if self._scores.empty:
            self._dock.say("Compare the backbones first.", error=True)
        else:
            self._dock.backbone.setCurrentText(self._scores.index[0])
            self._dock.run()
