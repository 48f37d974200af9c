"""What every dock can do to the picture: colour it, select in it, compare, and correct the domains."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from napari_strata import slots
from napari_strata.gui import comparison, display, drawing, layers
from napari_strata.gui.history import Snapshot
from napari_strata.gui.widgets.controls import button, row
from napari_strata.gui.widgets.job_dock import NO_SECTION, JobDock
from napari_strata.gui.widgets.key import Key
from napari_strata.gui.widgets.scale_bar import ScaleBar
from napari_strata.render.colouring import Colouring, column_colouring, embedding_colouring, gene_colouring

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

    def on_shown(self) -> None:
        section = self.section
        comparing = section is not None and section.shown_before is not None
        self.key.explain(None if section is None or comparing else section.colouring)
        self.scale_bar.measure(section.picture.microns if section else None)
        self._leave.setVisible(comparing)

    def show_colouring(self, role: str, colouring: Colouring) -> None:
        self.drop_view()
        if self.section is not None:
            display.show(self.viewer, self.section, role, colouring)

    def show_column(self, name: str) -> None:
        if self.section is not None:
            role = slots.DOMAIN if name in (slots.DOMAIN, slots.FINAL) else "column"
            self.show_colouring(role, column_colouring(self.section.data, name))

    def show_embedding(self, title: str, values: Callable[[], np.ndarray], *, slow: bool = False) -> None:
        """At once where that is quick, so that the arrow keys leaf through a ranking."""
        if self.section is not None and (slow or layers.are_many(self.section.picture.xy)):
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

    def correct(self, change: Callable[[AnnData], object], remember: Callable[[Snapshot], None] | None = None) -> None:
        """Change the domains by hand, in a way that can be undone."""
        section = self.section
        if section is None or not section.is_loaded:
            self.say(NO_SECTION, error=True)
            return
        before = section.history.snapshot(section.data)

        def work(data: AnnData) -> None:
            change(data)
            section.history.keep(data)

        def done(_: None) -> None:
            (remember or section.history.record)(before)
            self.clear_selection()
            if (key := slots.domain_key(section.data)) in section.data.obs:
                self.show_column(key)
            section.changed.emit()

        self.edit(work, done, shows=slots.DOMAIN)

    def _end_comparison(self) -> None:
        if self.section is not None:
            comparison.end_comparison(self.viewer, self.section)
            self.section.shown.emit()
