"""The Judge step: how sound each domain is, where the doubt lies, and how other labels and neighbours relate."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

import napari_strata as strata
from napari_strata.core import slots
from napari_strata.core.labelling import colours_of, column_or_empty, is_own, labellings, labels_of
from napari_strata.gui.canvas.camera import look_at
from napari_strata.gui.controls.basic import Choice, button, label
from napari_strata.gui.controls.layout import Column, Views, row
from napari_strata.gui.controls.matrix import Matrix
from napari_strata.gui.controls.table import Table, swatch
from napari_strata.gui.steps.judge.borders import Borders
from napari_strata.gui.steps.judge.gallery import N_TILES, Gallery
from napari_strata.gui.steps.step import Step
from napari_strata.report.captions import caption_of
from napari_strata.report.colouring import Colouring, Subject, label_colouring, number_colouring
from napari_strata.report.look import adjustable

if TYPE_CHECKING:
    from anndata import AnnData
    from napari.viewer import ViewerModel

    from napari_strata.domains.compare import Comparison

QUALITY, COMPARISON, NEIGHBOURS = "How sound each domain is", "Agreement with other labels", "Which domains touch"
TILES, BORDERS = "Each domain's histology", "Borders in the histology"
SMOOTHNESS = "local Moran's I"
COLUMNS = {
    "domain": ("Domain", "A label of the active labelling."),
    "verdict": ("Verdict", "Whether some genes are higher here than anywhere else, and its borders are steps."),
    "fragments": ("Pieces", "How many separate pieces it has."),
    "coherence": ("Coherence", "The share of its neighbours that lie in it: 0 is chance, 1 is all."),
    "follows_depth": ("Only depth?", "Whether it differs from its most similar domain by little but sequencing depth."),
}


class JudgeDock(Step):
    def __init__(self, napari_viewer: ViewerModel, is_alone: bool = True) -> None:
        super().__init__(
            napari_viewer,
            "Next doubtful region",
            "Move through the least certain areas, worst first.",
            is_alone=is_alone,
        )
        self._doubts: list[np.ndarray] = []
        self._visited = 0
        self._others: list[str] = []
        self._judged: list[pd.Categorical] = []
        self._comparison: Comparison | None = None
        self.quality = Table("domain_table", "Each domain's shape and sequencing depth.", COLUMNS)
        self.other = Choice("other", "The labels to compare with.")
        self.other.activated.connect(lambda _: self._fill())
        self.figures = label("figures")
        self.confusion = Matrix("confusion", "Spots with each pair of labels. Click a number to select them.")
        self.confusion.cellClicked.connect(self._highlight)
        self.enrichment = Matrix("enrichment", "How much more often two domains touch than by chance, as z-scores.")
        self._comparing = row(
            self.other,
            button("Side by side", "side_by_side", "Show both labellings.", self._show_both),
            button("Disagreement", "disagreement", "Show where matched labels differ.", self._show_disagreement),
            stretching=0,
        )
        self.gallery, self.borders = Gallery(self), Borders(self)
        self.views = Views(
            "judge_view",
            "What to list.",
            {
                QUALITY: self.quality,
                TILES: self.gallery,
                BORDERS: self.borders,
                COMPARISON: Column(self._comparing, self.figures, self.confusion, stretching=self.confusion),
                NEIGHBOURS: Column(
                    label("key", "Blue: more often than by chance. Orange: less often."),
                    self.enrichment,
                    stretching=self.enrichment,
                ),
            },
        )
        self.views.choice.activated.connect(lambda _: self._fill())
        tables: dict[str, Table | Matrix | Gallery] = {
            QUALITY: self.quality,
            TILES: self.gallery,
            BORDERS: self.borders.table,
            COMPARISON: self.confusion,
            NEIGHBOURS: self.enrichment,
        }
        self._tables = tables
        export = self.export_button("export_table", "the table", "table", lambda: tables[self.views.current].frame)
        maps = [
            button("Confidence", "show_confidence", "Show how sure each spot's label is.", self._show_confidence),
            button(
                "Local smoothness",
                "local_moran",
                "Local Moran's I of the numbers on show, or else of the best embedding.",
                self._show_smoothness,
            ),
        ]
        self.starters += [maps[1]]
        self.finish_building(
            row("Map", *maps), row("Show", self.views.choice, export, stretching=1), self.views, stretching=self.views
        )

    def run(self) -> None:
        def go(regions: list[np.ndarray]) -> None:
            section, self._doubts = self.section, regions
            if section is None or not regions:
                self.say("No region is more doubtful than the rest.")
                return
            at, self._visited = self._visited % len(regions), self._visited + 1
            xy, margin = section.scene.xy[regions[at]], 10 * section.scene.spot_diameter
            look_at(self.viewer, xy.min(axis=0) - margin, xy.max(axis=0) + margin)
            self.reveal_labelling()
            self.select(np.bincount(regions[at], minlength=section.data.n_obs) > 0)
            self.say(
                f"Doubtful region {at + 1} of {len(regions):,}: its {len(xy):,} {section.scene.noun} are selected."
            )

        key = self.labels_key()
        self.read(lambda data: self._doubts or strata.doubtful_regions(data, key), go)

    def refresh(self, data: AnnData) -> None:
        key = self.labels_key()
        self._others = sorted(
            {each.shown_key(data) for each in labellings(data)} - {key or ""}, key=lambda name: (is_own(name), name)
        )
        self.other.offer(list(map(caption_of, self._others)))
        self._comparing.setVisible(bool(self._others))
        judged = [column_or_empty(data, name) for name in (key or "", slots.EXCLUDED, *self._others)]
        if len(judged) != len(self._judged) or not all(map(pd.Categorical.equals, judged, self._judged)):
            self._clear()
            self._judged = judged
        self.quality.icons = {name: swatch(colour) for name, colour in colours_of(data, key or "").items()}
        self.quality.placeholder = "Measuring the domains…" if key else "Find the domains first."
        if self._tables[self.views.current].frame.empty:
            self._fill()
        super().refresh(data)

    def forget(self) -> None:
        super().forget()
        self._others, self._judged = [], []
        self._clear()

    def _clear(self) -> None:
        self._doubts, self._visited, self._comparison = [], 0, None
        self.figures.setText("")
        for table in self._tables.values():
            table.show_frame(pd.DataFrame())

    def _fill(self) -> None:
        """The table on show fills itself."""
        section, key, view = self.section, self.active_key(), self.views.current
        if section is None or key is None:
            return
        if view == QUALITY:
            self.launch(lambda: strata.domain_table(section.draft().data, key), self.quality.show_frame, name="judged")
        elif view in (TILES, BORDERS) and not section.scene.histologies:
            self.say("There is no picture; add one in the Section step.", error=True)
        elif view == TILES:
            self.launch(
                lambda: strata.domain_gallery(section.draft().data, key, n=N_TILES),
                self.gallery.show_frame,
                name="judged",
            )
        elif view == BORDERS:
            self.launch(
                lambda: strata.border_support(section.draft().data, key), self.borders.show_support, name="judged"
            )
        elif view == NEIGHBOURS:
            self.read(lambda data: strata.neighbourhood_enrichment(data, key), self.enrichment.show_frame)
        elif not self._others:
            self.figures.setText("There are no other labels. Add some in the Section step.")
        else:
            other = self._others[self.other.currentIndex()]
            self.launch(
                lambda: strata.compare_labels(section.draft().data, key, other), self._show_comparison, name="judged"
            )

    def _show_comparison(self, found: Comparison) -> None:
        self._comparison, (rows, columns) = found, (caption_of(axis.name) for axis in found.confusion.axes)
        self.figures.setText(f"ARI {found.ari:.2f}, NMI {found.nmi:.2f}. Rows: {rows}. Columns: {columns}.")
        self.confusion.show_frame(found.confusion)

    def _show_both(self) -> None:
        if (section := self.section) is not None and self._others:
            other = labellings(section.data)
            chosen = [
                each.key for each in other if each.shown_key(section.data) == self._others[self.other.currentIndex()]
            ]
            self.colour_by(section.active_labels, *(Subject("labels", key) for key in chosen))

    def _show_disagreement(self) -> None:
        if self._comparison is not None:
            self.colour_by(label_colouring("Disagreement", self._comparison.disagreement, ["#56b4e9", "#d55e00"]))

    def _highlight(self, at: int, column: int) -> None:
        section, frame = self.section, self.confusion.frame
        if section is not None and {frame.index.name, frame.columns.name} <= set(section.data.obs):

            def spots() -> np.ndarray:
                ours, theirs = (labels_of(section.draft().data, axis.name) for axis in frame.axes)
                return np.asarray((ours == frame.index[at]) & (theirs == frame.columns[column]))

            self.launch(spots, self.select, name="highlight")

    def _show_confidence(self) -> None:
        if (
            self.active_key()
            and self.section
            and (name := self.section.labelling.confidence_key) in self.section.data.obs
        ):
            self.colour_by(Subject("measure", name))
        else:
            self.say("These labels came without a confidence.")

    def _show_smoothness(self) -> None:
        shown = adjustable(self.section.display.panels) if self.section else None

        def work(data: AnnData) -> Colouring:
            if shown and shown.values is not None and shown.xy is None and shown.unit != SMOOTHNESS:
                name, values = shown.title, shown.values.to_numpy()
            elif "table" in (ranking := slots.recorded(data, "ranking")):
                name, values = ranking["table"].index[0], slots.embedding(data, ranking["table"].index[0])
            else:
                raise strata.StrataError("There is nothing to measure; show a gene, or find the domains first.")
            return number_colouring(f"Smoothness of {name}", strata.local_morans_i(data, values), unit=SMOOTHNESS)

        self.read(work, self.colour_by)
