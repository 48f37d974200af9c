"""One box in which to choose what the section is coloured by, with a chip for each thing on show."""

from __future__ import annotations

import re
from functools import partial
from typing import TYPE_CHECKING

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QWidget
from superqt import QFlowLayout

from napari_strata.core.notes import listed
from napari_strata.gui.controls.basic import Choice, Search, button
from napari_strata.gui.controls.layout import SPACING, Column, row
from napari_strata.gui.steps.dock import Dock
from napari_strata.gui.workspace.display import Item
from napari_strata.report.colouring import Subject
from napari_strata.report.look import MOST_PANELS, genes_among, ways_to_show_genes

if TYPE_CHECKING:
    from anndata import AnnData

MOST_CHIPS = 6  # with more, the genes share one
WIDEST_CHIP, CHIP_HEIGHT = 150, 22  # pixels
KINDS = {"depth": "measure", "pies": "shares", "imputed": "gene"}  # where the user's word is another
WAYS = {"panels": "Side by side", "blend": "Blended", "score": "As one score"}
CHIP = "QPushButton { border-radius: 9px; padding: 2px 8px; background: #0072b2; color: white }"


class ColourBy(Column):
    def __init__(self, dock: Dock) -> None:
        self._dock = dock
        self._titles: dict[Subject, str] = {}
        self._options: dict[str, Subject] = {}
        self._genes: list[str] = []
        self.box = Search(
            "colour_by", "Labels, a measure, an embedding or a gene. Commas separate several.", self.choose
        )
        self.adding = button("+", "add_panel", "Put the next choice beside what is on show.", self._start_adding)
        self.adding.setCheckable(True)
        self.adding.setFixedWidth(30)
        self.adding.toggled.connect(self._prompt)
        self.way = Choice("genes_as", "How several genes are shown. A score is the mean of their z-scores.")
        self.way.setMinimumContentsLength(9)
        self.way.textActivated.connect(
            lambda text: dock.restyle(genes_as=next(way for way in WAYS if WAYS[way] == text))
        )
        holder = QWidget()
        self._flow = QFlowLayout(holder)
        self._flow.setContentsMargins(0, 0, 0, 0)
        self._flow.setHorizontalSpacing(SPACING)
        self._flow.setVerticalSpacing(SPACING)
        self.chips = [
            button("", "chip", "On show. Click to take it away.", partial(self._remove, at))
            for at in range(MOST_PANELS + 1)
        ]
        self._chip_items: list[list[Item]] = []
        for chip in self.chips:
            chip.setStyleSheet(CHIP)
        for control in (*self.chips, self.way):
            control.setParent(holder)
            control.hide()
            control.setFixedHeight(CHIP_HEIGHT)
        holder.setMinimumHeight(CHIP_HEIGHT)
        super().__init__(
            row("Colour by", self.box, self.adding, stretching=1),
            holder,
            top_aligned=False,
        )
        dock.presenter.indexed.connect(self._offer)
        self._prompt()

    def refresh(self, _data: AnnData) -> None:
        def done(titles: dict[Subject, str]) -> None:
            if titles != self._titles or not self._genes:
                self._titles = titles
                self._offer()

        section = self._dock.section
        assert section is not None
        self._dock.launch(lambda: section.catalogue.titles, done, name="titles")

    def forget(self) -> None:
        self._titles, self._options, self._genes = {}, {}, []
        self.box.offer([])

    def on_shown(self) -> None:
        """The chips come from what is drawn, so they cannot name anything else."""
        section = self._dock.section
        colourings, items = (section.display.colourings, section.display.view.items) if section else ((), ())
        genes = genes_among(colourings) if len(colourings) > MOST_CHIPS else []
        entries = [(each.title, [item]) for each, item in zip(colourings, items, strict=True) if each not in genes]
        entries += [(f"{len(genes)} genes", [each.subject for each in genes if each.subject])] * bool(genes)
        self._chip_items = [each for _, each in entries]
        for chip, (title, _) in zip(self.chips, entries, strict=False):
            title = self.fontMetrics().elidedText(title, Qt.TextElideMode.ElideMiddle, WIDEST_CHIP)
            chip.setText(title.replace("&", "&&") + "  ×")
        ways = ways_to_show_genes(colourings)
        needed = [*self.chips[: len(entries)], *[self.way] * (len(ways) > 1)]
        if needed != [self._flow.itemAt(at).widget() for at in range(self._flow.count())]:
            for control in (*self.chips, self.way):  # the layout would leave gaps for hidden ones
                self._flow.removeWidget(control)
                control.setVisible(control in needed)
                if control in needed:
                    self._flow.addWidget(control)
            self._flow.invalidate()
        if section is not None and ways:
            self.way.offer([WAYS[way] for way in ways], WAYS.get(section.display.view.look.genes_as))

    def choose(self, text: str) -> None:
        """An option, a name, or several names."""
        if (section := self._dock.section) is None or not text:
            return
        names = [text] if self._subject(text) else re.split(r"\s*[,;\t\n]\s*", text)
        names = [part for name in names for part in ([name] if self._subject(name) else name.split())]
        unknown = [name for name in names if not self._subject(name)] if self._genes else []
        unknown = unknown if len(unknown) < len(names) else []  # a signature often has genes that a panel lacks
        chosen = [self._subject(name) or Subject("gene", name) for name in names if name not in unknown]
        items = list(dict.fromkeys([*(section.view.items if self.adding.isChecked() else ()), *chosen]))
        others = sum(not isinstance(each, Subject) or each.kind != "gene" for each in items)
        self.adding.setChecked(False)
        if others + (others < len(items)) > MOST_PANELS:
            self._dock.say(f"There is room for {MOST_PANELS} panels; take one away first.", error=True)
        elif items:
            self._dock.colour_by(*items)
            if unknown:
                self._dock.say(f"Left out, since the section has no such gene: {listed(unknown)}.", error=True)

    def _subject(self, text: str) -> Subject | None:
        section = self._dock.section
        if text in self._options:
            return self._options[text]
        if section is not None and self._genes and text in section.measured.genes:
            return Subject("gene", section.measured.genes.spelt(text))
        return next(
            (each for each, title in self._titles.items() if text.lower() in (title.lower(), each.name.lower())), None
        )

    def _offer(self) -> None:
        if (section := self._dock.section) is None or not section.is_loaded:
            return
        if section.measured.has_gene_index and not self._genes:
            self._genes = sorted(section.measured.genes.names, key=len)  # so that an exact match comes first
        self._options = {f"{title}   ({KINDS.get(each.kind, each.kind)})": each for each, title in self._titles.items()}
        self.box.offer([*self._options, *self._genes])

    def _remove(self, chip: int) -> None:
        if (section := self._dock.section) is not None and chip < len(self._chip_items):
            self._dock.colour_by(*(each for each in section.view.items if each not in self._chip_items[chip]))

    def _start_adding(self) -> None:
        if self.adding.isChecked():
            self.box.suggest()

    def _prompt(self) -> None:
        self.box.setPlaceholderText(
            "What to add beside it" if self.adding.isChecked() else "A gene, labels, a measure…"
        )
