"""The number of domains: what to find at first, and afterwards where to cut their tree."""

from __future__ import annotations

from typing import TYPE_CHECKING

from qtpy.QtCore import QSignalBlocker, Qt
from qtpy.QtWidgets import QSlider

import napari_strata as strata
from napari_strata.core import log, slots
from napari_strata.core.labelling import record_of
from napari_strata.gui.canvas.layers import are_many
from napari_strata.gui.controls.basic import plain_tooltip, spin_box, timer
from napari_strata.gui.controls.layout import Column, row
from napari_strata.gui.steps.dock import Dock

if TYPE_CHECKING:
    from anndata import AnnData

SLIDER_END = 30  # the box goes further; a longer slider would be fiddly where it matters
SUGGEST = 1


class Count(Column):
    def __init__(self, dock: Dock) -> None:
        self._dock = dock
        self.box = spin_box(
            "n_domains",
            "How many domains, or have a number suggested.",
            SUGGEST,
            slots.MOST_LABELS,
            SUGGEST,
            lowest="Suggest",
        )
        self.box.setKeyboardTracking(False)
        self.slider = QSlider(Qt.Orientation.Horizontal)
        self.slider.setObjectName("count")
        self.slider.setToolTip(
            plain_tooltip("Fewer or more domains, at once. Those that do not change keep their names.")
        )
        self.slider.setPageStep(1)
        super().__init__(row("Number", self.slider, self.box, stretching=1), top_aligned=False)
        self._suggestion: int | None = None  # None while there is no tree
        self._last_cut: list[str] | None = None  # the log as this control left it
        self._cutting = timer(self, 0, self._cut)
        self.slider.valueChanged.connect(self.box.setValue)
        self.box.valueChanged.connect(lambda _: self._cutting.start())

    @property
    def wanted(self) -> int | None:
        """For a new run."""
        return None if self.box.value() in (SUGGEST, self._suggestion) else int(self.box.value())

    def refresh(self, data: AnnData) -> None:
        from napari_strata.domains.cut import tree_of

        assert self._dock.section is not None
        labelling = self._dock.section.labelling
        tree, record = tree_of(data, labelling), record_of(data, "domains", labelling.key)
        if tree is None:
            self.forget()
        elif not self.slider.isSliderDown() and not self._cutting.isActive() and self._dock.run_button.isEnabled():
            self._suggestion, k = int(record["suggestion"]), int(record["n_domains"])
            with QSignalBlocker(self.slider), QSignalBlocker(self.box):
                self.slider.setRange(2, min(len(tree), max(SLIDER_END, k)))
                self.slider.setValue(k)
                self.box.setMaximum(len(tree))
                self.box.setValue(k)
            self.slider.setEnabled(True)

    def forget(self) -> None:
        if self._suggestion is not None:
            with QSignalBlocker(self.box):
                self.box.setMaximum(slots.MOST_LABELS)
                self.box.setValue(SUGGEST)
        self._suggestion = self._last_cut = None
        self.slider.setEnabled(False)

    def _cut(self) -> None:
        dock, section = self._dock, self._dock.section
        if section is None or self._suggestion is None:
            return
        k, key = self.box.value() if self.box.value() > SUGGEST else max(self._suggestion, 2), section.labelling.key

        def cut(data: AnnData, _key: str = "") -> None:
            strata.set_domain_count(data, k, key=key)

        if not are_many(section.scene.xy):
            if log.entries_of(section.data) == self._last_cut:
                section.step(back=True)  # so that one Undo takes back a whole slide
            if dock.correct(cut):
                self._last_cut = log.entries_of(section.data)
                dock.reveal_labelling()
        elif dock.run_button.isEnabled():
            dock.edit(cut, lambda _: dock.reveal_labelling(key))
        else:
            self._cutting.start(100)
