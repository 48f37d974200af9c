"""The Correct tab of the Domains dock: edits by hand, and exchange with QuPath and Loupe."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from qtpy.QtWidgets import QFileDialog

import napari_strata as strata
from napari_strata import slots
from napari_strata.gui.widgets.controls import Choice, Column, button, label, row, save_path
from napari_strata.gui.widgets.dock import Dock

if TYPE_CHECKING:
    from anndata import AnnData

GEOJSON = "GeoJSON (*.geojson *.json)"
REGIONS = "Regions from QuPath or Xenium Explorer (*.geojson *.json *.gz *.zip *.csv)"


class CorrectTab(Column):
    def __init__(self, dock: Dock) -> None:
        self._dock = dock
        self.selected = label("selected")
        self.target = Choice("target", "A domain, or type a new name.")
        self.target.setEditable(True)
        self.source = Choice("domain", "The domain to select, merge, rename or split.")
        self.restore = button(
            "Restore unsaved edits",
            "restore",
            "Bring back the edits made here before, which were never saved.",
            self._restore,
        )
        rows = [
            row(
                button("Lasso", "lasso", "Draw around spots on the tissue to select them.", dock.start_lasso),
                button("Clear", "clear", "Select nothing.", dock.clear_selection),
                button(
                    "Exclude",
                    "exclude",
                    "Leave the selected spots out of every later step.",
                    lambda: self._with_selection(lambda data, spots: strata.exclude(data, spots)),
                ),
                button(
                    "Include",
                    "include",
                    "Take the selected spots back.",
                    lambda: self._with_selection(lambda data, spots: strata.exclude(data, spots, excluded=False)),
                ),
            ),
            row(
                button("Assign selection to", "assign", "Put the selected spots into this domain.", self._assign),
                self.target,
            ),
            row(
                self.source,
                button(
                    "Merge or rename",
                    "merge",
                    "Give this domain the name above: an existing one merges the two.",
                    self._merge,
                ),
                button("Split", "split", "Divide this domain in two by the best embedding.", self._split),
            ),
            row(
                button("Undo", "undo", "Take back the last edit.", lambda: self._step(back=True)),
                button("Redo", "redo", "Make it again.", lambda: self._step(back=False)),
            ),
            row(
                button(
                    "From QuPath…", "import_geojson", "Label the spots by the regions in a GeoJSON file.", self._import
                ),
                button(
                    "To QuPath…",
                    "export_geojson",
                    "Save the domains as GeoJSON.",
                    lambda: self._export("write_geojson", "domains.geojson", GEOJSON),
                ),
                button(
                    "To Loupe…",
                    "export_loupe",
                    "Save the domains as a table of barcodes.",
                    lambda: self._export("write_loupe", "domains.csv", "CSV (*.csv)"),
                ),
            ),
        ]
        dock.starters += [self.restore, *rows]
        super().__init__(self.restore, self.selected, *rows)
        self.restore.hide()

    def refresh(self, data: AnnData) -> None:
        key = slots.domain_key(data)
        for control in (self.target, self.source):
            control.offer(list(map(str, data.obs[key].cat.categories)) if key in data.obs else [])
        self.restore.setVisible(self._dock.section is not None and self._dock.section.history.can_restore)
        self.count_selection()

    def count_selection(self) -> None:
        spots = self._dock.section.selection if self._dock.section else None
        self.selected.setText(
            "No spots are selected: draw around some with Lasso."
            if spots is None
            else f"Selected: {np.sum(spots):,} spots."
        )

    def _with_selection(self, change: Callable[[AnnData, np.ndarray], object]) -> None:
        if self._dock.section is None or (spots := self._dock.section.selection) is None:
            self._dock.say("Select some spots first.", error=True)
        else:
            self._dock.correct(lambda data: change(data, spots))

    def _assign(self) -> None:
        name = self.target.currentText()
        self._with_selection(lambda data, spots: strata.assign(data, spots, name))

    def _merge(self) -> None:
        old, new = self.source.currentText(), self.target.currentText()
        self._dock.correct(lambda data: strata.merge_domains(data, [old], new))

    def _split(self) -> None:
        name = self.source.currentText()
        self._dock.correct(lambda data: strata.split_domain(data, name))

    def _restore(self) -> None:
        if (section := self._dock.section) is not None:
            self._dock.correct(section.history.restore)

    def _step(self, *, back: bool) -> None:
        section = self._dock.section
        if section is None or (target := section.history.next_step(back=back)) is None:
            self._dock.say(f"There is nothing to {'undo' if back else 'redo'}.")
        else:
            self._dock.correct(partial(section.history.go_to, target), partial(section.history.stepped, back=back))

    def _import(self, path: str = "", **options: Any) -> None:
        if path := path or QFileDialog.getOpenFileName(self, "Drawn regions", "", REGIONS)[0]:
            job = self._dock.edit(lambda data: strata.add_geojson(data, path, **options), self._dock.show_column)
            self._dock.asking(job, lambda given: self._import(path, **given))

    def _export(self, function: str, suggested: str, kinds: str, path: str = "", **options: Any) -> None:
        if path := path or save_path(self, suggested, kinds):
            job = self._dock.read(
                lambda data: getattr(strata, function)(data, path, **options),
                lambda _: self._dock.say(f"Wrote {path}."),
            )
            self._dock.asking(job, lambda given: self._export(function, suggested, kinds, path, **given))
