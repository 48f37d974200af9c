"""A step is a page of the Strata dock, or a dock by itself, which then brings the controls that Strata would share."""

from __future__ import annotations

from typing import TYPE_CHECKING

from qtpy.QtWidgets import QWidget

from napari_strata.gui.steps.dock import NO_SECTION, Dock
from napari_strata.gui.steps.parts.bar import SectionBar
from napari_strata.gui.steps.parts.selection import SelectionCard
from napari_strata.gui.steps.parts.tools import Tools

if TYPE_CHECKING:
    from napari.viewer import ViewerModel

__all__ = ["NO_SECTION", "Step"]


class Step(Dock):
    def __init__(self, viewer: ViewerModel, run_text: str, run_tooltip: str, *, is_alone: bool) -> None:
        super().__init__(viewer, run_text, run_tooltip)
        self.is_alone = is_alone
        self.card: SelectionCard | None = None
        if is_alone:
            self.bar = SectionBar(self)
            self.add_to_header(self.bar)
        else:
            self.layout().setContentsMargins(0, 0, 0, 0)

    def selection_controls(self) -> list[QWidget]:
        """For the top of the page of a step that corrects labels. The card shows while something is selected."""
        if not self.is_alone:
            return []
        self.card = SelectionCard(self)
        self.add_to_header(Tools(self, self.card))
        return [self.card]

    def on_selected(self) -> None:
        super().on_selected()
        if self.card is not None:
            self.card.setVisible(self.section is not None and self.section.selection is not None)
