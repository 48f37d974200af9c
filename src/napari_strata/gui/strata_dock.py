"""The Strata dock: what is on show above, and below it the steps in order."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from qtpy.QtWidgets import QFrame, QStackedWidget, QTabBar

from napari_strata.gui.controls.layout import Column
from napari_strata.gui.steps.compare.dock import CompareDock
from napari_strata.gui.steps.dock import Dock
from napari_strata.gui.steps.domains.dock import DomainsDock
from napari_strata.gui.steps.genes.dock import GenesDock
from napari_strata.gui.steps.judge.dock import JudgeDock
from napari_strata.gui.steps.mapping.dock import MapCellsDock
from napari_strata.gui.steps.parts.appearance import Appearance
from napari_strata.gui.steps.parts.bar import SectionBar
from napari_strata.gui.steps.parts.colour_by import ColourBy
from napari_strata.gui.steps.parts.selection import SelectionCard
from napari_strata.gui.steps.parts.tools import Tools
from napari_strata.gui.steps.rank.dock import RankDock
from napari_strata.gui.steps.section.dock import SectionDock

if TYPE_CHECKING:
    from napari.viewer import ViewerModel

STEPS = {
    "Section": SectionDock, "Rank": RankDock, "Domains": DomainsDock, "Genes": GenesDock, "Judge": JudgeDock,
    "Cells": MapCellsDock, "Compare": CompareDock,
}  # fmt: skip
STEP_BAR = """
QTabBar { background: transparent; border: none }
QTabBar::tab { background: transparent; border: none; border-bottom: 2px solid transparent; padding: 6px 1px }
QTabBar::tab:selected { background: transparent; border-bottom: 2px solid %s }
"""
CURRENT = "#56b4e9"


class StrataDock(Dock):
    def __init__(self, napari_viewer: ViewerModel) -> None:
        super().__init__(napari_viewer)
        self._stack = QStackedWidget()
        self.pages: dict[str, Dock] = {name: step(napari_viewer, is_alone=False) for name, step in STEPS.items()}
        self._selection = _SelectionPage(napari_viewer, lambda: self.page)
        self.card = self._selection.card
        self.card.wanted.connect(self._show_selection)
        self.bar, self.colours, self.appearance = SectionBar(self), ColourBy(self), Appearance(self)
        self.tools = Tools(self, self.card)
        self._viewing = Column(self.colours, self.appearance, self.tools, top_aligned=False)

        self.steps, rule = QTabBar(), QFrame()
        self.steps.setObjectName("steps")
        self.steps.setDrawBase(False)
        self.steps.setUsesScrollButtons(False)
        for name, page in self.pages.items():
            self.steps.addTab(name)
            self._stack.addWidget(page)
            page.leads_to.connect(self.turn_to)
            page.needs_attention.connect(partial(self._point_to, name))
        self._stack.addWidget(self._selection)
        self._selection.leads_to.connect(self.turn_to)
        self.steps.currentChanged.connect(self._show_page)
        self.steps.tabBarClicked.connect(self._show_page)
        rule.setFixedHeight(1)
        rule.setStyleSheet("background: #808080")
        self.add_to_header(self.bar, self._viewing, rule, self.steps)
        self._show_page(0)
        self.finish_building(self._stack, scrolls=False)

    @property
    def page(self) -> Dock:
        """The one that shows."""
        page: Dock = self._stack.currentWidget()
        return page

    @property
    def said(self) -> str:
        return self.page.said

    def turn_to(self, step: str) -> Dock:
        self.steps.setCurrentIndex(index := list(self.pages).index(step))
        self._show_page(index)
        return self.page

    def say(self, text: str, *, error: bool = False) -> None:
        self.page.say(text, error=error)

    def forgive(self) -> None:
        self.page.forgive()

    def cancel(self) -> None:
        super().cancel()
        if self.parent() is None:  # the dock is being closed
            for page in self.pages.values():
                page.cancel()

    def forget(self) -> None:
        super().forget()
        self._viewing.setVisible(self.section is not None)
        if self.section is None:
            self.turn_to("Section")

    def on_selected(self) -> None:
        super().on_selected()
        if self.page is self._selection and (self.section is None or self.section.selection is None):
            self._show_page(self.steps.currentIndex())

    def _show_page(self, index: int) -> None:
        if index >= 0:
            self._stack.setCurrentIndex(index)
            self.steps.setStyleSheet(STEP_BAR % ("transparent" if self.page is self._selection else CURRENT))

    def _point_to(self, step: str) -> None:
        if self.page is not self.pages[step]:
            self.say(f"The picture seems to lie wrong; see the {step} step.", error=True)

    def _show_selection(self) -> None:
        if self.section is not None and self.section.selection is not None:
            self._show_page(len(self.pages))
            self.say("")


class _SelectionPage(Dock):
    """It takes the step's place while the user works on a selection."""

    def __init__(self, viewer: ViewerModel, page_on_show: Callable[[], Dock | None]) -> None:
        super().__init__(viewer)
        self._page_on_show = page_on_show
        self.card = SelectionCard(self)
        self.layout().setContentsMargins(0, 0, 0, 0)
        self.finish_building(self.card, stretching=self.card)

    def say(self, text: str, *, error: bool = False) -> None:
        """What was done with a selection is said after this page has gone."""
        Dock.say(self._page_on_show() or self, text, error=error)
