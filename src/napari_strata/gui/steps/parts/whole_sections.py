"""Leads from markers between whole sections to the comparison that has real replicates."""

from __future__ import annotations

from napari_strata.gui.controls.basic import button, label
from napari_strata.gui.controls.layout import Column, row
from napari_strata.gui.steps.dock import Dock
from napari_strata.study.compare import WHOLE_SECTIONS


class WholeSections(Column):
    """Hidden until it applies."""

    def __init__(self, dock: Dock) -> None:
        going = button(
            "Compare conditions", "to_compare", "Test between sections or donors.", lambda: dock.lead_to("Compare")
        )
        super().__init__(row(label("whole_sections", WHOLE_SECTIONS), going, stretching=0), top_aligned=False)
        self.hide()
