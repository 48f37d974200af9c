"""The View dock: colour the spots by anything, and follow a selection between tissue and embedding."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, get_args

import numpy as np

from napari_strata.core import slots
from napari_strata.core.palette import MISSING
from napari_strata.gui.canvas import display, drawing
from napari_strata.gui.controls.basic import Choice, Search, button, label, row, timer
from napari_strata.gui.controls.plot import Plot
from napari_strata.gui.steps.dock import NO_SECTION, Dock
from napari_strata.gui.steps.view.legend import Legend
from napari_strata.numerics.pca import principal_components

if TYPE_CHECKING:
    from anndata import AnnData
    from napari.viewer import ViewerModel


class ViewDock(Dock):
    def __init__(self, napari_viewer: ViewerModel) -> None:
        super().__init__(
            napari_viewer, "Show", "Colour the spots by the gene typed above, or else by the choice under it."
        )
        self.hint = label("hint")
        self.gene = Search("gene", "A gene's symbol or id.", self.show_gene)
        self.choice = Choice("colour_by", "A column, a result or an embedding.")
        self.choice.textActivated.connect(self._show_choice)
        self.style_choice = Choice(
            "style",
            "Draw spots, or a picture without gaps, in which labels can be mere outlines.",
            get_args(display.Style),
        )
        self.style_choice.textActivated.connect(self._restyle)
        toggle = button(
            f"Hide or show ({display.TOGGLE_KEY})",
            "toggle",
            "See the bare histology, or the overlay again.",
            lambda: display.toggle(self.viewer),
        )
        self.legend = Legend(self)
        self.plotted = Choice(
            "plotted", "The embedding to plot; more than two dimensions give their principal components."
        )
        self.plotted.textActivated.connect(self._flatten)
        self.plot = Plot("scatter", "Drag a lasso to pick spots out on the tissue; click to clear it.")
        self.plot.lassoed.connect(self._on_lasso)
        self._replot = timer(self, 60, self._draw_plot)  # after the tissue, which matters more
        self._flat: tuple[str, np.ndarray] | None = None
        self._flattened: object = None  # the embedding that is plotted
        lasso = button("Lasso on tissue", "lasso", "Draw around spots to pick them out in the plot.", self.start_lasso)
        self.finish_building(
            self.hint,
            row("Gene", self.gene),
            row("Other", self.choice),
            row("Style", self.style_choice, toggle),
            self.legend,
            row("Plot", self.plotted),
            self.plot,
            row(lasso, button("Clear", "clear", "Select nothing.", self.clear_selection)),
            stretching=self.plot,
        )

    def run(self) -> None:
        def show(_: object) -> None:
            if gene := self.gene.text().strip():
                self.show_gene(gene)
            elif self.choice.count():
                self._show_choice(self.choice.currentText())
            else:
                self.say("Type a gene: the section has no columns or embeddings yet.")

        if (section := self.section) is None:
            self.say(NO_SECTION, error=True)
        else:
            has_gene = bool(self.gene.text())
            self.read(lambda _: has_gene and section.genes, show)

    def refresh(self, data: AnnData) -> None:
        section = self.section
        assert section is not None
        self.hint.hide()
        labels, keys = slots.label_columns(data), slots.embedding_keys(data)
        numbers = [
            name for name in data.obs if data.obs[name].dtype.kind in "fiu" and name not in (*labels, "in_tissue")
        ]
        ranked = [key for key in slots.recorded(data, "ranking").get("table", data.obs[:0]).index if key in keys]
        keys = list(dict.fromkeys([*ranked, *keys]))
        self.choice.offer([*labels, *numbers, *keys])
        self.plotted.offer(keys)
        self.style_choice.setCurrentText(section.style)
        if keys and data.obsm[self.plotted.currentText()] is not self._flattened:
            self._flatten(self.plotted.currentText())
        if data.n_vars and not self.gene.has_options:
            self.launch(lambda: section.genes.names, self.gene.offer)
        self.on_shown()

    def forget(self) -> None:
        self.hint.setText(NO_SECTION)
        self.hint.setVisible(self.section is None)
        for control in (self.gene, self.choice, self.plotted):
            control.offer([])
        self._flat = self._flattened = None
        self.plot.clear()
        self.legend.hide()

    def on_shown(self) -> None:
        super().on_shown()
        self.legend.update_entries()
        if self.section and self.section.colouring:
            self.choice.setCurrentText(self.section.colouring.column or self.section.colouring.title)
        self.on_selected()

    def on_selected(self) -> None:
        self._replot.start()

    def _draw_plot(self) -> None:
        if self._flat is None or (section := self.section) is None:
            return
        flat, colouring = self._flat[1][section.glimpse], section.colouring
        colours = np.tile(MISSING, (len(flat), 1))
        if colouring is not None and colouring.xy is None:
            colours[:] = colouring.colours[section.glimpse]
        shown = np.flatnonzero(slots.complete(flat))
        if section.selection is not None:
            selection = section.selection[section.glimpse]
            colours[~selection] = (*MISSING[:3], 0.2)
            shown = shown[np.argsort(selection[shown], kind="stable")]
        self.plot.clear()
        self.plot.scatter(flat[shown], colours[shown])

    def _show_choice(self, name: str) -> None:
        assert self.section is not None
        self.gene.clear()
        if name in self.section.data.obs:
            self.show_column(name)
        else:
            self.show_embedding(name, partial(slots.embedding, self.section.data, name))

    def _restyle(self, style: str) -> None:
        if (section := self.section) is not None:
            section.style = style
            self.view(
                lambda: section.data is not None and section.raster, lambda _: display.redraw(self.viewer, section)
            )

    def _flatten(self, key: str) -> None:
        assert self.section is not None
        data = self.section.data
        self._flattened = data.obsm[key]

        def work() -> tuple[str, np.ndarray] | None:
            values = slots.embedding(data, key)
            known, flat = slots.complete(values), np.full((len(values), 2), np.nan)
            if not known.any() or not values.shape[1]:
                return None
            flat[known] = values[known] if values.shape[1] <= 2 else principal_components(values[known], 2)
            return key, flat

        def done(flat: tuple[str, np.ndarray] | None) -> None:
            if key == self.plotted.currentText():
                self._flat = flat
                self.plot.clear()
                self.on_selected()

        self.launch(work, done)

    def _on_lasso(self, polygon: np.ndarray) -> None:
        if self._flat is not None and self.section is not None:
            self.select(drawing.inside(polygon, self._flat[1]))
