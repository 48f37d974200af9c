"""What is selected: its size, its composition and its markers, and what can be done with it."""

from __future__ import annotations

from collections.abc import Callable
from html import escape
from itertools import count
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from qtpy.QtCore import Qt, Signal

import napari_strata as strata
from napari_strata.core import slots
from napari_strata.core.labelling import REGIONS, Labelling, colours_of, column_or_empty
from napari_strata.gui.controls.basic import Number, button, caption, label, line_edit
from napari_strata.gui.controls.layout import Column, row
from napari_strata.gui.controls.table import Table, swatch
from napari_strata.gui.steps.dock import Dock
from napari_strata.gui.steps.parts.whole_sections import WholeSections
from napari_strata.report.colouring import Colouring
from napari_strata.report.look import adjustable
from napari_strata.report.numbers import as_text
from napari_strata.study.compare import sets_sections_apart

if TYPE_CHECKING:
    from anndata import AnnData

MARKERS = 10  # two lines of them
MOVE = "move"
COLUMNS = {
    "domain": ("Domain", "A label of the active labelling."),
    "spots": ("Selected", "How many of the selected spots have it."),
    "share": ("Share", "Of the selection."),
    MOVE: ("", "Give every selected spot this label."),
}


class SelectionCard(Column):
    wanted = Signal()  # the user has just made a selection, or asks to see it

    def __init__(self, dock: Dock) -> None:
        self._dock = dock
        self._measure: Colouring | None = None
        self._thresholded: np.ndarray | None = None
        self.genes: list[str] = []
        self.summary = label("selection_summary")
        self.summary.setStyleSheet("font-weight: bold")
        self.cut = Number("cut", "Spots with a higher value are selected.", self._apply_threshold)
        self._measured, self._unit = caption(""), caption("")
        self._threshold = row(self._measured, self.cut, self._unit, stretching=2)
        self.composition = Table("composition", "Which domains the selection lies in.", COLUMNS, actions=[MOVE])
        self.composition.acted.connect(lambda name, _: self._assign(name))
        self.markers = label("selection_markers")
        self.markers.setTextFormat(Qt.TextFormat.RichText)
        self.markers.setTextInteractionFlags(Qt.TextInteractionFlag.LinksAccessibleByMouse)
        self.markers.linkActivated.connect(lambda at: dock.show_gene(self.genes[int(at)]))
        self.whole_sections = WholeSections(dock)
        self.name = line_edit("selection_name", "The name of the new domain or region.", placeholder="Name")
        naming = row(
            self.name,
            button("New domain", "assign", "Make the selected spots a domain of this name.", self._new_domain),
            button(
                "Keep as region",
                "keep_region",
                "Keep the selection under Regions; the domains stay as they are.",
                self._keep,
            ),
            stretching=0,
        )
        leaving = row(
            button(
                "Exclude",
                "exclude",
                "Leave the selected spots out of every later step.",
                lambda: self._exclude(excluded=True),
            ),
            button("Include", "include", "Take excluded spots back.", lambda: self._exclude(excluded=False)),
            button("Deselect", "clear", "Select nothing.", lambda: dock.select(None)),
        )
        super().__init__(
            self.summary,
            self._threshold,
            self.markers,
            self.whole_sections,
            self.composition,
            naming,
            leaving,
            stretching=self.composition,
            top_aligned=False,
        )

    def start_threshold(self) -> None:
        scale = adjustable(self._dock.section.display.panels) if self._dock.section else None
        if scale is None or scale.limits is None or scale.xy is not None:
            self._dock.say("Colour by a gene or a measure first, to select where it is high.", error=True)
            return
        self._measure, (low, high) = scale, scale.limits
        self._measured.setText(f"{self.fontMetrics().elidedText(scale.title, Qt.TextElideMode.ElideMiddle, 180)} above")
        self._unit.setText(scale.unit)
        self.cut.show_value((low + high) / 2, span=high - low)
        self._apply_threshold()
        self.wanted.emit()

    def refresh(self, _data: AnnData) -> None:
        self.on_selected()

    def on_selected(self) -> None:
        dock, section = self._dock, self._dock.section
        selection = section.selection if section else None
        self._threshold.setVisible(selection is not None and selection is self._thresholded)
        self.markers.setText("")
        self.whole_sections.hide()
        if section is None or selection is None:
            dock.drop("selection")
            self.summary.setText("Nothing is selected.")
            self.composition.show_frame(pd.DataFrame())
            return
        size, key = f"{selection.sum():,} {section.scene.noun} selected", dock.active_key()
        self.summary.setText(size)
        self._show_composition(section.data, key, selection)

        def work() -> tuple[str, list[str], bool]:
            from napari_strata.domains.markers import markers_of

            data, areas = section.draft().data, section.areas
            codes = np.where(slots.left_out(data), -1, selection)
            has_markers = section.measured.has_genes and min((codes == 0).sum(), (codes == 1).sum()) > 1
            area = "" if areas is None else f", {as_text(areas[selection].sum(), 'area')}"
            genes = markers_of(data, codes).names(MARKERS)[1] if has_markers else []
            return area, genes, sets_sections_apart(data, selection, ~selection)

        def done(found: tuple[str, list[str], bool]) -> None:
            area, self.genes, are_sections = found
            self.whole_sections.setVisible(are_sections)
            links = (f'<a href="{at}" style="color: #56b4e9">{escape(gene)}</a>' for at, gene in enumerate(self.genes))
            self.summary.setText(size + area)
            self.markers.setText("Markers: " + ", ".join(links) if self.genes else "")

        dock.launch(work, done, name="selection")

    def _show_composition(self, data: AnnData, key: str | None, selection: np.ndarray) -> None:
        labels = column_or_empty(data, key or "")
        sizes = np.bincount(labels.codes[selection] + 1, minlength=len(labels.categories) + 1)[1:]
        table = pd.DataFrame(
            {"spots": sizes, "share": sizes / selection.sum(), MOVE: "Move here"}, labels.categories.rename("domain")
        )
        self.composition.icons = {name: swatch(colour) for name, colour in colours_of(data, key or "").items()}
        self.composition.show_frame(table.sort_values("spots", ascending=False, kind="stable"))
        self.composition.placeholder = "There are no domains yet."

    def _apply_threshold(self) -> None:
        if self._measure is not None and self._measure.values is not None:
            if (above := self._measure.values.to_numpy() > self.cut.value()).any():
                self._thresholded = above
                self._dock.forgive()
                self._dock.select(above)
            else:
                self._dock.say(f"{self._measure.title} is nowhere above {self.cut.text()}.", error=True)

    def _change(self, change: Callable[[AnnData, np.ndarray, str], object], said: str, key: str | None = None) -> bool:
        """``said`` tells what was done, with {} for the spots."""
        dock = self._dock
        if dock.section is None or (spots := dock.section.selection) is None:
            dock.say("Select something first.", error=True)
            return False
        if not dock.correct(lambda data, labelling: change(data, spots, labelling), key):
            return False
        dock.select(None)
        self.name.clear()
        dock.say(said.replace("{}", f"{spots.sum():,} {dock.section.scene.noun}", 1))
        return True

    def _assign(self, name: str) -> None:
        if self._change(lambda data, spots, key: strata.assign(data, spots, name, key=key), f"Moved {{}} to {name}."):
            self._dock.reveal_labelling()

    def _new_domain(self) -> None:
        self._assign(self._name_or_next("New domain", self._dock.label_names()))

    def _keep(self) -> None:
        section = self._dock.section
        kept = (
            column_or_empty(section.data, Labelling(REGIONS).edit_key).categories
            if section and section.is_loaded
            else []
        )
        name = self._name_or_next("Region", list(kept))
        said = f"Kept {{}} as {name}. Colour by Regions to see it."
        self._change(lambda data, spots, key: strata.assign(data, spots, name, key=key), said, REGIONS)

    def _exclude(self, *, excluded: bool) -> None:
        self._change(
            lambda data, spots, _: strata.exclude(data, spots, excluded=excluded),
            "Excluded {}." if excluded else "Took {} back.",
        )

    def _name_or_next(self, stem: str, taken: list[str]) -> str:
        return self.name.text().strip() or next(name for n in count(1) if (name := f"{stem} {n}") not in taken)
