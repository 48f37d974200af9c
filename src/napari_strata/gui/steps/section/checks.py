"""The Section dock's checks of depth, tissue and borders."""

from __future__ import annotations

from typing import TYPE_CHECKING

import pandas as pd

import napari_strata as strata
from napari_strata.gui.canvas import layers
from napari_strata.gui.controls.basic import Choice, Column, button, label, row
from napari_strata.gui.steps.dock import Dock
from napari_strata.report.colouring import label_colouring, number_colouring

if TYPE_CHECKING:
    from napari_strata.domains.checks import Checks


class CheckControls(Column):
    def __init__(self, dock: Dock) -> None:
        self._dock = dock
        self.findings = label("findings")
        self.choice = Choice("measure", "Which of the checks to show on the spots.")
        self.choice.textActivated.connect(self._show)
        check = button(
            "Check section",
            "check",
            "Counts, genes, mitochondrial share, tissue and borders.",
            self._check,
        )
        self._export = dock.export_button("export_checks", "each spot's checks", "checks", lambda: self._checks.spots)
        dock.starters.append(check)
        super().__init__(row(check, self.choice, self._export), self.findings, top_aligned=False)

    def forget(self) -> None:
        self.findings.setText("")
        self.choice.offer([])
        self._export.setEnabled(False)

    def _check(self) -> None:
        key = self._dock.active_key()
        self._dock.read(lambda data: strata.check_section(data, key), self._done)

    def _done(self, checks: Checks) -> None:
        self._checks = checks
        self.findings.setText(checks.summary)
        self.choice.offer(list(checks.spots))
        self._export.setEnabled(True)
        if self.choice.count():
            self._show(self.choice.currentText())

    def _show(self, name: str) -> None:
        section, checks, values = self._dock.section, self._checks, self._checks.spots[name]
        assert section is not None
        if name != "on_tissue":
            self._dock.show_colouring("check", number_colouring(name, values.to_numpy(float)))
            return
        verdicts = pd.Series(pd.Categorical.from_codes(values.astype(int), ["off the tissue", "on the tissue"]))
        self._dock.show_colouring("check", label_colouring(name, verdicts, ["#d55e00", "#56b4e9"]))
        if checks.backdrop is not None:
            role, viewer = "tissue without spots", self._dock.viewer
            if old := layers.layers_of(viewer, section).get(role):
                viewer.layers.remove(old)
            grid = layers.on_grid(checks.backdrop.corner, checks.backdrop.pixel_size)
            viewer.add_image(
                checks.tissue == 2, **layers.identity(section, role), **grid, colormap="green", blending="additive"
            )
