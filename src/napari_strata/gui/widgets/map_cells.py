"""The Map cells dock: choosing a reference and training. `MappingViews` shows the result."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import pandas as pd
from qtpy.QtWidgets import QFileDialog

import napari_strata as strata
from napari_strata import slots
from napari_strata.gui.jobs import Job
from napari_strata.gui.layers import CELLS
from napari_strata.gui.preload import preload_torch
from napari_strata.gui.widgets.backbones import BackbonesTab
from napari_strata.gui.widgets.controls import DEVICE, TABLES, Choice, Column, Settings, button, label, row, tabs
from napari_strata.gui.widgets.dock import NO_SECTION, Dock
from napari_strata.gui.widgets.mapping_views import MappingViews
from napari_strata.gui.widgets.plot import Plot
from napari_strata.progress import Loss
from napari_strata.render.colours import palette

if TYPE_CHECKING:
    from anndata import AnnData
    from napari.viewer import ViewerModel

    from napari_strata.mapping.result import Mapping

NONE = "(none)"
BACKBONES = ("scvi", "scphere", "vasc", "dra", "scdha")  # named here, since their package imports torch
NO_REFERENCE = "Choose a scRNA-seq reference of the same tissue."
REFERENCES = "References (*.h5ad *.h5 *.mtx *.csv *.tsv *.txt *.xlsx *.parquet *.gz *.zip);;All files (*)"
SETTINGS: dict[str, Any] = {
    "n_variable_genes": (2000, "Variable genes", "How many shape the latent space.", {"min": 1, "max": 20_000}),
    "n_shared_genes": (500, "Shared genes", "At most this many link cells and section.", {"min": 10, "max": 5000}),
    "housekeeping": ("", "Housekeeping", "Genes to leave out, with commas between; empty uses the built-in rule.", {}),
    "batch_key": ("", "Batch column", "A column of the reference whose differences are technical.", {}),
    "device": DEVICE,
    "seed": (0, "Seed", "The same seed gives the same mapping.", {}),
}  # fmt: skip


class MapCellsDock(Dock):
    def __init__(self, napari_viewer: ViewerModel) -> None:
        super().__init__(napari_viewer, "Map cells", "Train the latent chain, check it, and show the placed cells.")
        self.cells: AnnData | None = None
        self._files: dict[str, str] = {}  # where the cells and their labels came from, for the script
        self.overlap = label("overlap")
        self.labels = Choice("labels", "The reference's column of cell types.")
        choose = button(
            "Reference…", "reference", "An .h5ad, a 10x .h5, a matrix.mtx or a table.", self._choose_reference
        )
        add_labels = button(
            "From a table…", "add_labels", "Add cell types from a table, by barcode.", self._choose_labels
        )
        self.starters += [choose, add_labels, self.labels]
        self.losses = Plot(
            "losses", "Each stage's loss, scaled from its highest to its lowest.", "Training step", "Loss"
        )
        self.losses.setMaximumHeight(170)
        self._curves: dict[str, tuple[Any, list[int], list[float]]] = {}
        self._steps = 0
        self.views = MappingViews(self)
        self.settings = Settings(**SETTINGS)
        self.backbone = Choice("backbone", "The autoencoder that the chain is built from.", BACKBONES)
        self.hint = label(
            "hint", "Training and its self-check will show here. The default backbone suits most references."
        )
        self.backbones = BackbonesTab(self)
        self.tabs = tabs(
            Mapping=Column(row("Backbone", self.backbone), self.hint, self.losses, self.views), Backbones=self.backbones
        )
        self.finish_building(
            choose,
            self.overlap,
            row("Cell types", self.labels, add_labels),
            self.tabs,
            self.settings,
            stretching=self.tabs,
        )

    @property
    def chosen_labels(self) -> str | None:
        return None if self.labels.currentText() == NONE else self.labels.currentText()

    def options(self) -> dict[str, Any]:
        options = self.settings.values()
        options["housekeeping"] = options["housekeeping"].replace(",", " ").split()
        return {name: value for name, value in options.items() if value not in ("", [])}

    def reference(self, then: Callable[[], object]) -> AnnData | None:
        """The chosen cells. A sample's own are not there yet: they are made, and ``then`` tries again."""
        if self.cells is None:
            if self.section is None or self.section.reference is None:
                self.say(NO_SECTION if self.section is None else NO_REFERENCE, error=True)
            else:
                self._take_reference(self.section.reference, then)
        return self.cells

    def run(self) -> None:
        if (cells := self.reference(then=self.run)) is None:
            return
        options, labels = self.options() | {"backbone": self.backbone.currentText()}, self.chosen_labels

        def work(data: AnnData) -> Mapping:
            preload_torch()
            mapping = strata.map_cells(cells, data, **options)
            mapping.write_into(section=data, labels=labels)
            slots.record(data, "reference", **self._files)
            return mapping

        def done(mapping: Mapping) -> None:
            self.losses.hide()
            self.views.show_mapping(mapping, cells, labels)

        if job := self.edit(work, done, lambda loss: loss, shows=CELLS):
            self.tabs.setCurrentIndex(0)
            self._curves, self._steps = {}, 0
            self.hint.hide()
            self.losses.clear()
            self.losses.show()
            job.partial.connect(self._add_loss)

    def refresh(self, data: AnnData) -> None:
        self.views.refresh(data)
        self.hint.setVisible(self.views.isHidden() and self.losses.isHidden())

    def forget(self) -> None:
        self.cells = None
        self.labels.offer([NONE])
        has_own = self.section is not None and self.section.reference is not None
        own = "This sample comes with a simulated reference: press Map cells."
        self.overlap.setText(NO_SECTION if self.section is None else own if has_own else NO_REFERENCE)
        self.losses.hide()
        self.views.forget()
        self.hint.show()
        self.backbones.show_scores(pd.DataFrame())

    def _choose_reference(self) -> None:
        if path := QFileDialog.getOpenFileName(self, "scRNA-seq reference", "", REFERENCES)[0]:
            self._read_reference(path)

    def _read_reference(self, path: str, **answers: Any) -> None:
        job = self._take_reference(
            lambda: strata.read_reference(path, **answers), lambda: self._files.update(path=path, **answers)
        )
        self.asking(job, lambda given: self._read_reference(path, **answers | given))

    def _take_reference(self, load: Callable[[], AnnData], then: Callable[[], object]) -> Job | None:
        def work(data: AnnData) -> tuple[AnnData, int]:
            from napari_strata.mapping.genes import overlap
            from napari_strata.preprocess.counts import expression_of

            cells = load()
            return cells, len(overlap(expression_of(cells, "The reference").var, expression_of(data).var)[0])

        def done(found: tuple[AnnData, int]) -> None:
            (self.cells, shared), self._files = found, {}
            self.backbones.show_scores(pd.DataFrame())
            self.overlap.setText(
                f"{self.cells.n_obs:,} cells and {self.cells.n_vars:,} genes; {shared:,} are in the section too."
            )
            self._offer_labels(slots.label_columns(self.cells))
            then()

        return self.edit(work, done)

    def _choose_labels(self) -> None:
        if (cells := self.cells) is None:
            self.say(NO_REFERENCE, error=True)
        elif path := QFileDialog.getOpenFileName(self, "Cell types", "", TABLES)[0]:

            def done(columns: list[str]) -> None:
                self._files["annotations"] = path
                self._offer_labels(columns)

            self.edit(lambda _: strata.add_annotations(cells, path), done)

    def _offer_labels(self, preferred: list[str]) -> None:
        assert self.cells is not None
        obs = self.cells.obs
        names = [name for name in obs if slots.is_labelling(obs[name], most=slots.MOST_TYPES)]
        likeliest = max(
            preferred or names, key=lambda name: ("type" in name.lower(), "label" in name.lower()), default=None
        )
        self.labels.offer([NONE, *names], likeliest)

    def _add_loss(self, loss: Loss) -> None:
        if loss.stage not in self._curves:
            colour = palette(len(self._curves) % 6 + 1)[-1]
            self._curves[loss.stage] = self.losses.plot(pen={"color": colour, "width": 2}), [], []
        curve, steps, values = self._curves[loss.stage]
        self._steps += loss.step // (len(steps) + 1)  # a stage reports at even intervals
        steps.append(self._steps)
        values.append(loss.value)
        low, high = min(values), max(values)
        curve.setData(steps, [(value - low) / (high - low or 1) for value in values])
