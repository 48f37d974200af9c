"""The Domains dock."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import pandas as pd
from qtpy.QtWidgets import QSpinBox

import napari_strata as strata
from napari_strata.core import slots
from napari_strata.core.labelling import DOMAINS, Labelling, labellings, record_of
from napari_strata.core.palette import PALETTE
from napari_strata.gui.canvas.layers import LABELS
from napari_strata.gui.controls.basic import Choice, Column, Settings, button, label, plain_tooltip, row, tabs
from napari_strata.gui.controls.plot import Plot
from napari_strata.gui.steps.dock import NO_SECTION, Dock
from napari_strata.gui.steps.domains.correct import CorrectTab
from napari_strata.gui.steps.domains.describe import DescribeTab
from napari_strata.gui.steps.domains.genes import GenesTab
from napari_strata.gui.steps.domains.judge import JudgeTab
from napari_strata.gui.steps.domains.learn import LearnTab
from napari_strata.report.captions import caption_of
from napari_strata.report.summaries import describe_domains

if TYPE_CHECKING:
    from anndata import AnnData
    from napari.viewer import ViewerModel

HINT = "Press Find domains: no setting needs touching."
SOURCES = ("Sampled from the counts", "Those in the Rank table")
SETTINGS: dict[str, Any] = {
    "clusterer": ("mixture", "Clustering", "How to cluster each one.", {"choices": ["mixture", "kmeans", "leiden"]}),
    "top": (0, "Candidates", "How many of the best vote; 0 takes all that are near the best.", {}),
    "refine": (False, "Refine", "Let neighbours vote too: this removes specks, and the thinnest layers.", {}),
    "seed": (0, "Seed", "The same seed gives the same domains.", {}),
}  # fmt: skip


class DomainsDock(Dock):
    def __init__(self, napari_viewer: ViewerModel) -> None:
        super().__init__(napari_viewer, "Find domains", "Sample and rank embeddings, and show their consensus.")
        self.n_domains = QSpinBox()
        self.n_domains.setObjectName("n_domains")
        self.n_domains.setRange(1, slots.MOST_LABELS)
        self.n_domains.setSpecialValueText("Suggest")
        self.n_domains.setToolTip(plain_tooltip("How many domains to find, or have a number suggested."))
        self.source = Choice("source", "Which embeddings vote. A section without counts uses all it has.", SOURCES)
        self.verdict = label("verdict")
        self.curve = Plot(
            "stability", "How well the candidates agree on each number of domains.", "Domains", "Stability"
        )
        self.curve.setMaximumHeight(200)
        self.settings = Settings(**SETTINGS)
        self._actions = row(
            button("Domains", "show_domains", "Show the active labelling.", self.show_labelling),
            button(
                "Confidence",
                "show_confidence",
                "Show how sure each spot is.",
                self._show_confidence,
            ),
            button("Export…", "export", "Save each spot's domain and confidence as CSV.", self._export),
        )
        self.judge, self.describe = JudgeTab(self), DescribeTab(self)
        self.correcting, self.genes = CorrectTab(self), GenesTab(self)
        self.learning = LearnTab(self, self._chosen_keys)
        find = Column(
            row("Domains", self.n_domains), row("Embeddings", self.source), self.verdict, self.curve, self._actions,
            self.settings,
        )  # fmt: skip
        self.tabs = tabs(
            Find=find,
            Judge=self.judge,
            Describe=self.describe,
            Correct=self.correcting,
            Learn=self.learning,
            Genes=self.genes,
        )
        self.labelling = Choice("labelling", "The labels that are described, judged, corrected and exported.")
        self.labelling.activated.connect(lambda index: self.show_labelling(self._labellings[index].key))
        self._labellings: list[Labelling] = []
        self.finish_building(row("Labels", self.labelling), self.tabs, stretching=self.tabs)

    def run(self) -> None:
        options = self.settings.values()
        options["top"] = options["top"] or None
        n_domains = self.n_domains.value() if self.n_domains.value() > 1 else None
        keys = self._chosen_keys()
        self.edit(
            lambda data: strata.find_domains(data, n_domains, keys=keys(data), **options),
            lambda found: self.show_labelling(found.name),
            shows=LABELS,
        )

    def refresh(self, data: AnnData) -> None:
        assert self.section is not None
        active = self.section.labelling
        self._labellings = list(dict.fromkeys([*labellings(data), Labelling(DOMAINS)]))
        self.labelling.offer([_caption(each, data) for each in self._labellings], _caption(active, data))
        record = record_of(data, "domains", active.key)
        self._actions.setEnabled(active.is_in(data))
        self.verdict.setText(describe_domains(data, active.key) if record else HINT)
        self.curve.setVisible("stability" in record)
        if "stability" in record:
            curve = record["stability"].set_index("n_domains")["stability"]
            self.curve.clear()
            self.curve.plot(curve.index.to_numpy(), curve.to_numpy(), pen={"color": PALETTE[4], "width": 2})
            chosen = curve[curve.index == record["n_domains"]]
            self.curve.plot(chosen.index.to_numpy(), chosen.to_numpy(), symbol="o", symbolBrush=PALETTE[1])
        for tab in (self.judge, self.describe, self.correcting, self.learning, self.genes):
            tab.refresh(data)

    def forget(self) -> None:
        self.verdict.setText(NO_SECTION if self.section is None else "")
        self.labelling.offer([])
        self.curve.hide()
        self._actions.setEnabled(False)
        self.genes.table.show_frame(pd.DataFrame())
        self.judge.forget()
        self.describe.forget()
        self.learning.forget()

    def on_selected(self) -> None:
        self.correcting.count_selection()

    def _chosen_keys(self) -> Callable[[AnnData], list[str] | None]:
        return _ranked_keys if self.source.currentIndex() == 1 else lambda _: None

    def _show_confidence(self) -> None:
        assert self.section is not None
        if (name := self.section.labelling.confidence_key) in self.section.data.obs:
            self.show_column(name)
        else:
            self.say("These labels came without a confidence.")

    def _export(self) -> None:
        assert self.section is not None
        active = self.section.labelling
        names = [active.key, active.confidence_key, active.edit_key, slots.EXCLUDED, active.final_key]
        self.export(self.section.data.obs.filter(names).rename_axis("barcode"), "domains")


def _caption(labelling: Labelling, data: AnnData) -> str:
    return caption_of(labelling.key) if labelling.is_in(data) else "None yet: find or draw them"


def _ranked_keys(data: AnnData) -> list[str]:
    if "table" not in (ranking := slots.recorded(data, "ranking")):
        raise strata.StrataError("The Rank table is empty; rank some embeddings first.")
    return list(ranking["table"].index)
