"""Comparing the autoencoders that a mapping can be built from."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import pandas as pd

import napari_strata as strata
from napari_strata.gui.controls.basic import button
from napari_strata.gui.controls.layout import Column, row
from napari_strata.gui.controls.table import Table
from napari_strata.gui.steps.dock import Dock
from napari_strata.gui.steps.parts.chart import Chart
from napari_strata.gui.steps.preload import preload_torch
from napari_strata.gui.workspace.open_section import Reference
from napari_strata.report.charts import plot_backbones

COLUMNS = {
    "backbone": ("Model", "The autoencoder."),
    "k": ("Best k", "How many neighbours vote on a cell's type."),
    "mean": ("Accuracy", "The share of held-out cells that get their own type: the mean of four folds."),
    "std": ("SD", "Its standard deviation over the folds."),
}


class Backbones(Column):
    def __init__(
        self,
        dock: Dock,
        reference: Callable[[Callable[[], object]], Reference | None],
        options: Callable[[], dict[str, Any]],
        map_with: Callable[[str], None],
    ) -> None:
        """``reference(then)`` and ``options()`` give what the user chose, and ``map_with`` takes a backbone's name."""
        self._dock, self._scores = dock, pd.DataFrame()
        self._reference, self._options, self._map_with = reference, options, map_with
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
        if scores is self._scores:
            return
        self._scores = scores
        for control in (self._export, self.chart.save_button, self.chart, self.table):
            control.setVisible(not scores.empty)
        self.table.show_frame(scores[~scores.index.duplicated()])
        self.chart.draw(None if scores.empty else lambda: plot_backbones(scores))

    def _compare(self) -> None:
        if (reference := self._reference(self._compare)) is None:
            return
        if (labels := reference.labels) is None:
            self._dock.say("Choose the reference's column of cell types first.", error=True)
            return
        options = {name: value for name, value in self._options().items() if name != "n_shared_genes"}

        def work(_section: object) -> pd.DataFrame:
            preload_torch()
            reference.backbone_scores = strata.compare_backbones(reference.cells, labels, **options)
            return reference.backbone_scores

        self._dock.read(work, self.show_scores)

    def _use(self) -> None:
        if self._scores.empty:
            self._dock.say("Compare the backbones first.", error=True)
        else:
            self._map_with(self._scores.index[0])
