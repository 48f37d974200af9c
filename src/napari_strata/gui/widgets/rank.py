"""The Rank dock."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from qtpy.QtWidgets import QCheckBox, QSpinBox

from napari_strata import slots
from napari_strata.gui.layers import overlay
from napari_strata.gui.widgets.adding import adding_buttons
from napari_strata.gui.widgets.controls import Choice, Settings, button, label, plain_tooltip, row, timer
from napari_strata.gui.widgets.dock import NO_SECTION, Dock
from napari_strata.gui.widgets.table import THUMBNAIL, Table, pixmap
from napari_strata.ranking.table import Scored, ranked
from napari_strata.ranking.validation import describe_agreement, kmeans_labels
from napari_strata.render.colours import embedding_colours, label_colours, palette

if TYPE_CHECKING:
    from anndata import AnnData
    from napari.viewer import ViewerModel

    from napari_strata.gui.jobs import Job

NO_ANNOTATION = "(none)"
COLUMNS = {
    "rank": ("#", "The rank: 1 is best."),
    THUMBNAIL: ("", "The embedding on the tissue."),
    "embedding": ("Name", "The embedding's key in obsm."),
    "score": ("Score", "Higher is better. It never sees the annotation."),
    "ari": ("ARI", "How well k-means on the embedding agrees with the annotation: 0 is chance, 1 is perfect."),
    "ari_passed": ("ARI after", "The same after message passing."),
    "reason": ("Not ranked: it", "Why the embedding has no score."),
}
SETTINGS: dict[str, Any] = {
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
}  # fmt: skip


class RankDock(Dock):
    def __init__(self, napari_viewer: ViewerModel) -> None:
        super().__init__(napari_viewer, "Rank", "Score every embedding without labels, and show the best.")
        self._rows: dict[str, dict[str, Any]] = {}
        self._overlay_job: Job | None = None
        self._known_labels: list[str] = []
        self._refill = timer(self, 150, self._show_rows)

        self.annotation = Choice("annotation", "Known labels to check the ranking against. They change no score.")
        self.table = Table("ranking", "Select a row, or use the arrow keys, to see that embedding.", COLUMNS)
        self.table.picked.connect(self._overlay)
        self.verdict = label("verdict")
        self.passed = QCheckBox("After message passing")
        self.passed.setObjectName("passed")
        self.passed.setToolTip(plain_tooltip("Show and cluster the embedding as message passing leaves it."))
        self.passed.toggled.connect(lambda _: self._overlay(self.table.current_key))
        self.n_clusters = QSpinBox()
        self.n_clusters.setRange(2, slots.MOST_LABELS)
        self.n_clusters.setValue(7)
        self.n_clusters.setToolTip("How many clusters k-means makes.")
        cluster = button("Add k-means layer", "cluster", "Cluster the selected embedding.", self._cluster)
        keep = button("Keep passed", "keep", "Store the selected embedding after message passing in obsm.", self._keep)
        export = button("Export…", "export", "Save the table as CSV.", lambda: self.export(self.table.frame, "ranking"))
        self.starters += [cluster, keep]
        self._actions = row(self.n_clusters, cluster, keep, export)
        self.settings = Settings(**SETTINGS)
        self.finish_building(
            adding_buttons(self), row("Check against", self.annotation), self.table, self.verdict, self.passed,
            self._actions, self.settings, stretching=self.table,
        )  # fmt: skip

    def run(self) -> None:
        section, options = self.section, self.settings.values()
        options |= {name: options[name] or None for name in ("radius", "n_neighbors")}
        if (annotation := self.annotation.currentText()) not in ("", NO_ANNOTATION):
            options["annotation"] = annotation
        drafts: list[AnnData] = []

        def work(data: AnnData) -> pd.DataFrame:
            from napari_strata.ranking.rank import rank_embeddings

            drafts.append(data)
            return rank_embeddings(data, **options)

        def with_thumbnail(scored: Scored) -> tuple[Scored, np.ndarray]:
            assert section is not None
            return scored, section.thumbnail(embedding_colours(slots.embedding(drafts[0], scored.key)))

        if job := self.edit(work, self._show_winner, with_thumbnail):
            self._clear_table()
            job.partial.connect(self._add_row)
            job.finished.connect(self._show_recorded)

    def refresh(self, data: AnnData) -> None:
        labels = [name for name in slots.label_columns(data) if not name.startswith(slots.UNS)]
        new = [name for name in labels if name not in self._known_labels]
        self._known_labels = labels
        self.annotation.offer([NO_ANNOTATION, *labels], new[0] if new else None)
        if new:
            self.n_clusters.setValue(data.obs[new[0]].nunique())
        if not self._rows:
            self._show_recorded()

    def forget(self) -> None:
        self._known_labels = []
        self.annotation.offer([NO_ANNOTATION])
        self._clear_table()
        self.verdict.setText(NO_SECTION if self.section is None else "")

    def _clear_table(self) -> None:
        self._rows = {}
        self.table.thumbnails.clear()
        self.verdict.setText("")
        self._show_table(pd.DataFrame())

    def _add_row(self, news: tuple[Scored, np.ndarray]) -> None:
        scored, thumbnail = news
        if not self._rows and self.section is not None:
            overlay(self.viewer, self.section, "embedding")  # making it and first drawing it at once would stall
        self._rows[scored.key] = scored.row
        self.table.thumbnails[scored.key] = pixmap(thumbnail)
        if not self._refill.isActive():
            self._refill.start()

    def _show_rows(self) -> None:
        if self._rows:
            self._show_table(ranked(self._rows))

    def _show_table(self, table: pd.DataFrame) -> None:
        self._refill.stop()
        self.table.show_frame(table, hidden=[] if "reason" in table and table["reason"].any() else ["reason"])
        self._actions.setEnabled(not table.empty)

    def _show_recorded(self) -> None:
        """The ranking that the section holds: this run's, or an earlier one if this was cancelled."""
        self._rows = {}
        section = self.section
        if section is None or not section.is_loaded:
            return
        data = section.data
        ranking = slots.recorded(data, "ranking")
        table = ranking.get("table", pd.DataFrame())
        self._show_table(table)
        waiting = f"Embeddings to rank: {len(slots.embedding_keys(data))}." if table.empty else ""
        self.verdict.setText(describe_agreement(ranking["agreement"]) if "agreement" in ranking else waiting)
        if bare := [key for key in table.index if key not in self.table.thumbnails and key in data.obsm]:
            self.launch(
                lambda: {key: section.thumbnail(embedding_colours(slots.embedding(data, key))) for key in bare},
                self._add_thumbnails,
            )

    def _add_thumbnails(self, thumbnails: dict[str, np.ndarray]) -> None:
        self.table.thumbnails.update({key: pixmap(pixels) for key, pixels in thumbnails.items()})
        self.table.viewport().update()

    def _show_winner(self, table: pd.DataFrame) -> None:
        self._show_table(table)
        if scored := table["score"].count():
            self.say(f"Ranked {scored} of {len(table)}. The best is {table.index[0]}.")
            self.table.pick(table.index[0])
        else:
            self.say("No embedding could be ranked; the table gives the reasons.", error=True)

    def _overlay(self, key: str | None) -> None:
        if self._overlay_job is not None:
            self._overlay_job.cancel()
        if self.section is None or key not in self.section.data.obsm:
            return
        data, passed = self.section.data, self.passed.isChecked()

        def show(colours: np.ndarray) -> None:
            self.show_colours("embedding", f"{key}{slots.PASSED_SUFFIX if passed else ''}", colours)

        if passed:
            self._overlay_job = self.launch(lambda: embedding_colours(_as_shown(data, str(key), passed)), show)
        else:
            show(embedding_colours(slots.embedding(data, str(key))))

    def _selected(self) -> str | None:
        key: str | None = self.table.current_key
        if key is None:
            self.say("Select an embedding in the table first.", error=True)
        elif reason := self.table.frame.loc[key, "reason"]:
            self.say(f"{key} {reason}; select another embedding.", error=True)
            return None
        return key

    def _cluster(self) -> None:
        if (key := self._selected()) is None:
            return
        passed, n_clusters = self.passed.isChecked(), self.n_clusters.value()
        name = f"{key}{slots.PASSED_SUFFIX if passed else ''} k-means {n_clusters}"
        self.edit(
            lambda data: kmeans_labels(_as_shown(data, key, passed), n_clusters),
            lambda labels: self.show_colours(name, name, label_colours(labels, palette(n_clusters))),
        )

    def _keep(self) -> None:
        def work(data: AnnData) -> str:
            from napari_strata.ranking.rank import keep_message_passed

            return keep_message_passed(data, str(key))

        if (key := self._selected()) is not None:
            self.edit(work, lambda kept: self.say(f"Stored as obsm[{kept!r}]."))


def _as_shown(data: AnnData, key: str, passed: bool) -> np.ndarray:
    from napari_strata.ranking.rank import message_passed

    return message_passed(data, key) if passed else slots.embedding(data, key)
