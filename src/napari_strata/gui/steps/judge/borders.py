"""Which borders the histology supports, as a table and a map, and outlines that follow the picture."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

import pandas as pd
from qtpy.QtCore import QSignalBlocker

from napari_strata.gui.controls.basic import button, check_box
from napari_strata.gui.controls.layout import Column, row
from napari_strata.gui.controls.table import Table
from napari_strata.gui.steps.dock import Dock
from napari_strata.report.colouring import label_colouring

if TYPE_CHECKING:
    from napari_strata.domains.support import BorderSupport

COLUMNS = {
    "border": ("Border", "Two labels that touch."),
    "edges": ("Length", "How many pairs of neighbours lie across it."),
    "step": ("Step", "The change in colour and texture across it, in units of those within labels."),
    "verdict": ("Verdict", "A border that is not seen may still be real."),
}


class Borders(Column):
    def __init__(self, dock: Dock) -> None:
        self._dock = dock
        self._spots: pd.Series | None = None
        self.table = Table("borders", "Whether the histology changes across each border.", COLUMNS)
        self.following = check_box(
            "Outlines follow the picture",
            "follows_histology",
            "Between the spots; no spot's label changes.",
            self._follow,
        )
        showing = button(
            "Show on the tissue", "show_borders", "Colour each stretch of border by its verdict.", self._show
        )
        super().__init__(row(showing, self.following), self.table, stretching=self.table)

    def show_support(self, support: BorderSupport) -> None:
        self._spots = support.spots
        self.table.show_frame(support.borders)

    def on_shown(self) -> None:
        with QSignalBlocker(self.following):
            self.following.setChecked(bool(self._dock.section and self._dock.section.view.look.follows_histology))

    def _follow(self, is_on: bool) -> None:
        self._dock.restyle(follows_histology=is_on, **{"outlined": True} if is_on else {})

    def _show(self) -> None:
        """The spots within domains are left clear, so that the picture shows."""
        if self._spots is not None and len(self.table.frame):
            self._dock.presenter.mark(None)
            made = label_colouring("Borders in the histology", self._spots, ["#009e73", "#d55e00", "#999999"])
            self._dock.colour_by(replace(made, rgba=made.colours * self._spots.notna().to_numpy()[:, None]))
