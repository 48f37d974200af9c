"""The paper's sweep over k, layers and filters."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import pandas as pd

import napari_strata as strata
from napari_strata.core import slots
from napari_strata.gui.controls.basic import button, label
from napari_strata.gui.controls.layout import Column, row
from napari_strata.gui.steps.dock import Dock
from napari_strata.gui.steps.parts.chart import Chart
from napari_strata.report.charts import plot_validation
from napari_strata.report.summaries import describe_validation

if TYPE_CHECKING:
    from anndata import AnnData

HINT = "With labels to check against, this shows how well MP-MIM ranks here under each of its settings."


class Validation(Column):
    def __init__(self, dock: Dock, options: Callable[[], dict[str, Any]]) -> None:
        """``options`` gives the ranking's settings, with the ``annotation`` if one is chosen."""
        self._dock, self._options = dock, options
        self.table = pd.DataFrame()
        self.findings = label("validation_findings")
        self.chart = Chart(dock, "validation", "The baselines, k and layers, and the filters, as in the MP-MIM paper.")
        sweep = button(
            "Try every setting", "sweep", "Rank with every k from 10 to 90, number of layers and filter.", self._sweep
        )
        self._export = dock.export_button(
            "export_validation", "every correlation", "validation", lambda: self.table.set_index("k")
        )
        dock.starters.append(sweep)
        super().__init__(
            row(sweep, self._export, self.chart.save_button), self.findings, self.chart, stretching=self.chart
        )

    def refresh(self, data: AnnData) -> None:
        if (table := slots.recorded(data, "validation").get("table")) is not None and table is not self.table:
            self._show(table)

    def forget(self) -> None:
        self._show(pd.DataFrame())

    def _show(self, table: pd.DataFrame) -> None:
        self.table = table
        for control in (self._export, self.chart.save_button, self.chart):
            control.setVisible(not table.empty)
        self.findings.setText(HINT if table.empty else describe_validation(table))
        self.chart.draw(None if table.empty else lambda: plot_validation(table))

    def _sweep(self) -> None:
        options = self._options()
        if "annotation" not in options:
            self._dock.say("Choose labels under Check against first; Add brings some from a file.", error=True)
            return
        chosen = {name: options[name] for name in ("annotation", "layers", "weighting")}
        self._dock.edit(lambda data: strata.validate_ranking(data, **chosen), lambda _: None)
