"""The Describe tab of the Domains dock: a table of the domains, their markers and neighbours, and two compared."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from qtpy.QtWidgets import QStackedWidget

import napari_strata as strata
from napari_strata.core.labelling import column_or_empty, labels_of
from napari_strata.gui.canvas.drawing import drawn_regions
from napari_strata.gui.controls.basic import Choice, Column, button, row
from napari_strata.gui.controls.matrix import Matrix
from napari_strata.gui.controls.table import Table
from napari_strata.gui.steps.dock import Dock

if TYPE_CHECKING:
    from anndata import AnnData

DRAWN = ("(drawn 1)", "(drawn 2)")
REST = "(the rest)"
DOMAIN_COLUMNS = {
    "domain": ("Domain", "Select it to list its markers below."),
    "spots": ("Spots", "Its size."),
    "fragments": ("Pieces", "How many separate pieces it has."),
    "coherence": ("Coherence", "The share of its neighbours that lie in it: 0 is chance, 1 is all."),
    "counts": ("Counts", "The median counts of its spots."),
    "follows_depth": ("Only depth?", "Whether it differs from its most similar domain by little but sequencing depth."),
    "markers": ("Markers", "Its top genes against all other domains."),
}
GENE_COLUMNS = {
    "gene": ("Gene", "Select it to see its expression."),
    "t": ("t", "Welch's t: positive where the first group has more."),
    "log2_fold": ("log₂ fold", "The first group over the second."),
    "p_adjusted": ("Adjusted p", "Neighbouring spots are not independent, so this overstates the evidence."),
}


class DescribeTab(Column):
    def __init__(self, dock: Dock) -> None:
        self._dock = dock
        self._described: tuple[str | None, pd.Categorical | None] = None, None
        self.domains = Table("domain_table", "Each domain. Select one to list its markers.", DOMAIN_COLUMNS)
        self.domains.picked.connect(self._list_markers)
        self.markers = Choice("markers", "The selected domain's top genes. Choose one to see it.")
        self.markers.textActivated.connect(dock.show_gene)
        self.enrichment = Matrix("enrichment", "How much more often two domains touch than by chance, as z-scores.")
        self.genes = Table("differential", "Genes that differ between the two. Select one to see it.", GENE_COLUMNS)
        self.genes.picked.connect(dock.show_gene)
        self.first, self.second = (
            Choice("group_a", "A domain or a drawn region."),
            Choice("group_b", "What to compare it with."),
        )
        self.pages = QStackedWidget()
        for page in (self.domains, self.enrichment, self.genes):
            self.pages.addWidget(page)
        starters = [
            button(
                "Table",
                "describe",
                "Size, coherence, depth and markers of each domain.",
                lambda: self._fill(self.domains, lambda data, key: strata.domain_table(data, key)),
            ),
            button(
                "Neighbours",
                "neighbours",
                "squidpy's neighbourhood enrichment.",
                lambda: self._fill(self.enrichment, lambda data, key: strata.neighbourhood_enrichment(data, key)),
            ),
            button("Differ", "differ", "List the genes that differ between the two.", self._differ),
        ]
        dock.starters += starters
        export = dock.export_button(
            "export_table", "the table on show", "table", lambda: self.pages.currentWidget().frame
        )
        super().__init__(
            row(*starters[:2], export),
            self.pages,
            row("Markers", self.markers),
            row(self.first, "against", self.second, starters[2]),
            stretching=self.pages,
        )

    def refresh(self, data: AnnData) -> None:
        names, key = self._dock.label_names(), self._dock.active_key()
        labels = column_or_empty(data, key or "")
        if key != self._described[0] or not labels.equals(self._described[1]):
            self._described = key, labels
            self.forget()
        has_new_labels = [*names, *DRAWN] != self.first.options
        self.first.offer([*names, *DRAWN], next(iter(names), None) if has_new_labels else None)
        self.second.offer([REST, *names, *DRAWN])

    def forget(self) -> None:
        self.markers.offer([])
        for page in (self.domains, self.enrichment, self.genes):
            page.show_frame(pd.DataFrame())

    def _fill(self, page: Table | Matrix, work: Callable[[AnnData, str | None], pd.DataFrame]) -> None:
        def done(table: pd.DataFrame) -> None:
            page.show_frame(table)
            self.pages.setCurrentWidget(page)
            if page is self.domains:
                self.domains.pick(table.index[0])

        key = self._dock.labels_key()
        self._dock.read(lambda data: work(data, key), done)

    def _list_markers(self, domain: str) -> None:
        self.markers.offer([gene for gene in self.domains.frame.loc[domain].get("markers", "").split(", ") if gene])

    def _differ(self) -> None:
        section, first, second = self._dock.section, self.first.currentText(), self.second.currentText()
        drawn = dict(zip(DRAWN, drawn_regions(self._dock.viewer, section) if section else [], strict=False))

        def spots(data: AnnData, name: str, key: str | None) -> np.ndarray:
            if name in DRAWN and name not in drawn:
                raise strata.StrataError(f"There is no region {name}; draw one with Lasso in the Correct tab.")
            return drawn[name] if name in DRAWN else np.asarray(labels_of(data, key) == name)

        def work(data: AnnData, key: str | None) -> pd.DataFrame:
            ours = spots(data, first, key)
            return strata.differential_genes(data, ours, ~ours if second == REST else spots(data, second, key))

        self._fill(self.genes, work)
