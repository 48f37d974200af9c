"""What every dock can do to the picture: colour it, select in it, compare, and correct the domains."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from qtpy.QtWidgets import QInputDialog

import napari_strata as strata
from napari_strata.core.errors import StrataError
from napari_strata.core.labelling import column_or_empty, labelling_of, labellings, worked_on
from napari_strata.gui.canvas import comparison, display, drawing, layers
from napari_strata.gui.controls.basic import button, row
from napari_strata.gui.controls.key import Key
from napari_strata.gui.controls.scale_bar import ScaleBar
from napari_strata.gui.steps.job_dock import NO_SECTION, JobDock
from napari_strata.gui.workspace.open_section import inert
from napari_strata.report.colouring import Colouring, column_colouring, embedding_colouring, gene_colouring

if TYPE_CHECKING:
    from anndata import AnnData
    from napari.viewer import ViewerModel

__all__ = ["NO_SECTION", "Dock"]


class Dock(JobDock):
    def __init__(self, viewer: ViewerModel, run_text: str, run_tooltip: str) -> None:
        super().__init__(viewer, run_text, run_tooltip)
        self.key, self.scale_bar = Key(), ScaleBar(viewer)
        self._leave = button("Leave comparison", "leave", "Go back to the layers as they were.", self._end_comparison)
        self.footer.addWidget(self.key)
        self.footer.addWidget(row(self.scale_bar, self._leave))

    def on_loaded(self) -> None:
        """A saved result opens on its labels, since bare histology would look as if the work were lost."""
        super().on_loaded()
        if self.section is not None and self.section.colouring is None and (done := worked_on(self.section.data)):
            self.show_labelling(done.key)
        self.launch(drawing.prepare_lasso, lambda _: None)

    def on_shown(self) -> None:
        section = self.section
        comparing = section is not None and section.shown_before is not None
        self.key.explain(None if section is None or comparing else section.colouring)
        self.scale_bar.measure(section.scene.microns if section else None)
        self._leave.setVisible(comparing)

    def show_colouring(self, role: str, colouring: Colouring) -> None:
        self.drop_view()
        if self.message.styleSheet():  # an error about what was asked for before
            self.say("")
        if self.section is not None:
            display.show(self.viewer, self.section, role, colouring)

    def show_column(self, name: str) -> None:
        """A labelling that is shown becomes the active one."""
        if (section := self.section) is None:
            return
        colouring = column_colouring(section.data, name)
        is_labelling = colouring.key is not None and labelling_of(section.data, name) in labellings(section.data)
        self.show_colouring(layers.LABELS if is_labelling else layers.COLUMN, colouring)
        if is_labelling:
            section.activate_labelling(name)

    def show_labelling(self, key: str | None = None) -> None:
        """With its corrections; by default the active one."""
        if (section := self.section) is None or not section.is_loaded:
            return
        labelling = section.labelling if key is None else labelling_of(section.data, key)
        if labelling.is_in(section.data):
            self.show_column(labelling.shown_key(section.data))
        else:
            display.clear(self.viewer, section)
        section.activate_labelling(labelling.key)

    def active_key(self) -> str | None:
        """The active labelling, as ``key=``; None if it has no labels yet."""
        section = self.section
        if section is None or not section.is_loaded or not section.labelling.is_in(section.data):
            return None
        return section.labelling.shown_key(section.data)

    def label_names(self) -> list[str]:
        """Those of the active labelling."""
        key = self.active_key()
        return list(column_or_empty(self.section.data, key).categories) if self.section and key else []

    def labels_key(self) -> str | None:
        """For a tool that needs labels: if the active labelling has none, the first that has some takes its place."""
        section = self.section
        if section and section.is_loaded and not self.active_key() and (others := labellings(section.data)):
            self.show_labelling(others[0].key)
        return self.active_key()

    def show_embedding(self, title: str, values: Callable[[], np.ndarray], *, slow: bool = False) -> None:
        """At once where that is quick, so that the arrow keys leaf through a ranking."""
        if self.section is not None and (slow or layers.are_many(self.section.scene.xy)):
            self.view(lambda: embedding_colouring(title, values()), partial(self.show_colouring, layers.EMBEDDING))
        else:
            self.show_colouring(layers.EMBEDDING, embedding_colouring(title, values()))

    def show_gene(self, gene: str) -> None:
        """At once, unless the section's expression has yet to be indexed."""
        if (section := self.section) is None or not gene:
            return
        if not section.has_gene_index:
            self.view(lambda: section.genes, lambda _: self.show_gene(gene))
        elif gene in section.genes:
            self.show_colouring(layers.GENE, gene_colouring(section.genes, gene))
        else:
            self.say(f"The section has no gene {gene}.", error=True)

    def compare(self, colourings: Sequence[Colouring]) -> None:
        if self.section is not None:
            comparison.compare(self.viewer, self.section, colourings)
            self.section.shown.emit()

    def select(self, spots: np.ndarray | None) -> None:
        if self.section is not None:
            display.select(self.viewer, self.section, spots)

    def start_lasso(self) -> None:
        if self.section is not None and self.section.is_loaded:
            self._end_comparison()
            drawing.start_lasso(self.viewer, self.section)
            self.say("Drag around spots on the tissue.")

    def clear_selection(self) -> None:
        if self.section is not None:
            drawing.clear(self.viewer, self.section)

    def correct(self, change: Callable[[AnnData, str], object]) -> None:
        """Correct the active labelling, whose key ``change`` gets. It is done at once, even while a job runs."""
        section = self.section
        if section is None or not section.is_loaded:
            self.say(NO_SECTION, error=True)
            return
        key = section.labelling.key
        try:
            section.change(lambda data: change(data, key))
        except StrataError as error:
            self.say(str(error), error=True)
        else:
            self.show_correction(key)

    def rename(self, old: str) -> None:
        """Ask for one label's new name. Another label's name merges the two, which is then said."""
        names = self.label_names()
        if old not in names:
            self.say("There are no labels to rename; find or draw some first.", error=True)
            return
        question = f"New name for {inert(old)}. Type another domain's name to merge the two."
        typed, is_given = QInputDialog.getText(self, "Rename or merge", question, text=old)
        if is_given:
            new = typed.strip()
            self.correct(lambda data, key: strata.merge_domains(data, [old], new, key=key))
            if new in names and old not in self.label_names():
                self.say(f"Merged {old} into {new}. Undo, under Domains > Correct, parts them again.")

    def show_correction(self, key: str | None = None) -> None:
        self.say("")
        self.clear_selection()
        if (section := self.section) is not None and layers.are_many(section.scene.xy):
            # Changing, drawing and refreshing so many in one go would stall the window.
            self.view(lambda: section.pyramid, lambda _: self.show_labelling(key))
        else:
            self.show_labelling(key)
            self._on_changed()

    def step(self, *, back: bool) -> None:
        """Undo or redo the section's last change, whichever dock made it."""
        if self.section is not None and self.section.is_loaded and self.section.step(back=back):
            self.show_correction()
        else:
            self.say(f"There is nothing to {'undo' if back else 'redo'}.")

    def _end_comparison(self) -> None:
        if self.section is not None:
            comparison.end_comparison(self.viewer, self.section)
            self.section.shown.emit()
