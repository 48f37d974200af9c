"""The Section dock: open a section, add to it and save it."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

from qtpy.QtCore import QEventLoop
from qtpy.QtWidgets import QApplication, QFileDialog, QLineEdit

import napari_strata as strata
from napari_strata.core import slots
from napari_strata.core.labelling import labellings
from napari_strata.gui.canvas.layers import LayerData, add_section, layer_data
from napari_strata.gui.canvas.placement import keep_placements
from napari_strata.gui.controls.basic import FIGURES, Column, Settings, button, label, plain_tooltip, row, save_path
from napari_strata.gui.reader import open_path
from napari_strata.gui.samples import simulated_section
from napari_strata.gui.steps.adding import adding_buttons
from napari_strata.gui.steps.dock import NO_SECTION, Dock
from napari_strata.gui.steps.section.checks import CheckControls
from napari_strata.gui.steps.section.histology import HistologyControls
from napari_strata.io.scene import scene_of
from napari_strata.report.captions import caption_of
from napari_strata.report.figure import figure_of, save_figure

if TYPE_CHECKING:
    from anndata import AnnData
    from napari.viewer import ViewerModel

    from napari_strata.gui.workspace.open_section import OpenSection

SETTINGS: dict[str, Any] = {
    "bin_size": (0, "Bin size", "For Visium HD in µm, and for Stereo-seq in nanoballs; 0 takes the usual size.", {}),
    "expression": ("", "File of counts", "Its path, where its name does not say that it goes with the positions.", {}),
    "layer": ("", "Matrix of counts", "A layer's name, X or raw; empty takes the one that X was made from.", {}),
    "section_key": ("", "Section column", "The column that tells several sections apart; empty finds it.", {}),
}
SECTIONS = (
    "Sections (*.h5ad *.h5 *.xenium *.gem *.csv *.tsv *.txt *.xlsx *.parquet *.gz *.zip *.tar *.tgz);;All files (*)"
)


class SectionDock(Dock):
    def __init__(self, napari_viewer: ViewerModel) -> None:
        super().__init__(
            napari_viewer, "Open", "Open the section at the path above, or the simulated one if it is empty."
        )
        self.path = QLineEdit()
        self.path.setObjectName("path")
        self.path.setPlaceholderText("Leave empty for the simulated section")
        self.path.setToolTip(plain_tooltip("An instrument's folder, an .h5ad or .zarr, or a table of coordinates."))
        self.path.returnPressed.connect(self.run_button.click)
        choosers = [
            button("Folder…", "choose_folder", "Open an instrument's output folder.", self._choose_folder),
            button("File…", "choose_file", "Open an .h5ad file or a table of coordinates.", self._choose_file),
        ]
        self._summary = label("summary")
        keeping = Column(
            button(
                "Save as .h5ad…", "save", "Save the section with its results, settings, edits and colours.", self._save
            ),
            row(
                button("Figure…", "figure", "Save what is on show, with legend and scale bar.", self._figure),
                button("Report…", "report", "Save a QC report as one HTML file.", self._report),
                button("Copy as Python", "script", "Copy a script that repeats the analysis.", self._copy_script),
            ),
            top_aligned=False,
        )
        self.starters += [*choosers, keeping]
        self.checks = CheckControls(self)
        self._histology = HistologyControls(self)
        self.settings = Settings(**SETTINGS)
        self.finish_building(
            self.path,
            row("Open", *choosers),
            self._summary,
            adding_buttons(self),
            self._histology,
            self.checks,
            keeping,
            self.settings,
        )

    def run(self, **answers: Any) -> None:
        path, options = (
            self.path.text().strip().strip('"'),
            {name: value for name, value in self.settings.values().items() if value},
        )

        def work() -> tuple[OpenSection, list[LayerData]]:
            section = open_path(path, **options | answers) if path else simulated_section()
            return section, layer_data(section)

        job = self.start(work, lambda opened: self._show(*opened))
        self.asking(job, lambda given: self.run(**answers | given))

    def refresh(self, data: AnnData) -> None:
        assert self.section is not None
        scene = self.section.scene
        sizes = ["{1:,} × {0:,} pixels".format(*(*each.levels, each.pixels)[0].shape) for each in scene.histologies]
        self._histology.refresh(data)
        facts = [
            f"{self.section.name}: {data.n_obs:,} spots, " + (f"{data.n_vars:,} genes" if data.n_vars else "no counts"),
            *([f"Sections: {', '.join(scene.offsets)}"] if scene.offsets else []),
            f"Histology: {', '.join(sizes) or 'none'}",
            f"Embeddings: {len(slots.embedding_keys(data))}",
            f"Labels: {', '.join(caption_of(each.key) for each in labellings(data)) or 'none'}",
        ]
        facts += slots.reading_notes(data)
        if self.section.recovery.earlier:
            facts.append("Unsaved work from an earlier visit can be restored under Domains > Correct.")
        self._summary.setText("\n".join(facts))

    def forget(self) -> None:
        self.checks.forget()
        self._summary.setText(NO_SECTION if self.section is None else f"Reading {self.section.name}…")

    def _show(self, section: OpenSection, made: list[LayerData]) -> None:
        self.cancel()  # the job is over, which frees this dock to turn to the new section
        add_section(self.viewer, section, _breathing(made))

    def _choose_folder(self) -> None:
        self._open(QFileDialog.getExistingDirectory(self, "Section folder"))

    def _choose_file(self) -> None:
        self._open(QFileDialog.getOpenFileName(self, "Section file", "", SECTIONS)[0])

    def _open(self, path: str) -> None:
        if path:
            self.path.setText(path)
            self.run()

    def _save(self) -> None:
        if (section := self.section) is None:
            self.say(NO_SECTION, error=True)
        elif path := save_path(self, f"{section.name}_strata.h5ad", "AnnData (*.h5ad)"):
            keep_placements(self.viewer, section)
            job = self.start(lambda: section.save(path), lambda _: self.say(f"Wrote {path}."))
            job.finished.connect(lambda: section.changed.emit())

    def _figure(self) -> None:
        if self.section is None or (colouring := self.section.colouring) is None:
            self.say("Show something first: the figure is what is on the spots.", error=True)
        else:
            continuous = self.section.style != "spots"
            self._write(
                ".png",
                FIGURES,
                lambda data, path: save_figure(figure_of(scene_of(data), colouring, continuous=continuous), path),
            )

    def _report(self) -> None:
        options: dict[str, Any] = {"title": self.section.name if self.section else "", "key": self.active_key()}
        self._write("_report.html", "HTML (*.html)", lambda data, path: strata.write_report(data, path, **options))

    def _write(self, suffix: str, kinds: str, save: Callable[[AnnData, str], object]) -> None:
        if self.section is None:
            self.say(NO_SECTION, error=True)
        elif path := save_path(self, self.section.name + suffix, kinds):
            self.read(lambda data: save(data, path), lambda _: self.say(f"Wrote {path}."))

    def _copy_script(self) -> None:
        def copy(script: str) -> None:
            QApplication.clipboard().setText(script)
            self.say("The script is on the clipboard.")

        self.read(lambda data: strata.script(data), copy)


def _breathing(made: list[LayerData]) -> Iterator[LayerData]:
    """Adding all the layers in one go would stall the window."""
    for layer in made:
        yield layer
        QApplication.processEvents(QEventLoop.ProcessEventsFlag.ExcludeUserInputEvents)
