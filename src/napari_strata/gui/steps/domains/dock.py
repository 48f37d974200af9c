"""The Domains step."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import napari_strata as strata
from napari_strata.core import slots
from napari_strata.core.labelling import DOMAINS, Labelling, labellings, record_of
from napari_strata.core.palette import PALETTE
from napari_strata.gui.controls.basic import Choice, label, warn_in
from napari_strata.gui.controls.layout import Fold, Settings, row
from napari_strata.gui.controls.plot import Plot
from napari_strata.gui.steps.domains.count import Count
from napari_strata.gui.steps.domains.guide import Guide
from napari_strata.gui.steps.domains.learn import Learning
from napari_strata.gui.steps.parts.domain_list import DomainList
from napari_strata.gui.steps.step import Step
from napari_strata.report.captions import caption_of
from napari_strata.report.summaries import are_weak, describe_domains

if TYPE_CHECKING:
    from anndata import AnnData
    from napari.viewer import ViewerModel

HINT = (
    "Domains are regions of the tissue with alike expression. Press Find domains: no setting needs touching.\n\n"
    "They will be listed here with their markers, to be named, recoloured and merged."
)
SOURCES = ("Sampled from the counts", "Those in the Rank table")
SETTINGS: dict[str, Any] = {
    "source": (SOURCES[0], "Embeddings", "Which vote. Without counts, all there are.", {"choices": SOURCES}),
    "clusterer": ("mixture", "Clustering", "How to cluster each one.", {"choices": ["mixture", "kmeans", "leiden"]}),
    "top": (0, "Candidates", "How many of the best vote; 0 takes all that are near the best.", {}),
    "refine": (False, "Remove specks", "Let neighbours vote too: this removes specks, and the thinnest layers.", {}),
    "seed": (0, "Seed", "The same seed gives the same domains.", {}),
}  # fmt: skip


class DomainsDock(Step):
    def __init__(self, napari_viewer: ViewerModel, is_alone: bool = True) -> None:
        super().__init__(
            napari_viewer, "Find domains", "Sample and rank embeddings, and show their consensus.", is_alone=is_alone
        )
        self._labellings: list[Labelling] = []
        self.labelling = Choice("labelling", "The labels that are listed, outlined, judged, corrected and exported.")
        self.labelling.activated.connect(lambda index: self.show_labelling(self._labellings[index].key))
        self.count, self.guide = Count(self), Guide(self)
        self.verdict, self.list = label("verdict"), DomainList(self)
        self.curve = Plot(
            "stability", "How well the candidates agree on each number of domains.", "Domains", "Stability"
        )
        self.curve.setMaximumHeight(200)
        self.settings, self.learning = Settings(self.curve, **SETTINGS), Learning(self, self._chosen_keys)
        self.finish_building(
            *self.selection_controls(),
            row("Labels", self.labelling),
            self.count,
            self.verdict,
            self.guide,
            self.list,
            Fold("Learn from drawn regions", self.learning),
            self.settings,
            stretching=self.list,
        )

    def run(self) -> None:
        options, keys = self.settings.values(), self._chosen_keys()
        del options["source"]
        options["top"] = options["top"] or None
        n_domains = self.count.wanted
        self.edit(
            lambda data: strata.find_domains(data, n_domains, keys=keys(data), **options),
            lambda found: self.show_labelling(found.name),
        )

    def refresh(self, data: AnnData) -> None:
        assert self.section is not None
        active = self.section.labelling
        self._labellings = list(dict.fromkeys([*labellings(data), Labelling(DOMAINS)]))
        self.labelling.offer([_caption(each, data) for each in self._labellings], _caption(active, data))
        record = record_of(data, "domains", active.key)
        verdict = describe_domains(data, active.key) if record else "" if active.is_in(data) else HINT
        warn_in(self.verdict, verdict, is_error=are_weak(record))
        self.curve.setVisible("stability" in record)
        if "stability" in record:
            curve = record["stability"].set_index("n_domains")["stability"]
            self.curve.clear()
            self.curve.plot(curve.index.to_numpy(), curve.to_numpy(), pen={"color": PALETTE[4], "width": 2})
            chosen = curve[curve.index == record["n_domains"]]
            self.curve.plot(chosen.index.to_numpy(), chosen.to_numpy(), symbol="o", symbolBrush=PALETTE[1])
        super().refresh(data)

    def forget(self) -> None:
        super().forget()
        warn_in(self.verdict, HINT, is_error=False)
        self.labelling.offer([])
        self.curve.hide()

    def _chosen_keys(self) -> Callable[[AnnData], list[str] | None]:
        return _ranked_keys if self.settings.values()["source"] == SOURCES[1] else lambda _: None


def _caption(labelling: Labelling, data: AnnData) -> str:
    return caption_of(labelling.key) if labelling.is_in(data) else "Domains (none yet)"


def _ranked_keys(data: AnnData) -> list[str]:
    if "table" not in (ranking := slots.recorded(data, "ranking")):
        raise strata.StrataError("The Rank table is empty; rank some embeddings first.")
    return list(ranking["table"].index)
