"""The guiding brush: each dab corrects its spots and the tissue that resembles them."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

import napari_strata as strata
from napari_strata.core import slots
from napari_strata.core.labelling import column_or_empty
from napari_strata.gui.canvas.selecting import GUIDE, selecting_of
from napari_strata.gui.controls.basic import Choice, button
from napari_strata.gui.controls.layout import Column, row
from napari_strata.gui.steps.dock import Dock
from napari_strata.gui.workspace.open_section import Dab

if TYPE_CHECKING:
    from anndata import AnnData

HINT = "Dab where the map is wrong. Tissue like the dab follows; Esc lets you pan again."
POINTED = " Try the ring next."


class Guide(Column):
    def __init__(self, dock: Dock) -> None:
        self._dock, self._selecting = dock, selecting_of(dock.presenter)
        self._waiting: list[Dab] = []
        self._is_ours = False  # another dock may have a brush too
        self.brush = button("Guide with a brush", "guide", HINT, self._toggle)
        self.brush.setCheckable(True)
        self.label = Choice("guide_label", "The domain that the dabs belong to, or type a new name.")
        self.label.setEditable(True)
        self.label.setInsertPolicy(Choice.InsertPolicy.NoInsert)
        super().__init__(row(self.brush, "as", self.label, stretching=2), top_aligned=False)
        self._selecting.tool_changed.connect(self._show_tool)
        self._selecting.dabbed.connect(self._dab)

    def refresh(self, _data: AnnData) -> None:
        names, typed = self._dock.label_names(), self.label.currentText()
        is_new = typed not in self.label.options
        self.label.offer(names)
        if typed and is_new:
            self.label.setEditText(typed)
        self.setVisible(0 < len(names) <= slots.MOST_LABELS)

    def forget(self) -> None:
        self._waiting = []
        self.label.offer([])
        self.hide()

    def _toggle(self) -> None:
        self._is_ours = self.brush.isChecked()
        self._selecting.take(GUIDE if self._is_ours else "")
        if self._is_ours:
            self._dock.say(HINT)
            self._dock.reveal_labelling()
            self._point()

    def _show_tool(self) -> None:
        self._is_ours &= self._selecting.tool == GUIDE
        self.brush.setChecked(self._is_ours)
        if not self._is_ours:
            self._dock.drop("next dab")
            self._dock.presenter.point_at(None)
            if self._dock.said.startswith(HINT):
                self._dock.say("")

    def _dab(self, spots: np.ndarray) -> None:
        dock, section, key = self._dock, self._dock.section, self._dock.active_key()
        if not self._is_ours or section is None or key is None or not spots.any():
            return
        if not (name := self.label.currentText().strip()):
            dock.say("Choose the domain that the dab belongs to, or type a new name.", error=True)
            return
        self._waiting.append(Dab(np.flatnonzero(spots), name))
        new, earlier, labelling = list(self._waiting), list(section.dabs), section.labelling

        def work() -> dict[str, np.ndarray]:
            from napari_strata.domains.steering import steered

            data = section.draft().data
            features, labels = section.features(data, labelling), column_or_empty(data, key)
            names = labels.categories.union([each.label for each in new], sort=False)
            codes, dabs = np.where(np.isfinite(features[:, 0]), labels.codes, -1), np.full(data.n_obs, -1)
            for rows, label in earlier:  # they hold their spots, unless those were changed since
                dabs[rows] = np.where(names[codes[rows]] == label, codes[rows], dabs[rows])
            for rows, label in new:
                dabs[rows] = names.get_loc(label)
            result = steered(features, codes, dabs, section.surroundings)
            return {label: (result != codes) & (result == names.get_loc(label)) for _, label in new}

        def done(moved: dict[str, np.ndarray]) -> None:
            def assign(data: AnnData, _key: str) -> None:
                for label, mask in moved.items():
                    if mask.any():
                        strata.assign(data, mask, label, key=labelling.key)

            self._waiting, section.dabs = [], [*earlier, *new]
            if dock.correct(assign):
                count = sum(mask.sum() for mask in moved.values())
                dock.say(
                    f"Moved {count:,} {section.scene.noun} to {name}."
                    if count
                    else f"That is {name} already, and stays so."
                )
                self._point()

        dock.launch(work, done, name="dab")

    def _point(self) -> None:
        dock, section, key = self._dock, self._dock.section, self._dock.active_key()
        if section is None or key is None:
            return
        dabbed, labelling = np.concatenate([np.empty(0, int), *(each.rows for each in section.dabs)]), section.labelling

        def work() -> int:
            from napari_strata.domains.steering import next_dab

            data = section.draft().data
            features = section.features(data, labelling)
            codes = np.where(np.isfinite(features[:, 0]), column_or_empty(data, key).codes, -1)
            return next_dab(features, codes, dabbed, section.surroundings)

        def done(spot: int) -> None:
            dock.presenter.point_at(spot)
            dock.say(dock.said.removesuffix(POINTED) + POINTED)

        dock.launch(work, done, name="next dab")
