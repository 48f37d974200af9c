"""The top of a dock: which section, whether it is saved, and the ways to take its results away."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from qtpy.QtWidgets import QApplication

import napari_strata as strata
from napari_strata.core import slots
from napari_strata.core.labelling import worked_on
from napari_strata.gui.canvas.placement import keep_placements
from napari_strata.gui.controls.basic import Choice, button, caption, label, menu_button, save_path
from napari_strata.gui.controls.layout import Column, row
from napari_strata.gui.steps.dock import Dock
from napari_strata.gui.steps.parts.figure_dialog import FigureDialog
from napari_strata.io.formats.r_objects import way_back
from napari_strata.io.scene import Scene, scene_of
from napari_strata.io.writing import write_table

if TYPE_CHECKING:
    from anndata import AnnData

CSV = "CSV (*.csv)"


class SectionBar(Column):
    def __init__(self, dock: Dock) -> None:
        self._dock, workspace = dock, dock.workspace
        self.chooser = Choice("section", "The section that the canvas shows and every step works on.")
        self.chooser.activated.connect(lambda index: workspace.activate(workspace.sections[index]))
        self.state = caption("", "state")
        keeping = [
            button("Save", "save", "Save the section as .h5ad, with its results, corrections and view.", self._save),
            button("Figure", "figure", "Save what is on the canvas as PNG, SVG or PDF.", self._figure),
            menu_button(
                "Export",
                "exports",
                "A report, the labels for other programs, or a script.",
                report=("Report (HTML)…", self._report),
                export_labels=("Labels as a table…", self._export_labels),
                export_geojson=(
                    "Labels for QuPath…",
                    self._export_geojson,
                ),
                export_loupe=("Labels for Loupe Browser…", lambda: self._export("write_loupe", "domains.csv", CSV)),
                export_store=("SpatialData store…", self._export_store),
                script=("Copy as Python", self._copy_script),
            ),
        ]
        self.earlier = row(
            label("earlier", "An earlier visit left unsaved work."),
            button("Restore", "restore", "Do again what was never saved.", self._restore),
            button("Discard", "discard", "Delete the earlier visits' unsaved work.", self._discard),
            stretching=0,
        )
        dock.starters += [*keeping, self.earlier]
        super().__init__(row(self.chooser, self.state, *keeping, stretching=0), self.earlier, top_aligned=False)
        workspace.changed.connect(self.forget)

    def refresh(self, data: AnnData) -> None:
        section = self._dock.section
        assert section is not None
        self.state.setText("Unsaved" if section.is_unsaved else f"{data.n_obs:,} {section.scene.noun}")
        self.earlier.setVisible(bool(section.recovery.earlier))

    def forget(self) -> None:
        sections, active = self._dock.workspace.sections, self._dock.workspace.active
        self.chooser.offer([section.name for section in sections])
        self.chooser.setCurrentIndex(-1 if active is None else sections.index(active))
        self.setVisible(bool(sections))
        if active is None or not active.is_loaded:
            self.state.setText("Reading…")
            self.earlier.hide()

    def _save(self) -> None:
        dock = self._dock
        if (section := dock.section) and (path := save_path(self, f"{section.name}_strata.h5ad", "AnnData (*.h5ad)")):
            keep_placements(dock.viewer, section)
            job = dock.start(lambda: section.save(path), lambda _: dock.say_written(path))
            job.finished.connect(lambda: section.changed.emit())

    def _figure(self) -> None:
        if self._dock.section is None or not self._dock.section.display.panels:
            self._dock.say("Colour the section by something first: the figure is what is on the canvas.", error=True)
        else:
            keep_placements(self._dock.viewer, self._dock.section)
            FigureDialog(self._dock, self._dock.section).open()

    def _report(self) -> None:
        dock, key = self._dock, self._dock.active_key()
        if (section := dock.section) and (path := save_path(self, f"{section.name}_report.html", "HTML (*.html)")):
            dock.read(
                lambda data: strata.write_report(data, path, title=section.name, key=key),
                lambda _: dock.say_written(path),
            )

    def _export_store(self) -> None:
        dock = self._dock
        if (section := dock.section) and (path := save_path(self, f"{section.name}.zarr", "SpatialData (*.zarr)")):
            keep_placements(dock.viewer, section)
            dock.read(lambda data: strata.write(data, path), lambda _: dock.say_written(path))

    def _export_labels(self) -> None:
        if (section := self._dock.section) is None or not self._dock.labels_key():
            self._dock.say("There are no labels to export; find the domains first.", error=True)
            return
        active = section.labelling
        names = [active.key, active.confidence_key, active.edit_key, slots.EXCLUDED, active.final_key]
        table = section.data.obs.filter(names).rename_axis("barcode")
        if path := save_path(self, "domains.csv", CSV):
            said = f"Saved {Path(path).name}.{way_back(section.data, path)}"
            self._dock.launch(lambda: write_table(table, path), lambda _: self._dock.say(said))

    def _export_geojson(self) -> None:
        """As the outlines are drawn."""
        follows = bool(self._dock.section and self._dock.section.view.look.follows_histology)
        self._export("write_geojson", "domains.geojson", "GeoJSON (*.geojson *.json)", follow_histology=follows)

    def _export(self, function: str, suggested: str, kinds: str, path: str = "", **options: Any) -> None:
        dock, key = self._dock, self._dock.labels_key()
        if path := path or save_path(self, suggested, kinds):
            write: Callable[..., None] = getattr(strata, function)
            job = dock.read(lambda data: write(data, path, key, **options), lambda _: dock.say_written(path))
            dock.asking(job, lambda given: self._export(function, suggested, kinds, path, **options | given))

    def _copy_script(self) -> None:
        def copy(script: str) -> None:
            QApplication.clipboard().setText(script)
            self._dock.say("The script is on the clipboard.")

        self._dock.read(lambda data: strata.script(data), copy)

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
            if restored := worked_on(section.data):
                self._dock.show_labelling(restored.key)

        section = self._dock.section
        self._dock.edit(work, done)

    def _discard(self) -> None:
        if (section := self._dock.section) is not None and section.is_loaded:
            section.recovery.discard_earlier()
            section.changed.emit()
