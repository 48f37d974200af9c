"""The View dock: colour the section by anything, and follow a selection between tissue and embedding."""

from __future__ import annotations

from typing import TYPE_CHECKING

from napari_strata.gui.steps.parts.appearance import Appearance
from napari_strata.gui.steps.parts.colour_by import ColourBy
from napari_strata.gui.steps.parts.domain_list import DomainList
from napari_strata.gui.steps.parts.embedding_plot import EmbeddingPlot
from napari_strata.gui.steps.step import NO_SECTION, Step

if TYPE_CHECKING:
    from napari.viewer import ViewerModel


class ViewDock(Step):
    def __init__(self, napari_viewer: ViewerModel) -> None:
        super().__init__(napari_viewer, "Show", "Colour the section by what is typed above.", is_alone=True)
        self.colours, self.appearance = ColourBy(self), Appearance(self)
        self.list, self.embedding = DomainList(self), EmbeddingPlot(self)
        self.add_to_header(self.colours, self.appearance)
        self.finish_building(*self.selection_controls(), self.list, self.embedding, stretching=self.list)

    def run(self) -> None:
        if self.section is None:
            self.say(NO_SECTION, error=True)
        elif text := self.colours.box.text().strip():
            self.colours.choose(text)
            self.colours.box.clear()
        else:
            self.colour_by(*self.section.view.items)
            self.colours.box.suggest()
