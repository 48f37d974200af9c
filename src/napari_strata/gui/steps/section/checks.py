"""The Section step's checks of depth, tissue and borders, which run by themselves."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

import napari_strata as strata
from napari_strata.core import slots
from napari_strata.gui.canvas import layers
from napari_strata.gui.controls.basic import button, label
from napari_strata.gui.controls.layout import Column, row
from napari_strata.gui.steps.dock import Dock
from napari_strata.histology.artefacts import is_artefact
from napari_strata.report.colouring import Subject, label_colouring, number_colouring
from napari_strata.report.summaries import describe_artefacts

if TYPE_CHECKING:
    from anndata import AnnData

    from napari_strata.domains.checks import Checks

MITOCHONDRIAL, ON_TISSUE = "mitochondrial share", "on_tissue"


class CheckControls(Column):
    def __init__(self, dock: Dock) -> None:
        self._dock = dock
        self.findings = label("findings")
        self._maps = {
            MITOCHONDRIAL: button(
                "Mitochondrial share", "mitochondrial", "Show it for each spot.", self._show_mitochondrial
            ),
            ON_TISSUE: button(
                "Tissue cover",
                ON_TISSUE,
                "Show spots off the tissue and, in green, tissue without spots.",
                self._show_cover,
            ),
        }
        export = dock.export_button("export_checks", "each spot's checks", "checks", lambda: self._checks.spots)
        export.setText("Export checks…")
        self._buttons = row(*self._maps.values(), export)
        self._find = button(
            "Find artefacts", "find_artefacts", "Flag spots on glass, in tears, on folds and in dried-out patches.",
            self._find_artefacts,
        )  # fmt: skip
        self._exclude = button("", "exclude_artefacts", "Leave them out of every later step.", self._exclude_artefacts)
        dock.starters.append(self._find)
        super().__init__(self.findings, self._buttons, row(self._find, self._exclude), top_aligned=False)

    def refresh(self, data: AnnData) -> None:
        section, key = self._dock.section, self._dock.active_key()
        assert section is not None
        self._dock.launch(lambda: strata.check_section(section.draft().data, key), self._done, name="checks")
        n_left = 0 if (flagged := is_artefact(data)) is None else (flagged & ~slots.left_out(data)).sum()
        self._exclude.setText(f"Exclude these {n_left:,} {section.scene.noun}")
        self._exclude.setVisible(bool(n_left))

    def forget(self) -> None:
        self.findings.setText("Checking…")
        self._buttons.hide()

    def _done(self, checks: Checks) -> None:
        self._checks = checks
        self.findings.setText("\n".join(filter(None, [checks.source, *map(self._dock.worded, checks.findings)])))
        for name, control in self._maps.items():
            control.setVisible(name in checks.spots)
        self._buttons.setVisible(len(checks.spots.columns) > 0)

    def _find_artefacts(self) -> None:
        """They are shown without becoming the labels that the other steps work on."""

        def work(data: AnnData) -> str:
            strata.find_artefacts(data)
            return describe_artefacts(data)

        def done(summary: str) -> None:
            self._dock.presenter.colour_by(Subject("labels", slots.ARTEFACT))
            self._dock.say(self._dock.worded(summary))

        self._dock.edit(work, done)

    def _exclude_artefacts(self) -> None:
        self._dock.correct(lambda data, _: strata.exclude(data, np.asarray(is_artefact(data))))

    def _show_mitochondrial(self) -> None:
        percent = 100 * self._checks.spots[MITOCHONDRIAL].to_numpy(float)
        self._dock.colour_by(number_colouring("Mitochondrial share", percent, unit="% of counts"))

    def _show_cover(self) -> None:
        checks, codes = self._checks, self._checks.spots[ON_TISSUE].astype(int)
        assert checks.backdrop is not None
        assert checks.tissue is not None
        verdicts = pd.Series(pd.Categorical.from_codes(codes, ["off the tissue", "on the tissue"]))
        cover = label_colouring("Tissue cover", verdicts, ["#d55e00", "#56b4e9"])
        self._dock.colour_by(cover)
        assert self._dock.section is not None
        layers.show_mask(self._dock.viewer, self._dock.section, cover, checks.tissue == 2, checks.backdrop)
