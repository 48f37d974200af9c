"""Learning labels: from a few drawn regions, or another section's labels, to every spot."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import pandas as pd
from qtpy.QtWidgets import QFileDialog

import napari_strata as strata
from napari_strata.core import slots
from napari_strata.core.errors import choose
from napari_strata.core.labelling import DOMAINS, Labelling, is_own
from napari_strata.gui.controls.basic import Choice, button, label
from napari_strata.gui.controls.layout import Column, row
from napari_strata.gui.controls.table import Table
from napari_strata.gui.steps.dock import Dock
from napari_strata.report.captions import caption_of
from napari_strata.report.summaries import describe_segmentation

if TYPE_CHECKING:
    from anndata import AnnData

DRAWN = Labelling(DOMAINS).edit_key
HINT = "Select a little of each kind of tissue and name it, or add annotations. The rest is learnt from those."
COLUMNS = {
    "rank": ("#", "The embedding's rank, which never sees the labels."),
    "embedding": ("Embedding", "One of the candidates."),
    "role": ("Role", "One of the best, which vote, or the median one, to compare with."),
    "ari": ("ARI", "On a quarter of the labels, by a model that did not see them."),
    "accuracy": ("Right", "The share of those spots that got their own label."),
}


class Learning(Column):
    def __init__(self, dock: Dock, keys: Callable[[], Callable[[AnnData], list[str] | None]]) -> None:
        """``keys()`` says how to find the embeddings that the user chose."""
        self._dock, self._keys = dock, keys
        self._names: list[str] = []
        self.labels = Choice("taught", "The labels to learn from. Spots without one are labelled.")
        self.findings = label("segmentation_findings")
        self.table = Table("segmentation", "How well each embedding alone tells the labels.", COLUMNS)
        starters = [
            button(
                "Label the rest",
                "segment",
                "Give every spot one of the drawn labels.",
                self._segment,
            ),
            button(
                "From another section…",
                "segment_from",
                "Learn from the labels in another section's .h5ad.",
                self._from_file,
            ),
        ]
        export = dock.export_button("export_segmentation", "the table", "segmentation", lambda: self.table.frame)
        dock.starters += starters
        super().__init__(
            row("Learn from", self.labels), row(*starters, export), self.findings, self.table, stretching=self.table
        )

    def refresh(self, data: AnnData) -> None:
        names = [name for name in slots.label_columns(data) if name == DRAWN or not is_own(name)]
        is_new, self._names = DRAWN in set(names) - set(self._names), names
        self.labels.offer(list(map(caption_of, names)), caption_of(DRAWN) if is_new else None)
        if record := slots.recorded(data, "segmentation"):
            self.findings.setText(describe_segmentation(record["table"]))
            self.table.show_frame(record["table"])
            self.table.show()

    def forget(self) -> None:
        self._names = []
        self.labels.offer([])
        self.table.hide()
        self.findings.setText(HINT)
        self.table.show_frame(pd.DataFrame())

    def _segment(self) -> None:
        def work(data: AnnData) -> pd.Series:
            return strata.segment(data, annotation, keys=keys(data))

        keys = self._keys()
        if self._names:
            annotation = self._names[self.labels.currentIndex()]
            self._dock.edit(work, self._show)
        else:
            self._dock.say("There are no labels to learn from; give at least two regions a name first.", error=True)

    def _from_file(self, path: str = "", annotation: str | None = None) -> None:
        def work(data: AnnData) -> pd.Series:
            other = strata.read(path)
            if not (columns := slots.label_columns(other)):
                raise strata.StrataError(f"{path} has no column of labels; annotate and save that section first.")
            return strata.segment(
                data, choose(path, "columns of labels", "annotation", annotation, columns), learn_from=other
            )

        if path := path or QFileDialog.getOpenFileName(self, "Annotated section", "", "AnnData (*.h5ad)")[0]:
            self._dock.asking(self._dock.edit(work, self._show), lambda given: self._from_file(path, **given))

    def _show(self, _labels: Any) -> None:
        self._dock.show_labelling(slots.SEGMENT)
