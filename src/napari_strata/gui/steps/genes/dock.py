"""The Genes step: each domain's markers as a dot plot, one group against another, and spatially variable genes."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

import napari_strata as strata
from napari_strata.core import slots
from napari_strata.core.labelling import REGIONS, Labelling, colours_of, column_or_empty, labels_of
from napari_strata.core.notes import hearing_notes
from napari_strata.gui.controls.basic import Choice, label
from napari_strata.gui.controls.dot_plot import DotPlot
from napari_strata.gui.controls.layout import Column, Views, row, scrolling
from napari_strata.gui.controls.table import Table
from napari_strata.gui.steps.parts.whole_sections import WholeSections
from napari_strata.gui.steps.step import NO_SECTION, Step
from napari_strata.report.look import genes_among
from napari_strata.study.compare import sets_sections_apart

if TYPE_CHECKING:
    from anndata import AnnData
    from napari.viewer import ViewerModel

DOTS, MARKERS, SPATIAL = "Markers of every domain", "One group against another", "Spatially variable genes"
SELECTION, REST = "(the selection)", "(the rest)"
DOTS_PER_DOMAIN = 3  # genes; so that seven domains fit on a small screen
DOT_KEY = "A larger dot: more of the spots have the gene. Brighter: a higher mean. Click a gene to see it."
MARKER_COLUMNS = {
    "gene": ("Gene", "Select it to see its expression."),
    "log2_fold": ("log₂ fold", "The first group over the second."),
    "t": ("Welch's t", "Positive where the first group has more."),
    "p_adjusted": ("Adjusted p", "Neighbouring spots are not independent, so this overstates the evidence."),
}
SPATIAL_COLUMNS = {
    "gene": ("Gene", "Select it to see its expression."),
    "moran": ("Moran's I", "How alike neighbours are: 0 is chance, 1 is perfectly smooth."),
    "p_adjusted": ("Adjusted p", "One-sided, corrected for the number of genes (Benjamini and Hochberg)."),
    "spots": ("Seen in", "In how many spots the gene was seen."),
}


class GenesDock(Step):
    def __init__(self, napari_viewer: ViewerModel, is_alone: bool = True) -> None:
        super().__init__(napari_viewer, "Find markers", "List the genes that set one group apart.", is_alone=is_alone)
        self._groups: dict[str, tuple[str, str]] = {}  # each option's column and label
        self._compared: pd.Categorical | None = None
        self.dots, self.dot_key = DotPlot(), label("dot_key")
        self.first, self.second = (
            Choice("group_a", "A domain, a region or the selection."),
            Choice("group_b", "What to compare it with."),
        )
        self.markers = Table("differential", "Markers that tell the two apart. Select one to see it.", MARKER_COLUMNS)
        self.spatial = Table("genes", "Spatially variable genes. Select one to see it.", SPATIAL_COLUMNS)
        for control in (self.dots, self.markers, self.spatial):
            control.picked.connect(self.show_gene)
        for choice in (self.first, self.second):
            choice.activated.connect(lambda _: self.run())
        self.whole_sections = WholeSections(self)
        plot = scrolling(self.dots)
        self.views = Views(
            "genes_view",
            "Which genes to list.",
            {
                DOTS: Column(plot, self.dot_key, stretching=plot),
                MARKERS: Column(
                    row(self.first, "against", self.second), self.whole_sections, self.markers, stretching=self.markers
                ),
                SPATIAL: self.spatial,
            },
        )
        self.views.choice.activated.connect(lambda _: self._fill())
        self._export = self.export_button("export_genes", "the table", "genes", lambda: self._table().frame)
        self.finish_building(
            row("Show", self.views.choice, self._export, stretching=1), self.views, stretching=self.views
        )

    def run(self) -> None:
        if (section := self.section) is None or not section.is_loaded:
            self.say(NO_SECTION, error=True)
            return
        self.labels_key()
        self._offer_groups(section.data)
        names, groups, selection = (
            (self.first.currentText(), self.second.currentText()),
            self._groups,
            section.selection,
        )

        def spots(data: AnnData, name: str) -> np.ndarray:
            if name in groups:
                return np.asarray(column_or_empty(data, groups[name][0]) == groups[name][1])
            if selection is None:
                raise strata.StrataError("Nothing is selected; find the domains, or draw around something with Lasso.")
            return selection

        def work(data: AnnData) -> tuple[pd.DataFrame, bool]:
            ours = spots(data, names[0])
            theirs = ~ours if names[1] == REST else spots(data, names[1])
            with hearing_notes(lambda _: None):  # the dock says it, with a button
                return strata.differential_genes(data, ours, theirs), sets_sections_apart(data, ours, theirs)

        def done(found: tuple[pd.DataFrame, bool]) -> None:
            markers, are_sections = found
            self.markers.show_frame(markers, hidden=["p_adjusted"] * are_sections)
            self.whole_sections.setVisible(are_sections)

        self.views.turn_to(MARKERS)
        self._export.show()
        self.markers.show_frame(pd.DataFrame())
        self.read(work, done)

    def refresh(self, data: AnnData) -> None:
        labels = column_or_empty(data, self.labels_key() or "")
        if self._compared is None or not labels.equals(self._compared):
            self._compared = labels
            self.markers.show_frame(pd.DataFrame())
        self._offer_groups(data)
        if not (table := slots.recorded(data, "genes").get("table", pd.DataFrame())).equals(self.spatial.frame):
            self.spatial.show_frame(table)
        self.markers.placeholder = "Press Find markers."
        self._export.setVisible(self.views.current != DOTS)
        if self.views.current == DOTS:
            self._draw_dots(data)
        super().refresh(data)

    def forget(self) -> None:
        super().forget()
        self._compared = None
        self.whole_sections.hide()
        self.dots.show_dots([], {}, np.empty((0, 0)), np.empty((0, 0)))
        self.dot_key.setText("")
        self._export.hide()
        for table in (self.markers, self.spatial):
            table.show_frame(pd.DataFrame())

    def on_shown(self) -> None:
        super().on_shown()
        genes = genes_among(self.section.display.colourings) if self.section else []
        self.dots.mark(genes[-1].name if genes else "")

    def _table(self) -> Table:
        return self.spatial if self.views.current == SPATIAL else self.markers

    def _offer_groups(self, data: AnnData) -> None:
        regions = Labelling(REGIONS).final_key
        groups = {name: (self.active_key() or "", name) for name in self.label_names()}
        if self.active_key() != regions:
            groups |= {f"{name} (region)": (regions, name) for name in column_or_empty(data, regions).categories}
        is_new, self._groups = groups != self._groups and self.first.currentText() not in groups, groups
        self.first.offer([*groups, SELECTION], next(iter(groups), None) if is_new else None)
        self.second.offer([REST, *groups, SELECTION])

    def _fill(self) -> None:
        """A table fills itself when it is chosen."""
        if self.section is None or not self.section.is_loaded:
            return
        self.refresh(self.section.data)
        if self.views.current == MARKERS and self.markers.frame.empty:
            self.run()
        elif self.views.current == SPATIAL and self.spatial.frame.empty:
            self.edit(lambda data: strata.spatially_variable_genes(data), self._count_spatial)

    def _count_spatial(self, table: pd.DataFrame) -> None:
        self.say(f"{(table['p_adjusted'] < 0.05).sum():,} of {len(table):,} genes have an adjusted p below 0.05.")

    def _draw_dots(self, data: AnnData) -> None:
        section, key = self.section, self.active_key()
        assert section is not None
        if key is None or not section.measured.has_genes or len(self.label_names()) > slots.MOST_LABELS:
            self.dots.show_dots([], {}, np.empty((0, 0)), np.empty((0, 0)))
            self.dot_key.setText(
                f"Once the section has counts and up to {slots.MOST_LABELS} domains, their markers show here."
            )
            return

        def work() -> tuple[list[str], dict[str, str], np.ndarray, np.ndarray]:
            draft = section.draft().data
            labels, colours = labels_of(draft, key), colours_of(draft, key)
            found = section.markers(draft, labels)
            genes = pd.unique(np.concatenate(found.best(DOTS_PER_DOMAIN)))
            colours = {name: colours[name] for name in labels.categories}
            return list(map(str, found.genes[genes])), colours, found.means[:, genes].T, found.detected[:, genes].T

        self.dot_key.setText(self.worded(DOT_KEY))
        self.launch(work, lambda dots: self.dots.show_dots(*dots), name="dots")
