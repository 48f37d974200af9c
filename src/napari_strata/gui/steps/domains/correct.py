"""The Correct tab of the Domains dock: edits by hand, and exchange with QuPath and Loupe."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
from qtpy.QtWidgets import QFileDialog

import napari_strata as strata
from napari_strata.core.labelling import worked_on
from napari_strata.gui.controls.basic import Choice, Column, button, label, row, save_path
from napari_strata.gui.steps.dock import Dock
from napari_strata.io.scene import Scene, scene_of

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
        self.restore = button("Restore unsaved work", "restore", "Do again what was never saved.", self._restore)
        discard = button("Discard it", "discard", "Delete the earlier visits' unsaved work.", self._discard)
        self._earlier = row(self.restore, discard)
        rows = [
            row(
                button("Lasso", "lasso", "Draw around spots on the tissue to select them.", dock.start_lasso),
                button("Clear", "clear", "Select nothing.", dock.clear_selection),
                button(
                    "Exclude",
                    "exclude",
                    "Leave the selected spots out of every later step.",
                    lambda: self._with_selection(lambda data, spots, _: strata.exclude(data, spots)),
                ),
                button(
                    "Include",
                    "include",
                    "Take the selected spots back.",
                    lambda: self._with_selection(lambda data, spots, _: strata.exclude(data, spots, excluded=False)),
                ),
            ),
            row(
                button("Assign selection to", "assign", "Put the selected spots into this domain.", self._assign),
                self.target,
            ),
            row(
                self.source,
                button("Rename or merge…", "merge", "Give this domain a new name, or another domain's.", self._merge),
                button("Split", "split", "Divide this domain in two by the best embedding.", self._split),
            ),
            row(
                button("Undo", "undo", "Take back the last change.", lambda: dock.step(back=True)),
                button("Redo", "redo", "Make it again.", lambda: dock.step(back=False)),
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
        dock.starters += [self._earlier, *rows]
        super().__init__(self._earlier, self.selected, *rows)
        self._earlier.hide()

    def refresh(self, data: AnnData) -> None:
        for control in (self.target, self.source):
            control.offer(self._dock.label_names())
        self._earlier.setVisible(self._dock.section is not None and bool(self._dock.section.recovery.earlier))
        self.count_selection()

    def count_selection(self) -> None:
        spots = self._dock.section.selection if self._dock.section else None
        self.selected.setText(
            "No spots are selected: draw around some with Lasso."
            if spots is None
            else f"Selected: {np.sum(spots):,} spots."
        )

    def _with_selection(self, change: Callable[[AnnData, np.ndarray, str], object]) -> None:
        if self._dock.section is None or (spots := self._dock.section.selection) is None:
            self._dock.say("Select some spots first.", error=True)
        else:
            self._dock.correct(lambda data, key: change(data, spots, key))

    def _assign(self) -> None:
        name = self.target.currentText()
        self._with_selection(lambda data, spots, key: strata.assign(data, spots, name, key=key))

    def _merge(self) -> None:
        self._dock.rename(self.source.currentText())

    def _split(self) -> None:
        name, key = self.source.currentText(), self._dock.active_key()
        self._dock.edit(
            lambda data: strata.split_domain(data, name, key=key), lambda _: self._dock.show_correction(key)
        )

    def _restore(self) -> None:
        def work(data: AnnData) -> tuple[bool, Scene]:
            assert section is not None
            return section.recovery.restore(data), scene_of(data)

        def done(outcome: tuple[bool, Scene]) -> None:
            assert section is not None
            is_whole, scene = outcome
            if is_whole:
                self._discard()
            section.show_scene(scene)
            restored = worked_on(section.data)
            self._dock.show_correction(self._dock.active_key() or (restored.key if restored else None))

        section = self._dock.section
        self._dock.edit(work, done)

    def _discard(self) -> None:
        if (section := self._dock.section) is not None and section.is_loaded:
            section.recovery.discard_earlier()
            section.changed.emit()

    def _import(self, path: str = "", **options: Any) -> None:
        if path := path or QFileDialog.getOpenFileName(self, "Drawn regions", "", REGIONS)[0]:
            job = self._dock.edit(lambda data: strata.add_geojson(data, path, **options), self._dock.show_labelling)
            self._dock.asking(job, lambda given: self._import(path, **given))

    def _export(self, function: str, suggested: str, kinds: str, path: str = "", **options: Any) -> None:
        key = self._dock.labels_key()
        if path := path or save_path(self, suggested, kinds):
            job = self._dock.read(
                lambda data: getattr(strata, function)(data, path, key, **options),
                lambda _: self._dock.say(f"Wrote {path}."),
            )
            self._dock.asking(job, lambda given: self._export(function, suggested, kinds, path, **given))
