"""The Rank dock."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from qtpy.QtWidgets import QCheckBox, QSpinBox

import napari_strata as strata
from napari_strata.core import slots
from napari_strata.core.labelling import is_own
from napari_strata.gui.canvas.layers import EMBEDDING
from napari_strata.gui.controls.basic import (
    DEVICE,
    Choice,
    Column,
    Settings,
    button,
    label,
    plain_tooltip,
    row,
    tabs,
    timer,
)
from napari_strata.gui.controls.table import THUMBNAIL, Table, pixmap
from napari_strata.gui.steps.adding import adding_buttons
from napari_strata.gui.steps.dock import NO_SECTION, Dock
from napari_strata.gui.steps.preload import preload_torch
from napari_strata.gui.steps.rank.validate import ValidateTab
from napari_strata.ranking.table import Scored, ranked
from napari_strata.report.colouring import Colouring, embedding_colouring, label_colouring
from napari_strata.report.summaries import describe_agreement

if TYPE_CHECKING:
    from anndata import AnnData
    from napari.viewer import ViewerModel


NO_ANNOTATION = "(none)"
SAMPLERS = {"Default": "", "SpaGCN": "spagcn", "SpaGCN + MP-MIM": "spagcn_mp_mim", "RESEPT": "resept"}
COLUMNS = {
    "rank": ("#", "The rank: 1 is best."),
    THUMBNAIL: ("", "The embedding on the tissue."),
    "embedding": ("Name", "The embedding's key in obsm."),
    "score": ("Score", "Higher is better. It never sees the annotation."),
    "moran": ("Moran", "Moran's I after message passing: how smooth the embedding is on the tissue."),
    "fidelity": (
        "Fidelity",
        "How well its clusters agree with regions in the data. Blur loses here.",
    ),
    "ari": ("ARI", "How well k-means on the embedding agrees with the annotation: 0 is chance, 1 is perfect."),
    "ari_passed": ("After", "The same after message passing."),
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
    "device": DEVICE,
}  # fmt: skip


class RankDock(Dock):
    def __init__(self, napari_viewer: ViewerModel) -> None:
        super().__init__(napari_viewer, "Rank", "Score every embedding and show the best. With none, sample some.")
        self._rows: dict[str, dict[str, Any]] = {}
        self._known_labels: list[str] = []
        self._refill = timer(self, 300, self._show_rows)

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
        export = self.export_button("export", "the table", "ranking", lambda: self.table.frame)
        sample = button("Sample", "sample", "Add candidates from the counts.", lambda: self.run(sample=True))
        self.samplers = Choice("samplers", "How Sample makes candidates. The networks take longer.", list(SAMPLERS))
        self.starters += [cluster, keep, sample]
        top = button(
            "Top four", "compare_top", "See the best side by side.", lambda: self._compare(lambda keys: keys[:4])
        )
        spread = button(
            "Top, middle, bottom",
            "compare_spread",
            "See the range side by side.",
            lambda: self._compare(lambda keys: [keys[0], keys[len(keys) // 2], keys[-1]]),
        )
        self._actions = Column(
            row(self.n_clusters, cluster, keep, export), row("Compare", top, spread), top_aligned=False
        )
        self.settings = Settings(**SETTINGS)
        self.validation = ValidateTab(self, self._options)
        self.tabs = tabs(
            Ranking=Column(self.table, self.verdict, self.passed, self._actions, stretching=self.table),
            Validate=self.validation,
        )
        self.finish_building(
            adding_buttons(self), row(self.samplers, sample, "Check against", self.annotation),
            self.tabs, self.settings, stretching=self.tabs,
        )  # fmt: skip

    def run(self, *, sample: bool = False) -> None:
        section, options, samplers = self.section, self._options(), SAMPLERS[self.samplers.currentText()]
        sampling: dict[str, Any] = {"device": options.pop("device")} | ({"samplers": samplers} if samplers else {})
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
            return scored, section.thumbnail(drafts[0], scored.key)

        if job := self.edit(work, self._show_winner, with_thumbnail, shows=EMBEDDING):
            self.tabs.setCurrentIndex(0)
            self._clear_table()
            self.follow(job, self._add_row)
            job.finished.connect(self._show_recorded)

    def refresh(self, data: AnnData) -> None:
        labels = [name for name in slots.label_columns(data) if not is_own(name)]
        new = [name for name in labels if name not in self._known_labels]
        self._known_labels = labels
        self.annotation.offer([NO_ANNOTATION, *labels], new[0] if new else None)
        if new:
            self.n_clusters.setValue(data.obs[new[0]].nunique())
        self.validation.refresh(data)
        if self.run_button.isEnabled():
            self._show_recorded()

    def forget(self) -> None:
        self._known_labels = []
        self.annotation.offer([NO_ANNOTATION])
        self.validation.forget()
        self._clear_table()
        self.verdict.setText(NO_SECTION if self.section is None else "")

    def _options(self) -> dict[str, Any]:
        options = self.settings.values()
        options |= {name: options[name] or None for name in ("radius", "n_neighbors", "device")}
        if (annotation := self.annotation.currentText()) not in ("", NO_ANNOTATION):
            options["annotation"] = annotation
        return options

    def _clear_table(self) -> None:
        self._rows = {}
        self.table.thumbnails.clear()
        self.verdict.setText("")
        self._show_table(pd.DataFrame())

    def _add_row(self, news: tuple[Scored, np.ndarray]) -> None:
        scored, thumbnail = news
        self._rows[scored.key] = scored.row
        self.table.thumbnails[scored.key] = pixmap(thumbnail)
        if not self._refill.isActive():
            self._refill.start()

    def _show_rows(self) -> None:
        if self._rows:
            self._show_table(ranked(self._rows))

    def _show_table(self, table: pd.DataFrame) -> None:
        self._refill.stop()
        self.table.show_frame(table, hidden=[] if "reason" in table and (table["reason"] != "").any() else ["reason"])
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
        if not table.equals(self.table.frame):
            self.table.thumbnails.clear()  # another dock may have sampled these keys anew
            self._show_table(table)
        waiting = f"Embeddings to rank: {len(slots.embedding_keys(data))}." if table.empty else ""
        self.verdict.setText(describe_agreement(ranking["agreement"]) if "agreement" in ranking else waiting)
        if bare := [key for key in table.index if key not in self.table.thumbnails and key in data.obsm]:
            self.launch(
                lambda: {key: section.thumbnail(data, key) for key in bare},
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
        if self.section is None or key not in self.section.data.obsm:
            return
        data, passed = self.section.data, self.passed.isChecked()
        self.show_embedding(_title(str(key), passed), lambda: _as_shown(data, str(key), passed), slow=passed)

    def _compare(self, choose: Callable[[list[str]], list[str]]) -> None:
        if self.section is None or not (scored := list(self.table.frame["score"].dropna().index)):
            return
        data, passed, keys = self.section.data, self.passed.isChecked(), list(dict.fromkeys(choose(scored)))
        self.say(f"In reading order: {', '.join(keys)}.")
        self.view(
            lambda: [embedding_colouring(_title(key, passed), _as_shown(data, key, passed)) for key in keys],
            self.compare,
        )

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
        name = f"{_title(key, passed)} k-means {n_clusters}"

        def work(data: AnnData) -> Colouring:
            from napari_strata.numerics.kmeans import kmeans

            values = _as_shown(data, key, passed)
            known = slots.complete(values)
            labels = pd.Series(kmeans(values[known], n_clusters) + 1, np.flatnonzero(known), dtype="category")
            return label_colouring(name, labels.reindex(range(len(values))))

        self.edit(work, lambda made: self.show_colouring(name, made), shows=name)

    def _keep(self) -> None:
        if (key := self._selected()) is not None:
            self.edit(
                lambda data: strata.keep_message_passed(data, key), lambda kept: self.say(f"Stored as obsm[{kept!r}].")
            )


def _title(key: str, passed: bool) -> str:
    return key + slots.PASSED_SUFFIX if passed else key


def _as_shown(data: AnnData, key: str, passed: bool) -> np.ndarray:
    from napari_strata.ranking.rank import message_passed

    return message_passed(data, key) if passed else slots.embedding(data, key)
