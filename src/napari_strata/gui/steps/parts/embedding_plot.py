"""An embedding as a plot in the canvas's colours, whose lasso selects the same spots on the tissue."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from qtpy.QtCore import QEvent

from napari_strata.core import slots
from napari_strata.core.palette import MISSING
from napari_strata.gui.controls.basic import Choice, timer
from napari_strata.gui.controls.layout import Column, row
from napari_strata.gui.controls.plot import Plot
from napari_strata.gui.steps.dock import Dock
from napari_strata.numerics.pca import principal_components
from napari_strata.report.captions import embedding_caption
from napari_strata.spatial.shapes import inside_lasso

if TYPE_CHECKING:
    from anndata import AnnData


class EmbeddingPlot(Column):
    def __init__(self, dock: Dock) -> None:
        self._dock = dock
        self.plotted = Choice(
            "plotted", "The embedding to plot; more than two dimensions give their principal components."
        )
        self.plotted.textActivated.connect(lambda _: self._flatten())
        self.plot = Plot("scatter", "Drag a lasso to select spots; click to select none.")
        self.plot.lassoed.connect(self._on_lasso)
        self._keys: list[str] = []
        self._flat: np.ndarray | None = None
        self._flattened: object = None  # the embedding that is plotted
        super().__init__(row("Embedding", self.plotted), self.plot, stretching=self.plot)
        self._replot = timer(self, 60, self._draw)  # after the tissue, which matters more

    def refresh(self, _data: AnnData) -> None:
        assert self._dock.section is not None
        self._keys = [each.name for each in self._dock.section.catalogue.embeddings]
        self.plotted.offer(list(map(embedding_caption, self._keys)))
        self.setVisible(bool(self.plotted.count()))
        self._flatten()

    def forget(self) -> None:
        self.plotted.offer([])
        self._flat = self._flattened = None
        self.plot.clear()
        self.hide()

    def on_shown(self) -> None:
        self._replot.start()

    on_selected = on_shown

    def showEvent(self, event: QEvent | None) -> None:
        self._flatten()
        self._replot.start()

    def _flatten(self) -> None:
        if (section := self._dock.section) is None or not self.plotted.count() or not self.isVisible():
            return
        data, key = section.catalogue.section, self._keys[self.plotted.currentIndex()]
        if (stored := data.obsm.get(key)) is None or stored is self._flattened:
            return

        def work() -> np.ndarray | None:
            values = slots.embedding(data, key)
            known, flat = slots.complete(values), np.full((len(values), 2), np.nan)
            if not known.any() or not values.shape[1]:
                return None
            flat[known] = values[known] if values.shape[1] <= 2 else principal_components(values[known], 2)
            return flat

        def done(flat: np.ndarray | None) -> None:
            self._flat, self._flattened = flat, stored
            self.plot.clear()
            self._draw()

        self._dock.launch(work, done, name="plot")

    def _draw(self) -> None:
        if self._flat is None or (section := self._dock.section) is None or not self.isVisible():
            return
        flat, panels = self._flat[section.glimpse], section.display.panels
        colours = np.tile(MISSING, (len(flat), 1))
        if panels and panels[0].xy is None:
            colours[:] = panels[0].colours[section.glimpse]
        shown = np.flatnonzero(slots.complete(flat))
        if section.selection is not None:
            selection = section.selection[section.glimpse]
            colours[~selection] = (*MISSING[:3], 0.2)
            shown = shown[np.argsort(selection[shown], kind="stable")]
        self.plot.clear()
        self.plot.scatter(flat[shown], colours[shown])

    def _on_lasso(self, path: np.ndarray) -> None:
        if (flat := self._flat) is not None:
            self._dock.launch(lambda: inside_lasso(path, flat), self._dock.select, name="plot lasso")
