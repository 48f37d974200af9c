"""The Section step's check of where the picture lies, and the two ways to put it right."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

import napari_strata as strata
from napari_strata.gui.canvas.selecting import LANDMARK, selecting_of
from napari_strata.gui.controls.basic import button, label, warn_in
from napari_strata.gui.controls.layout import Column, row
from napari_strata.gui.steps.dock import Dock
from napari_strata.histology.pictured import pictures_of
from napari_strata.report.outlines import links

if TYPE_CHECKING:
    from anndata import AnnData

    from napari_strata.histology.alignment import PlacementCheck

FEWEST_PAIRS = 3
IN_PICTURE, AMONG_SPOTS = "click a feature in the picture", "click where it belongs among the spots"


class Placing(Column):
    def __init__(self, dock: Dock) -> None:
        self._dock, self._selecting = dock, selecting_of(dock.presenter)
        self._points: list[np.ndarray] = []
        self.verdict = label("placement")
        self._repair = button("Put it right", "repair_placement", "Move the picture to the better place.", self._accept)
        self._apply = button("Move it", "apply_landmarks", "Fit the picture to the landmarks.", self._fit_landmarks)
        self.search = button("Align", "align", "Search for the picture's place, at any angle.", self._align)
        self.landmarks = button("Landmarks", "landmarks", "Click three or more pairs of matching points.", self._start)
        dock.starters += [self._repair, self._apply, self.search]
        self._selecting.pointed.connect(self._add_point)
        self._selecting.tool_changed.connect(self._on_tool)
        super().__init__(row(self.verdict, self._repair, self._apply, stretching=0), top_aligned=False)

    def refresh(self, _data: AnnData) -> None:
        """Once for each place that the picture has lain in."""
        section = self._dock.section
        assert section is not None
        scene = section.scene
        self.setVisible(bool(scene.histologies))
        if section.placement_checks is not None and section.placement_checks[0] is scene:
            self._show(section.placement_checks[1])
        elif scene.histologies:
            self._show(None)

            def work() -> list[PlacementCheck]:
                draft = section.draft().data
                return [strata.check_placement(draft, library=name) for name in pictures_of(draft)]

            def done(checks: list[PlacementCheck]) -> None:
                section.placement_checks = scene, checks
                self._show(checks)
                if self._wrong():
                    self._dock.needs_attention.emit()

            self._dock.launch(work, done, name="placement")

    def forget(self) -> None:
        self.hide()
        self._show(None)

    def _wrong(self) -> list[PlacementCheck]:
        found = self._dock.section.placement_checks if self._dock.section else None
        return [each for each in found[1] if each.verdict == "wrong"] if found else []

    def _show(self, checks: list[PlacementCheck] | None) -> None:
        if self._selecting.tool == LANDMARK:
            return
        doubted = [each for each in checks or () if each.verdict != "right"]
        if checks is None or len(checks) == 1:
            text = checks[0].summary if checks else "Checking where the picture lies…"
        else:
            text = " ".join(f"{each.library}: {each.summary}" for each in doubted[:3]) or "Every picture lies right."
        is_wrong = any(each.verdict == "wrong" for each in doubted)
        warn_in(self.verdict, text, is_error=is_wrong)
        self._repair.setVisible(is_wrong)
        self._apply.hide()

    def _accept(self) -> None:
        wrong = self._wrong()
        self._dock.edit_picture(
            lambda data: [strata.place_image(data, each.placement, library=each.library) for each in wrong]
        )

    def _align(self) -> None:
        self._dock.edit_picture(lambda data: [strata.align_image(data, library=name) for name in pictures_of(data)])

    def _start(self) -> None:
        self._selecting.take("" if self._selecting.tool == LANDMARK else LANDMARK)

    def _on_tool(self) -> None:
        is_pointing = self._selecting.tool == LANDMARK
        if is_pointing or self._points or self._apply.isVisibleTo(self):
            self._points = []
            self._dock.presenter.mark(None)
        if is_pointing:
            self._prompt()
        elif (section := self._dock.section) is not None and section.is_loaded:
            self._show(section.placement_checks[1] if section.placement_checks else None)

    def _add_point(self, xy: np.ndarray) -> None:
        if self._selecting.tool == LANDMARK and (section := self._dock.section) is not None and self.isVisible():
            self._points.append(xy)
            self._dock.presenter.mark(links(np.array(self._points), section.scene.spacing / 2))
            self._prompt()

    def _prompt(self) -> None:
        n_pairs, is_half = divmod(len(self._points), 2)
        warn_in(
            self.verdict, f"Pair {n_pairs + 1}: {AMONG_SPOTS if is_half else IN_PICTURE}. Esc stops.", is_error=False
        )
        self._repair.hide()
        self._apply.setVisible(n_pairs >= FEWEST_PAIRS)

    def _fit_landmarks(self) -> None:
        """In a study, they are of the section that lies nearest."""
        assert self._dock.section is not None
        scene, pairs = self._dock.section.scene, np.reshape(self._points[: len(self._points) // 2 * 2], (-1, 2, 2))
        middle, frames = pairs[:, 1].mean(axis=0), scene.frames
        framed = [each.library for each in scene.histologies if each.library in frames]
        library = min(framed, key=lambda name: np.hypot(*np.mean(frames[name].bounds, axis=0) - middle), default=None)
        if library is not None:
            pairs = (pairs - frames[library].offset) / frames[library].zoom
        self._selecting.take("")
        self._dock.edit_picture(lambda data: strata.align_image(data, library=library, landmarks=pairs))
