"""The Rank step."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

import napari_strata as strata
from napari_strata.core import slots
from napari_strata.core.labelling import is_own
from napari_strata.core.progress import track
from napari_strata.embeddings.rgb import embedding_colours
from napari_strata.gui.controls.basic import DEVICE, Choice, button, check_box, label, timer, warn_in
from napari_strata.gui.controls.layout import Column, Fold, Settings, row
from napari_strata.gui.controls.table import THUMBNAIL, Table, pixmap
from napari_strata.gui.steps.parts.adding import adding_button
from napari_strata.gui.steps.parts.embedding_plot import EmbeddingPlot
from napari_strata.gui.steps.preload import preload_torch
from napari_strata.gui.steps.rank.inspecting import Inspecting, as_shown
from napari_strata.gui.steps.rank.validate import Validation
from napari_strata.gui.steps.step import Step
from napari_strata.ranking.table import Scored, ranked
from napari_strata.report.captions import embedding_caption
from napari_strata.report.colouring import Subject
from napari_strata.report.summaries import describe_agreement

if TYPE_CHECKING:
    from anndata import AnnData
    from napari.viewer import ViewerModel


NO_ANNOTATION = "(none)"
HINT = (
    "An embedding sums up each spot's expression in a few numbers. Rank makes some from the counts, or takes yours, "
    "and orders them by how well they show tissue structure.\n\nYou can skip this step: Find domains does it for you."
)
SAMPLERS = {
    "Default": "",
    "SpaGCN": "spagcn",
    "SpaGCN + MP-MIM": "spagcn_mp_mim",
    "RESEPT": "resept",
    "Pretrained encoder": "encoder",
}
COLUMNS = {
    "rank": ("#", "The rank: 1 is best."),
    THUMBNAIL: ("", "The embedding on the tissue."),
    "embedding": ("Name", "The embedding's name."),
    "score": ("Score", "Higher is better. It never sees the annotation."),
    "moran": ("Smooth", "Moran's I after message passing: how smooth the embedding is on the tissue."),
    "fidelity": (
        "Faithful",
        "How well its clusters agree with regions in the data. Blur loses here.",
    ),
    "ari": ("ARI", "How well k-means on the embedding agrees with the annotation: 0 is chance, 1 is perfect."),
    "reason": ("Not ranked: it", "Why the embedding has no score."),
}
SETTINGS: dict[str, Any] = {
    "method": ("strata", "Score", "Guarded against blur, or the paper's MP-MIM.", {"choices": ["strata", "mp-mim"]}),
    "k": (90, "Neighbours (k)", "How many neighbours in the embedding pass messages to a spot.", {"min": 1}),
    "layers": (15, "Layers", "Rounds of message passing; 0 scores the embedding as it is.", {"max": 200}),
    "weighting": ("distance", "Weighting", "Far neighbours weigh more, or alike.", {"choices": ["distance", "mean"]}),
    "statistic": ("moran", "Statistic", "Moran's I, or 1 − Geary's C.", {"choices": ["moran", "geary"]}),
    "filtering": (
        "max", "Filter", "How the dimensions' values become one score, or which dimension to use.",
        {"choices": ["max", "mean", "min", 0, 1, 2]},
    ),
    "coordinates": ("spatial", "Positions", "The coordinates, or Visium's grid.", {"choices": ["spatial", "grid"]}),
    "radius": (0.0, "Radius", "Spots this near are neighbours; 0 follows the geometry.", {"max": 1e6, "step": 0.001}),
    "n_neighbors": (0, "Nearest spots", "This many spots are a spot's neighbours; 0 follows the geometry.", {}),
    "model": ("", "Encoder", "A vision model's name on Hugging Face, or its folder; empty downloads ResNet-50.", {}),
    "device": DEVICE,
}  # fmt: skip


class RankDock(Step):
    def __init__(self, napari_viewer: ViewerModel, is_alone: bool = True) -> None:
        super().__init__(
            napari_viewer, "Rank", "Score every embedding and show the best. With none, sample some.", is_alone=is_alone
        )
        self._rows: dict[str, dict[str, Any]] = {}
        self._known_labels: list[str] = []
        self._pictured: list[object] = []  # the embeddings that the thumbnails show, best first
        self._refill = timer(self, 300, self._show_rows)

        self.annotation = Choice("annotation", "Known labels to check the ranking against. They change no score.")
        self.table = Table("ranking", "Select a row, or use the arrow keys, to see that embedding.", COLUMNS)
        self.table.placeholder = HINT
        self.table.setMinimumHeight(200)
        self.table.picked.connect(self._overlay)
        self.verdict = label("verdict")
        self.beside = check_box(
            "Beside labels", "beside", "Show the active labelling next to the embedding.", self._show_again
        )
        self._actions = row(
            button(
                "Top four", "compare_top", "See the best side by side.", lambda: self._compare(lambda keys: keys[:4])
            ),
            button(
                "Best to worst",
                "compare_spread",
                "See the best, the middle and the worst side by side.",
                lambda: self._compare(lambda keys: [keys[0], keys[len(keys) // 2], keys[-1]]),
            ),
            self.beside,
            self.export_button("export", "the table", "ranking", lambda: self.table.frame),
        )
        self.samplers = Choice(
            "samplers",
            "How to make candidates. The networks take longer, and the encoder downloads its model.",
            list(SAMPLERS),
        )
        sample = button("Sample and rank", "sample", "Add candidates from the counts.", lambda: self.run(sample=True))
        self.inspecting = Inspecting(self, self.table, self._show_again)
        self.starters.append(sample)
        self.settings = Settings(**SETTINGS)
        self.validation, self.embedding = Validation(self, self._options), EmbeddingPlot(self)
        more = Column(row("Make more", self.samplers, sample), self.inspecting, self.embedding, top_aligned=False)
        self.finish_building(
            row(adding_button(self), "Check against", self.annotation, stretching=2),
            self.table,
            self.verdict,
            self._actions,
            Fold("Sample, cluster and plot", more),
            Fold("Test the ranking against labels", self.validation),
            self.settings,
            stretching=self.table,
        )

    def run(self, *, sample: bool = False) -> None:
        section, options, samplers = self.section, self._options(), SAMPLERS[self.samplers.currentText()]
        sampling: dict[str, Any] = {name: options.pop(name) for name in ("device", "model")} | (
            {"samplers": samplers} if samplers else {}
        )
        drafts: list[AnnData] = []

        def work(data: AnnData) -> pd.DataFrame:
            drafts.append(data)
            if sample or not slots.embedding_keys(data):
                if samplers:
                    preload_torch()
                strata.sample_embeddings(data, **sampling)
            return strata.rank_embeddings(data, **options)

        def with_thumbnail(scored: object) -> tuple[Scored, np.ndarray] | None:
            if not isinstance(scored, Scored):  # a sampler's loss
                return None
            assert section is not None
            return scored, section.thumbnail(embedding_colours(slots.embedding(drafts[0], scored.key, section.glimpse)))

        if job := self.edit(work, self._show_winner, with_thumbnail):
            self._clear_table()
            self.follow(job, self._add_row)
            job.finished.connect(self._show_recorded)

    def refresh(self, data: AnnData) -> None:
        labels = [name for name in slots.label_columns(data) if not is_own(name)]
        new = [name for name in labels if name not in self._known_labels]
        self._known_labels = labels
        self.annotation.offer([NO_ANNOTATION, *labels], new[0] if new else None)
        if new:
            self.inspecting.n_clusters.setValue(data.obs[new[0]].nunique())
        if self.run_button.isEnabled():
            self._show_recorded()
        super().refresh(data)

    def forget(self) -> None:
        self._known_labels = []
        self.annotation.offer([NO_ANNOTATION])
        self._clear_table()
        super().forget()

    def _options(self) -> dict[str, Any]:
        options = self.settings.values()
        options |= {name: options[name] or None for name in ("radius", "n_neighbors", "device", "model")}
        if (annotation := self.annotation.currentText()) not in ("", NO_ANNOTATION):
            options["annotation"] = annotation
        return options

    def _clear_table(self) -> None:
        self._rows, self._pictured, self.table.icons = {}, [], {}
        self.drop("thumbnails")
        self.verdict.hide()
        self._show_table(pd.DataFrame())

    def _add_row(self, news: tuple[Scored, np.ndarray]) -> None:
        scored, thumbnail = news
        self._rows[scored.key] = scored.row
        self.table.icons[scored.key] = pixmap(thumbnail)
        if not self._refill.isActive():
            self._refill.start()

    def _show_rows(self) -> None:
        if self._rows:
            self._show_table(ranked(self._rows))

    def _show_table(self, table: pd.DataFrame) -> None:
        self._refill.stop()
        has_reasons = "reason" in table and (table["reason"] != "").any()
        self.table.show_frame(table, hidden=[] if has_reasons else ["reason"])
        self._actions.setVisible("score" in table)

    def _show_recorded(self) -> None:
        """The ranking that the section holds: this run's, or an earlier one if this was cancelled."""
        self._rows = {}
        section = self.section
        if section is None or not section.is_loaded:
            return
        catalogue, ranking = section.catalogue, slots.recorded(section.data, "ranking")
        keys = [each.name for each in catalogue.embeddings]
        if not (table := ranking.get("table", pd.DataFrame(index=pd.Index(keys, name="embedding")))).equals(
            self.table.frame
        ):
            self._show_table(table)
        warn_in(
            self.verdict, describe_agreement(ranking["agreement"]) if "agreement" in ranking else "", is_error=False
        )
        stored = [catalogue.section.obsm[key] for key in keys]

        def thumbnail(key: str) -> np.ndarray:
            values = slots.embedding(catalogue.section, key, section.glimpse)
            return section.thumbnail(catalogue.embedding(key, values, section.glimpse).colours)

        def done(thumbnails: list[np.ndarray]) -> None:
            self._pictured, self.table.icons = stored, dict(zip(keys, map(pixmap, thumbnails), strict=True))

        if list(map(id, stored)) != list(map(id, self._pictured)):
            self.launch(lambda: list(map(thumbnail, track(keys, "Drawing thumbnails"))), done, name="thumbnails")

    def _show_winner(self, table: pd.DataFrame) -> None:
        self._show_table(table)
        if scored := table["score"].count():
            self.say(f"Ranked {scored} of {len(table)}. The best is {embedding_caption(table.index[0])}.")
            self.table.pick(table.index[0])
        else:
            self.say("No embedding could be ranked; the table gives the reasons.", error=True)

    def _show_again(self, _ticked: bool) -> None:
        self._overlay(self.table.current_key)

    def _overlay(self, key: str | None) -> None:
        if self.section is not None and key in self.section.data.obsm:
            self._show([str(key)])

    def _compare(self, choose: Callable[[list[str]], list[str]]) -> None:
        if "score" in self.table.frame and (scored := list(self.table.frame["score"].dropna().index)):
            self._show(list(dict.fromkeys(choose(scored))))

    def _show(self, keys: list[str]) -> None:
        if (section := self.section) is None:
            return
        labels = [section.active_labels] if self.beside.isChecked() and self.labels_key() else []
        self.drop("smoothed")
        if not self.inspecting.passed.isChecked():
            self.colour_by(*(Subject("embedding", key) for key in keys), *labels)
            return
        catalogue = section.catalogue
        self.launch(
            lambda: [catalogue.embedding(*as_shown(catalogue.section, key, True)) for key in keys],
            lambda made: self.colour_by(*made, *labels),
            name="smoothed",
        )
