"""The Section step: open a section, check it and add to it."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from qtpy.QtCore import QEventLoop
from qtpy.QtWidgets import QApplication, QFileDialog

import napari_strata as strata
from napari_strata.core import slots
from napari_strata.core.labelling import labellings
from napari_strata.gui.canvas.layers import LayerData, add_section, layer_data
from napari_strata.gui.controls.basic import button, label, line_edit
from napari_strata.gui.controls.layout import Column, Settings, row
from napari_strata.gui.reader import STUDY, as_open, open_paths
from napari_strata.gui.samples import simulated_section
from napari_strata.gui.steps.parts.adding import adding_button
from napari_strata.gui.steps.section.checks import CheckControls
from napari_strata.gui.steps.section.histology import HistologyControls
from napari_strata.gui.steps.section.study import StudyTable
from napari_strata.gui.steps.step import Step
from napari_strata.report.captions import caption_of
from napari_strata.report.numbers import short
from napari_strata.study.sources import numbered_where_repeated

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
WELCOME = (
    "Drop a Visium, Xenium, MERSCOPE, CosMx or Stereo-seq folder, or an .h5ad or .rds, on the window, or choose below."
    " Several folders, or a sample sheet, open as one study."
    "\n\nTo try Strata on a simulated section, just press Open."
)
SECTIONS = (
    "Sections (*.h5ad *.rds *.rda *.RData *.h5 *.xenium *.gem *.csv *.tsv *.txt *.xlsx *.parquet *.gz *.zip "
    "*.tar *.tgz);;All files (*)"
)


class SectionDock(Step):
    def __init__(self, napari_viewer: ViewerModel, is_alone: bool = True) -> None:
        super().__init__(
            napari_viewer,
            "Open",
            "Open the section at the path above, or the simulated one if it is empty.",
            is_alone=is_alone,
        )
        self.path = line_edit(
            "path",
            "An instrument's folder, an .h5ad, .zarr or .rds, a table of coordinates, or a sample sheet.",
            placeholder="A folder or file",
        )
        self.path.returnPressed.connect(self.run_button.click)
        choosers = [
            button("Folder…", "choose_folder", "Open an instrument's output folder.", self._choose_folder),
            button(
                "File…", "choose_file", "Open an .h5ad, a Seurat object or a table of coordinates.", self._choose_file
            ),
        ]
        self.starters += choosers
        self._summary, self.checks, histology = label("summary"), CheckControls(self), HistologyControls(self)
        self._adding = Column(
            histology.placing,
            self.checks,
            row(adding_button(self), histology.add, histology.outlines),
            histology,
            top_aligned=False,
        )
        self.settings = Settings(**SETTINGS)
        self.study = StudyTable(self)
        self._join = button("Join the open sections", "join", "Open them together, as one study.", self._join_open)
        self.starters.append(self._join)
        self.finish_building(
            self._summary, self.study, self._join, self._adding, row("Open", self.path, *choosers, stretching=1),
            self.settings,
        )  # fmt: skip
        self.workspace.changed.connect(self._offer_joining)

    def run(self, **answers: Any) -> None:
        path, options = (
            self.path.text().strip().strip('"'),
            {name: value for name, value in self.settings.values().items() if value},
        )

        def work() -> tuple[OpenSection, list[LayerData]]:
            section = open_paths([path], **options | answers) if path else simulated_section()
            return section, layer_data(section)

        job = self.start(work, lambda opened: self._show(*opened))
        self.asking(job, lambda given: self.run(**answers | given))

    def refresh(self, data: AnnData) -> None:
        assert self.section is not None
        scene = self.section.scene
        sizes = ["{1:,} × {0:,} pixels".format(*(*each.levels, each.pixels)[0].shape) for each in scene.histologies]
        width, height = (scene.bounds[1] - scene.bounds[0]) * (scene.microns or 0) / 1000
        n_embeddings = len(slots.embedding_keys(data))
        facts = [
            f"{len(scene.frames)} sections, " * bool(scene.frames)
            + f"{data.n_obs:,} {scene.noun}, "
            + (f"{data.n_vars:,} genes" if data.n_vars else "no counts")
            + (f", {short(width)} × {short(height)} mm" if width and not scene.frames else ""),
            f"Histology: {(f'{len(sizes)} pictures' if len(sizes) > 1 else ''.join(sizes)) or 'none'}",
            f"Labels: {', '.join(caption_of(each.key) for each in labellings(data)) or 'none yet'}",
            *([f"Embeddings: {n_embeddings}"] if n_embeddings else []),
        ]
        self._summary.setText("\n".join([*facts, *slots.reading_notes(data)]))
        self._adding.show()
        super().refresh(data)

    def forget(self) -> None:
        super().forget()
        self._adding.hide()
        self._offer_joining()
        self._summary.setText(WELCOME if self.section is None else f"Reading {self.section.name}…")

    def _single_sections(self) -> list[OpenSection]:
        return [each for each in self.workspace.sections if not each.scene.frames]

    def _offer_joining(self) -> None:
        self._join.setVisible(len(self._single_sections()) > 1 and self.workspace.active in self._single_sections())

    def _join_open(self) -> None:
        """They stay open too, with whatever was done to them."""
        sections = self._single_sections()
        names = numbered_where_repeated([each.name for each in sections])

        def work() -> tuple[OpenSection, list[LayerData]]:
            data = strata.join({name: each.draft().data for name, each in zip(names, sections, strict=True)})
            study = as_open(STUDY, data, strata.script(data))
            return study, layer_data(study)

        self.start(work, lambda opened: self._show(*opened))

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


def _breathing(made: list[LayerData]) -> Iterator[LayerData]:
    """Adding all the layers in one go would stall the window."""
    for layer in made:
        yield layer
        QApplication.processEvents(QEventLoop.ProcessEventsFlag.ExcludeUserInputEvents)
