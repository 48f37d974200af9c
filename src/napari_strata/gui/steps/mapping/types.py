"""A mapping's cell types: their verdicts, their shares on the tissue, and each domain's."""

from __future__ import annotations

from typing import TYPE_CHECKING

import pandas as pd

from napari_strata.core import slots
from napari_strata.core.labelling import colours_of, labelling_of, labellings
from napari_strata.gui.controls.basic import Choice, button
from napari_strata.gui.controls.layout import Column, Fold, row
from napari_strata.gui.controls.table import Table, swatch
from napari_strata.gui.steps.dock import Dock
from napari_strata.gui.steps.parts.chart import Chart
from napari_strata.report.captions import caption_of
from napari_strata.report.catalogue import PIE_SUBJECT
from napari_strata.report.cell_types import heat_map, stored_table, types_by_domain
from napari_strata.report.colouring import Subject
from napari_strata.report.look import TINTS

if TYPE_CHECKING:
    from anndata import AnnData

BLEND = "blend"
COLUMNS = {
    "type": ("Type", "Select it to see its share of each spot."),
    "share": ("Share", "Its mean share of a spot's cells."),
    "verdict": ("Verdict", "Whether its markers occur together in the section."),
    BLEND: ("", "Blend it with the types on show, up to three."),
}


class TypeViews(Column):
    def __init__(self, dock: Dock) -> None:
        self._dock = dock
        self._keys: list[str] = []
        self.table = Table("types", "The reference's types. Select one to see its share.", COLUMNS, actions=[BLEND])
        self.table.picked.connect(self._show_share)
        self.table.acted.connect(lambda name, _: self._blend(name))
        self.domains = Choice("types_by", "The labelling whose cells are described.")
        self.domains.activated.connect(lambda _: self._draw_heat_map())
        self.chart = Chart(dock, "types_by_domain", "Each type's mean share in each domain.")
        self._fold = Fold(
            "Types by domain", Column(row(self.domains, self.chart.save_button, stretching=0), self.chart)
        )
        self._fold.toggle.toggled.connect(lambda _: self._draw_heat_map())
        ways = row(
            button(
                "Main type", "show_labels", "Show each spot's likeliest type.", lambda: dock.show_labelling(slots.LABEL)
            ),
            button("Pies", "show_pies", "Show each spot's types as a pie.", lambda: dock.colour_by(PIE_SUBJECT)),
            button("Unexplained", "show_unexplained", "Show where the reference does not fit.", self._show_unexplained),
        )
        super().__init__(ways, self.table, self._fold, top_aligned=False)

    def refresh(self, data: AnnData) -> None:
        shares = stored_table(data, slots.PROPORTIONS)
        self.setVisible(bool(len(shares.columns)))
        table = slots.recorded(data, "mapping").get("types")  # earlier releases gave no verdicts
        table = shares.mean().to_frame("share").rename_axis("type") if table is None else table
        self.table.icons = {name: swatch(colour) for name, colour in colours_of(data, slots.LABEL).items()}
        self.table.show_frame(table.assign(**{BLEND: "Blend"}).sort_values("share", ascending=False))
        self._keys = [each.key for each in labellings(data) if each.key != slots.LABEL]
        self.domains.offer(list(map(caption_of, self._keys)))
        self._fold.setVisible(bool(self._keys))
        self._draw_heat_map()

    def _show_share(self, name: str) -> None:
        """A click on Blend selects the row too."""
        if not self.table.is_acting:
            self._dock.colour_by(_share_of(name))

    def _blend(self, name: str) -> None:
        assert self._dock.section is not None
        shown = [each for each in self._dock.section.view.items if isinstance(each, Subject) and each.kind == "share"]
        self._dock.restyle(genes_as="blend")
        self._dock.colour_by(*[*shown, _share_of(name)][-max(TINTS) :])

    def _show_unexplained(self) -> None:
        assert self._dock.section is not None
        record = slots.recorded(self._dock.section.data, "mapping")
        self._dock.colour_by(Subject("measure", slots.UNEXPLAINED))
        genes = record.get("unexplained_genes", pd.DataFrame()).index[:8]
        self._dock.say(f"The genes behind it: {', '.join(genes)}." if len(genes) else "No gene is left unexplained.")

    def _draw_heat_map(self) -> None:
        section = self._dock.section
        if section is not None and self._keys and self._fold.toggle.isChecked() and not self.isHidden():
            key = labelling_of(section.data, self._keys[self.domains.currentIndex()]).shown_key(section.data)
            self.chart.draw(lambda: heat_map(types_by_domain(section.draft().data, key)))


def _share_of(name: str) -> Subject:
    return Subject("share", name.replace("/", "_"))
