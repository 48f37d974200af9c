"""The Judge tab of the Domains dock: doubt, disagreement and local smoothness."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

import napari_strata as strata
from napari_strata.core import slots
from napari_strata.core.labelling import is_own, labellings, labels_of
from napari_strata.gui.canvas.layers import look_at
from napari_strata.gui.controls.basic import Choice, Column, button, label, row
from napari_strata.gui.controls.matrix import Matrix
from napari_strata.gui.steps.dock import Dock
from napari_strata.report.colouring import Colouring, label_colouring, number_colouring

if TYPE_CHECKING:
    from anndata import AnnData

    from napari_strata.domains.compare import Comparison


class JudgeTab(Column):
    def __init__(self, dock: Dock) -> None:
        self._dock = dock
        self._doubts: list[np.ndarray] = []
        self._visited = 0
        self.first, self.second = (
            Choice("first", "One labelling."),
            Choice("second", "The labelling to compare it with."),
        )
        self.figures = label("figures")
        self.confusion = Matrix("confusion", "Spots with each pair of labels. Click a cell to see them.")
        self.confusion.cellClicked.connect(self._highlight)
        starters = [
            button(
                "Next doubtful region",
                "next_doubt",
                "Move through the least certain areas, worst first.",
                self._next_doubt,
            ),
            button(
                "Local Moran's I",
                "local_moran",
                "Of the gene or numbers on show, or else of the best embedding.",
                self._local_moran,
            ),
            button("Compare", "compare", "Match the two labellings and show where they disagree.", self._compare),
        ]
        dock.starters += starters
        export = dock.export_button("export_confusion", "the matrix", "confusion", lambda: self.confusion.frame)
        super().__init__(
            row(*starters[:2]), row(self.first, "against", self.second), row(starters[2], export), self.figures,
            self.confusion, stretching=self.confusion,
        )  # fmt: skip

    def refresh(self, data: AnnData) -> None:
        names, active = [each.shown_key(data) for each in labellings(data)], self._dock.active_key()
        self.first.offer(names, active)
        others = sorted(names, key=lambda name: (name == self.first.currentText(), is_own(name)))
        self.second.offer(others, others[0] if others and self.second.currentText() == active else None)
        self._doubts, self._visited = [], 0

    def forget(self) -> None:
        self.figures.setText("")
        self.confusion.show_frame(pd.DataFrame())

    def _compare(self) -> None:
        first, second = self.first.currentText(), self.second.currentText()

        def done(found: Comparison) -> None:
            self.figures.setText(f"ARI {found.ari:.3f}, NMI {found.nmi:.3f}. Rows are {first}, columns {second}.")
            self.confusion.show_frame(found.confusion)
            self._dock.select(None)
            self._dock.show_colouring(
                "disagreement", label_colouring("disagreement", found.disagreement, ["#56b4e9", "#d55e00"])
            )

        self._dock.read(lambda data: strata.compare_labels(data, first, second), done)

    def _highlight(self, at: int, column: int) -> None:
        assert self._dock.section is not None
        frame, obs = self.confusion.frame, self._dock.section.data.obs
        if {frame.index.name, frame.columns.name} <= set(obs):
            ours, theirs = (labels_of(self._dock.section.data, axis.name) for axis in frame.axes)
            self._dock.select(np.asarray((ours == frame.index[at]) & (theirs == frame.columns[column])))

    def _local_moran(self) -> None:
        shown = self._dock.section.colouring if self._dock.section else None

        def work(data: AnnData) -> Colouring:
            if (
                shown
                and shown.limits
                and shown.values is not None
                and shown.xy is None
                and not shown.title.startswith("local")
            ):
                name, values = shown.title, shown.values.to_numpy()
            elif "table" in (ranking := slots.recorded(data, "ranking")):
                name, values = ranking["table"].index[0], slots.embedding(data, ranking["table"].index[0])
            else:
                raise strata.StrataError("There is nothing to measure; show a gene, or find the domains first.")
            return number_colouring(f"local Moran's I of {name}", strata.local_morans_i(data, values))

        self._dock.read(work, lambda colouring: self._dock.show_colouring("local Moran", colouring))

    def _next_doubt(self) -> None:
        def go(regions: list[np.ndarray]) -> None:
            section, self._doubts = self._dock.section, regions
            if section is None or not regions:
                self._dock.say("No region is more doubtful than the rest.")
                return
            at, self._visited = self._visited % len(regions), self._visited + 1
            xy, margin = section.scene.xy[regions[at]], 10 * section.scene.spot_diameter
            look_at(self._dock.viewer, xy.min(axis=0) - margin, xy.max(axis=0) + margin)
            self._dock.show_labelling()
            self._dock.select(np.isin(np.arange(section.data.n_obs), regions[at]))
            self._dock.say(f"Doubtful region {at + 1} of {len(regions)}: its {len(xy):,} spots are selected.")

        key = self._dock.labels_key()
        self._dock.read(lambda data: self._doubts or strata.doubtful_regions(data, key), go)
