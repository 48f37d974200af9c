"""The Section dock: open a section, add to it and save it."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from qtpy.QtWidgets import QFileDialog, QLineEdit

from napari_strata import slots
from napari_strata.gui.layers import add_section
from napari_strata.gui.reader import open_path
from napari_strata.gui.samples import simulated_section
from napari_strata.gui.widgets.adding import adding_buttons
from napari_strata.gui.widgets.controls import Settings, button, label, plain_tooltip, row, save_path
from napari_strata.gui.widgets.dock import NO_SECTION, Dock
from napari_strata.gui.widgets.histology import HistologyControls
from napari_strata.io.write import write

if TYPE_CHECKING:
    from anndata import AnnData
    from napari.viewer import ViewerModel

    from napari_strata.gui.state import OpenSection

SETTINGS: dict[str, Any] = {
    "bin_size": (0, "Bin size (µm)", "For Visium HD; 0 takes 8 µm, or the nearest that there is.", {}),
    "expression": ("", "Expression table", "For a table of coordinates: the path of its table of counts.", {}),
    "section_key": ("", "Section column", "The column that tells several sections apart; empty finds it.", {}),
}
SECTIONS = "Sections (*.h5ad *.xenium *.csv *.tsv *.txt *.gz *.xlsx *.parquet);;All files (*)"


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
        save = button("Save as .h5ad…", "save", "Save the section with all its results in one file.", self._save)
        self.starters += [*choosers, save]
        self._histology = HistologyControls(self)
        self.settings = Settings(**SETTINGS)
        self.finish_building(
            self.path, row("Open", *choosers), self._summary, adding_buttons(self), self._histology, save, self.settings
        )

    def run(self, **answers: Any) -> None:
        path, options = (
            self.path.text().strip().strip('"'),
            {name: value for name, value in self.settings.values().items() if value},
        )
        job = self.start(lambda: open_path(path, **options | answers) if path else simulated_section(), self._show)
        self.asking(job, lambda given: self.run(**answers | given))

    def refresh(self, data: AnnData) -> None:
        assert self.section is not None
        picture = self.section.picture
        sizes = ["{1:,} × {0:,} pixels".format(*(*each.levels, each.pixels)[0].shape) for each in picture.histologies]
        self._histology.refresh(data)
        facts = [
            f"{self.section.name}: {data.n_obs:,} spots, " + (f"{data.n_vars:,} genes" if data.n_vars else "no counts"),
            *([f"Sections: {', '.join(picture.offsets)}"] if picture.offsets else []),
            f"Histology: {', '.join(sizes) or 'none'}",
            f"Embeddings: {len(slots.embedding_keys(data))}",
            f"Labels: {', '.join(slots.label_columns(data)) or 'none'}",
        ]
        self._summary.setText("\n".join(facts))

    def forget(self) -> None:
        self._summary.setText(NO_SECTION if self.section is None else f"Reading {self.section.name}…")

    def _show(self, section: OpenSection) -> None:
        self.cancel()  # the job is over, which frees this dock to turn to the new section
        add_section(self.viewer, section)

    def _choose_folder(self) -> None:
        self._open(QFileDialog.getExistingDirectory(self, "Section folder"))

    def _choose_file(self) -> None:
        self._open(QFileDialog.getOpenFileName(self, "Section file", "", SECTIONS)[0])

    def _open(self, path: str) -> None:
        if path:
            self.path.setText(path)
            self.run()

    def _save(self) -> None:
        if self.section is None:
            self.say(NO_SECTION, error=True)
        elif path := save_path(self, f"{self.section.name}_strata.h5ad", "AnnData (*.h5ad)"):
            self.edit(lambda data: write(data, path), lambda _: self.say(f"Wrote {path}."))
