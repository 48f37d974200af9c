"""The ways to look at a finished mapping."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from qtpy.QtWidgets import QFileDialog

from napari_strata.core import slots
from napari_strata.core.labelling import colours_of
from napari_strata.core.palette import palette_keeping
from napari_strata.gui.controls.basic import Choice, Search, button, label, warn_in
from napari_strata.gui.controls.layout import Column, row
from napari_strata.gui.controls.plot import Plot
from napari_strata.gui.steps.dock import Dock
from napari_strata.gui.steps.mapping.types import TypeViews
from napari_strata.gui.workspace.open_section import LiveMapping
from napari_strata.numerics.pca import principal_components
from napari_strata.report.cell_types import imputed_colouring
from napari_strata.report.colouring import Colouring, label_colouring, number_colouring

if TYPE_CHECKING:
    from anndata import AnnData

    from napari_strata.mapping.result import Mapping

PLACED, EVERY_TYPE = "Placed cells", "Every type"
PLOTTED = 1500  # cells, and as many spots; more would hide each other


class MappingViews(Column):
    def __init__(self, dock: Dock) -> None:
        self._dock = dock
        self.verdict = label("verdict")
        self.type = Choice("type", "Show where cells of this type are likely to come from.")
        self.type.textActivated.connect(self._show_density)
        self.gene = Search(
            "gene", "Any gene of the reference. If it was measured too, both are shown.", self._show_gene
        )
        self.latent = Plot("latent", "The joint latent space: cells in their types' colours, spots in grey.")
        self.only = Choice("only", "Show the placed cells of one type.")
        self.only.textActivated.connect(self._isolate)
        self.types = TypeViews(dock)
        self._labelled = [self.only, row("Density of", self.type)]
        cells = button("Placed cells", "show_cells", "Show the cells where they were placed.", self.show_cells)
        self._export_button = button("Export…", "export", "Save the tables and the mapping in a folder.", self._export)
        dock.starters.append(self._export_button)
        self._live = Column(row("Impute", self.gene), self._labelled[1], self.latent, top_aligned=False)
        self._record: dict[str, Any] | None = None
        self._live_mapping: LiveMapping | None = None
        super().__init__(
            self.verdict,
            self.types,
            row(cells, self.only, self._export_button, stretching=1),
            self._live,
            top_aligned=False,
        )

    def refresh(self, data: AnnData) -> None:
        """A saved section brings its placed cells and spot types, but not the networks that the rest needs."""
        record = data.uns.get(slots.UNS, {}).get("mapping", {})
        live = self._dock.section.mapping if self._dock.section else None
        live = live if live is not None and live.record is record else None
        if "cells" not in record:
            self.forget()
            return
        if record is self._record and live is self._live_mapping:
            return
        self._live_mapping = live
        self._record, cells = record, record["cells"]
        if "label" in cells:
            colours = palette_keeping(list(cells["label"].cat.categories), colours_of(data, slots.LABEL))
            self._colouring = label_colouring(PLACED, cells["label"], colours)
        else:
            self._colouring = number_colouring(f"{PLACED}: confidence", cells["confidence"].to_numpy(), (0, 1))
        warn_in(self.verdict, record["summary"], is_error=not record["reliable"])
        self.only.offer([EVERY_TYPE, *(self._colouring.key or ())])
        for control in self._labelled:
            control.setEnabled("label" in cells)
        for control in (self._live, self._export_button):
            control.setVisible(live is not None)
        if live is not None:
            self.type.offer(list(self._colouring.key or ()))
            self.gene.offer(sorted(map(str, live.mapping.genes), key=len))
            self._dock.launch(partial(self._latent_map, live.mapping), self._plot_latent)
        self.show()

    def forget(self) -> None:
        self._record = None
        self.hide()

    @property
    def live(self) -> LiveMapping:
        """For the controls that show only while there is one."""
        assert self._live_mapping is not None
        return self._live_mapping

    def show_cells(self) -> None:
        assert self._dock.section is not None
        assert self._record is not None
        positions = self._record["cells"]
        xy = positions[["x", "y"]].to_numpy(copy=True)
        for name, frame in self._dock.section.scene.frames.items():
            is_there = positions["section"] == name
            xy[is_there] = frame.place(xy[is_there])
        self._dock.colour_by(replace(self._colouring, xy=xy))

    def _isolate(self, cell_type: str) -> None:
        assert self._dock.section is not None
        others = {each for each in self._dock.section.view.look.hidden if each[0] != PLACED}
        hidden = {(PLACED, name) for name in self._colouring.key or () if cell_type not in (name, EVERY_TYPE)}
        self._dock.restyle(hidden=frozenset(others | hidden))
        self.show_cells()

    def _show_density(self, cell_type: str) -> None:
        cells, mapping = self.live.cells, self.live.mapping
        names = cells.obs_names[cells.obs[self.live.labels].astype(str) == cell_type]
        self._dock.launch(
            lambda: number_colouring(
                f"{cell_type} density", mapping.probability_map(names).to_numpy(), unit="probability"
            ),
            self._dock.colour_by,
            name="view",
        )

    def _show_gene(self, gene: str) -> None:
        section, live = self._dock.section, self.live
        assert section is not None

        def work() -> list[Colouring]:
            imputed, genes = live.mapping.impute([gene]).iloc[:, 0].to_numpy(), section.measured.genes
            if gene not in genes:
                return [imputed_colouring(gene, imputed, None)]
            measured = number_colouring(f"{gene} (measured)", genes[gene], unit=genes.unit)
            return [imputed_colouring(gene, imputed, genes[gene]), measured]

        def done(colourings: list[Colouring]) -> None:
            live.imputed += [] if gene in live.imputed else [gene]
            self._dock.colour_by(*colourings)
            is_shared = gene.casefold() in live.mapping.shared_genes.str.casefold()
            caveat = f"The mapping was fitted on {gene}, so this r flatters it." * is_shared
            self._dock.say(f"{gene} is imputed; the section did not measure it." if len(colourings) == 1 else caveat)

        if gene:
            self._dock.launch(work, done, name="view")

    def _latent_map(self, mapping: Mapping) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        rng, spots = np.random.default_rng(0), mapping.spot_latent
        spots = spots[rng.permutation(np.flatnonzero(np.isfinite(spots[:, 0])))[:PLOTTED]]
        cells = rng.permutation(len(mapping.cell_latent))[:PLOTTED]
        flat = principal_components(np.vstack([spots, mapping.cell_latent[cells]]), 2)
        return flat[: len(spots)], flat[len(spots) :], self._colouring.colours[cells]

    def _plot_latent(self, found: tuple[np.ndarray, np.ndarray, np.ndarray]) -> None:
        spots, cells, colours = found
        self.latent.clear()
        self.latent.scatter(
            np.vstack([spots, cells]), np.vstack([np.tile([0.6, 0.6, 0.6, 0.5], (len(spots), 1)), colours])
        )

    def _export(self) -> None:
        def work(data: AnnData) -> None:
            from napari_strata.mapping.export import export_mapping

            export_mapping(live.mapping, data, folder, live.labels, live.imputed)

        if parent := QFileDialog.getExistingDirectory(self, "Where to make the folder of results"):
            live, folder, copy = self.live, Path(parent) / "mapping", 1
            while folder.exists():
                folder = Path(parent) / f"mapping_{(copy := copy + 1)}"
            self._dock.read(work, lambda _: self._dock.say(f"Saved the folder {folder.name}."))
