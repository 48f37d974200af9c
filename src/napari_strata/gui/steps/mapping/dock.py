"""The Cells step: choosing a reference and training. `MappingViews` shows the result."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import pandas as pd
from qtpy.QtWidgets import QFileDialog

import napari_strata as strata
from napari_strata.core import slots
from napari_strata.core.palette import palette
from napari_strata.core.progress import Loss
from napari_strata.gui.controls.basic import DEVICE, TABLES, Choice, button, label
from napari_strata.gui.controls.jobs import Job
from napari_strata.gui.controls.layout import Column, Fold, Settings, row
from napari_strata.gui.controls.plot import Plot
from napari_strata.gui.steps.mapping.backbones import Backbones
from napari_strata.gui.steps.mapping.views import MappingViews
from napari_strata.gui.steps.preload import preload_torch
from napari_strata.gui.steps.step import NO_SECTION, Step
from napari_strata.gui.workspace.open_section import LiveMapping, Reference
from napari_strata.mapping import BACKBONE_NAMES

if TYPE_CHECKING:
    from anndata import AnnData
    from napari.viewer import ViewerModel


NONE = "(none)"
NO_REFERENCE = "Choose a scRNA-seq reference of the same tissue."
HINT = "This finds a scRNA-seq reference's cell types in the tissue, places its cells, and brings their genes too."
REFERENCES = (
    "References (*.h5ad *.rds *.rda *.RData *.h5 *.mtx *.csv *.tsv *.txt *.xlsx *.parquet *.gz *.zip);;All files (*)"
)
SETTINGS: dict[str, Any] = {
    "n_variable_genes": (2000, "Variable genes", "How many shape the latent space.", {"min": 1, "max": 20_000}),
    "n_shared_genes": (500, "Shared genes", "At most this many link cells and section.", {"min": 10, "max": 5000}),
    "housekeeping": ("", "Housekeeping", "Genes to leave out, with commas between; empty uses the built-in rule.", {}),
    "batch_key": ("", "Batch column", "A column of the reference whose differences are technical.", {}),
    "device": DEVICE,
    "seed": (0, "Seed", "The same seed gives the same mapping.", {}),
}  # fmt: skip


class MapCellsDock(Step):
    def __init__(self, napari_viewer: ViewerModel, is_alone: bool = True) -> None:
        super().__init__(
            napari_viewer,
            "Map cells",
            "Map the reference onto the section, check the result, and show it.",
            is_alone=is_alone,
        )
        self.overlap = label("overlap")
        self.labels = Choice("labels", "The reference's column of cell types.")
        self.labels.currentTextChanged.connect(self._choose_column)
        choose = button(
            "Choose a reference…", "reference", "An .h5ad, an .rds, a 10x matrix or a table.", self._choose_reference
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
        self.backbone = Choice("backbone", "The autoencoder that the chain is built from.", BACKBONE_NAMES)
        self.hint = label("hint", HINT)
        self.backbones = Backbones(self, self.reference, self.options, self._map_with)
        self._types = row("Cell types", self.labels, add_labels)
        models = Fold("Choose the model", Column(row("Model", self.backbone), self.backbones, top_aligned=False))
        self.finish_building(
            self.hint, choose, self.overlap, self._types, self.losses, self.views, models, self.settings
        )

    def options(self) -> dict[str, Any]:
        options = self.settings.values()
        options["housekeeping"] = options["housekeeping"].replace(",", " ").split()
        return {name: value for name, value in options.items() if value not in ("", [])}

    def reference(self, then: Callable[[], object]) -> Reference | None:
        """The section's. A sample's own cells are not there yet: they are made, and ``then`` tries again."""
        if (section := self.section) is None:
            self.say(NO_SECTION, error=True)
            return None
        if section.reference is None and section.make_reference is not None:
            self._take_reference(section.make_reference, then)
        elif section.reference is None:
            self.say(NO_REFERENCE, error=True)
        return section.reference

    def run(self) -> None:
        if (reference := self.reference(then=self.run)) is None:
            return
        options = self.options() | {"backbone": self.backbone.currentText()}
        cells, labels = reference.cells, reference.labels

        def work(data: AnnData) -> LiveMapping:
            preload_torch()
            mapping = strata.map_cells(cells, data, **options)
            mapping.write_into(section=data, labels=labels)
            return LiveMapping(mapping, cells, labels, data.uns[slots.UNS]["mapping"])

        def done(live: LiveMapping) -> None:
            assert self.section is not None
            self.section.mapping = live
            self.losses.hide()
            self.refresh(self.section.data)
            self.views.show_cells()

        if job := self.edit(work, done, lambda loss: loss):
            self._curves, self._steps = {}, 0
            self.hint.hide()
            self.losses.clear()
            self.losses.show()
            self.follow(job, self._add_loss)

    def refresh(self, data: AnnData) -> None:
        assert self.section is not None
        super().refresh(data)
        self.hint.setVisible(self.views.isHidden() and self.losses.isHidden())
        if (reference := self.section.reference) is not None:
            cells, shared = reference.cells, reference.n_shared_genes
            self.overlap.setText(
                f"{cells.n_obs:,} cells and {cells.n_vars:,} genes; {shared:,} are in the section too."
            )
            self._types.show()
            self.labels.offer([NONE, *_label_columns(cells)], reference.labels or NONE)
            self.backbones.show_scores(reference.backbone_scores)

    def forget(self) -> None:
        self.labels.offer([NONE])
        self._types.hide()
        has_own = self.section is not None and self.section.make_reference is not None
        own = "This sample comes with a simulated reference: press Map cells."
        self.overlap.setText(own if has_own else "It should be of the same tissue and species, as counts.")
        self.losses.hide()
        super().forget()
        self.hint.show()
        self.backbones.show_scores(pd.DataFrame())

    def _map_with(self, backbone: str) -> None:
        self.backbone.setCurrentText(backbone)
        self.run()

    def _choose_reference(self) -> None:
        if path := QFileDialog.getOpenFileName(self, "scRNA-seq reference", "", REFERENCES)[0]:
            self._read_reference(path)

    def _read_reference(self, path: str, **answers: Any) -> None:
        job = self._take_reference(lambda: strata.read_reference(path, **answers))
        self.asking(job, lambda given: self._read_reference(path, **answers | given))

    def _take_reference(self, load: Callable[[], AnnData], then: Callable[[], object] = lambda: None) -> Job | None:
        def work(data: AnnData) -> Reference:
            from napari_strata.mapping.genes import overlap
            from napari_strata.preprocess.counts import expression_of

            cells = load()
            shared, _ = overlap(expression_of(cells, "The reference").var, expression_of(data).var)
            return Reference(cells, len(shared), _likeliest_types(slots.label_columns(cells) or _label_columns(cells)))

        def done(reference: Reference) -> None:
            assert self.section is not None
            self.section.reference = reference
            self.refresh(self.section.data)
            then()

        return self.read(work, done)

    def _choose_column(self, name: str) -> None:
        if self.section is not None and self.section.reference is not None:
            self.section.reference.labels = None if name == NONE else name

    def _choose_labels(self) -> None:
        def done(columns: list[str]) -> None:
            assert self.section is not None
            assert reference is not None
            reference.labels = _likeliest_types(columns or _label_columns(reference.cells))
            self.refresh(self.section.data)

        if (reference := self.section.reference if self.section else None) is None:
            self.say(NO_REFERENCE, error=True)
        elif path := QFileDialog.getOpenFileName(self, "Cell types", "", TABLES)[0]:
            self.read(lambda _: strata.add_annotations(reference.cells, path), done)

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


def _label_columns(cells: AnnData) -> list[str]:
    return [name for name in cells.obs if slots.is_labelling(cells.obs[name], most=slots.MOST_TYPES)]


def _likeliest_types(names: list[str]) -> str | None:
    return max(names, key=lambda name: ("type" in name.lower(), "label" in name.lower()), default=None)
