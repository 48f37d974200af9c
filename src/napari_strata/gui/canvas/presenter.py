"""Takes the active section from what is asked for to what is drawn, on workers wherever that takes time."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any, TypeVar
from weakref import WeakKeyDictionary, proxy

import numpy as np
from qtpy.QtCore import QObject, Signal

from napari_strata.core.errors import StrataError
from napari_strata.gui.canvas import layers
from napari_strata.gui.canvas.follower import workspace_of
from napari_strata.gui.canvas.painter import Painter
from napari_strata.gui.controls.basic import timer
from napari_strata.gui.controls.jobs import Jobs
from napari_strata.gui.workspace.display import Display, Item, View
from napari_strata.gui.workspace.open_section import OpenSection
from napari_strata.gui.workspace.saved_view import first_view
from napari_strata.report.colouring import Subject
from napari_strata.report.outlines import Outlines, ring, selection_outline

if TYPE_CHECKING:
    from napari.viewer import ViewerModel

T = TypeVar("T")
TOGGLE_KEY = "O"
POINTER_SIZE = 0.025  # of the section, so that it shows among a million cells

_presenters: WeakKeyDictionary[Any, Presenter] = WeakKeyDictionary()


def presenter_of(viewer: ViewerModel) -> Presenter:
    viewer = getattr(viewer, "__wrapped__", viewer)  # napari hands each dock a proxy of its own
    if viewer not in _presenters:
        _presenters[viewer] = Presenter(viewer)
    return _presenters[viewer]


class Presenter(QObject):
    failed = Signal(object)
    indexed = Signal()  # the active section's genes can be listed

    def __init__(self, viewer: ViewerModel) -> None:
        super().__init__()
        self.workspace = workspace_of(viewer)
        self.section: OpenSection | None = None
        self.painter = Painter(proxy(viewer), lambda size: self.restyle(spot_size=size))
        self._jobs = Jobs()
        self._load_soon = timer(self, 30, self._load)  # after the first picture, which it would slow down
        self._once_drawn = timer(self, 20, self._finish_loading)
        self._refresh_soon = timer(self, 0, self._refresh)
        self.workspace.changed.connect(self._turn)
        viewer.bind_key(TOGGLE_KEY, lambda _: self.painter.toggle(), overwrite=True)
        self._turn()

    @property
    def is_busy(self) -> bool:
        timers = self._load_soon, self._once_drawn, self._refresh_soon
        return bool(self._jobs) or self.painter.is_busy or any(each.isActive() for each in timers)

    def colour_by(self, *items: Item, failed: Callable[[Exception], object] | None = None) -> None:
        if self.section is not None:
            self._present(self.section.view.of(items), failed, is_new=True)

    def restyle(self, **changes: Any) -> None:
        if (section := self.section) is not None:
            self._present(replace(section.view, look=replace(section.view.look, **changes)))

    def select(self, spots: np.ndarray | None) -> None:
        if (section := self.section) is None:
            return

        def draw(outline: Outlines | None) -> None:
            section.selection_outline = outline
            self.painter.paint(section)

        self.drop("selection")
        chosen = section.selection = spots if spots is not None and spots.any() else None
        if chosen is not None:
            self.run("selection", lambda: selection_outline(section.raster, chosen), draw)
        elif section.selection_outline is not None:
            draw(None)
        section.selected.emit()

    def point_at(self, spot: int | None) -> None:
        if (section := self.section) is not None:
            radius = max(2 * section.scene.spacing, POINTER_SIZE * np.ptp(section.scene.bounds, axis=0).max())
            self.mark(None if spot is None else ring(section.scene.xy[spot], radius))

    def mark(self, lines: Outlines | None) -> None:
        if (section := self.section) is not None and lines is not section.pointer:
            section.pointer = lines
            self.painter.paint(section)

    def run(
        self,
        name: str,
        work: Callable[[], T],
        done: Callable[[T], object],
        failed: Callable[[Exception], object] | None = None,
    ) -> None:
        """The next job of the same name overtakes it, and so does a change of section."""
        self._jobs.start(name, work, done, failed or self.failed.emit)

    def drop(self, name: str) -> None:
        self._jobs.drop(name)

    def _turn(self) -> None:
        if self.workspace.active is self.section:
            return
        for job in list(self._jobs):
            job.cancel()
        if self.section is not None:
            self.section.changed.disconnect(self._refresh_later)
            self.section.regrouped.disconnect(self._on_regrouped)
            self.section.pointer = None
        section = self.section = self.workspace.active
        self.painter.turn_to(section)
        if section is not None:
            section.changed.connect(self._refresh_later)
            section.regrouped.connect(self._on_regrouped)
            self._load_soon.start()

    def _on_regrouped(self) -> None:
        if (section := self.section) is not None:
            layers.follow_regrouping(self.painter.viewer, section)
            self.select(section.selection)

    def _load(self) -> None:
        if (section := self.section) is None:
            return

        def work() -> tuple[View, str | None] | None:
            _ = section.catalogue.titles, section.scene.drawn_diameter
            return first_view(section.catalogue) if section.display.catalogue is None else None

        def done(first: tuple[View, str | None] | None) -> None:
            if first is not None and not section.view.items:
                section.view, labelling = first
                if labelling is not None:
                    section.activate_labelling(labelling)
            self._present(section.view)
            self._once_drawn.start()

        self.run("load", work, done)

    def _finish_loading(self) -> None:
        """The docks and the index of genes wait for the first colours, which their workers would slow down."""
        if (section := self.section) is None or not section.is_loaded:
            return
        if "view" in self._jobs.values() or self.painter.is_busy:
            self._once_drawn.start()
            return
        section.changed.emit()
        self.select(section.selection)
        if section.measured.has_genes:
            self.run("index", lambda: section.measured.genes, lambda _: self.indexed.emit())

    def _refresh_later(self) -> None:
        self._refresh_soon.start()

    def _refresh(self) -> None:
        if self.section is not None and self.section.is_loaded:
            self._present(self.section.view)

    def _present(
        self, view: View, failed: Callable[[Exception], object] | None = None, *, is_new: bool = False
    ) -> None:
        section = self.section
        assert section is not None
        section.view, shown = view, section.display

        def work() -> Display:
            catalogue = section.catalogue
            genes = [each.name for each in view.items if isinstance(each, Subject) and each.kind == "gene"]
            if is_new and genes:
                section.measured.genes.require(genes)
            display = shown.changed_to(view, catalogue, section.active_labels, lambda: section.raster_for(view.look))
            if any(layers.needs_image(section, display, panel) for panel in display.panels):
                _ = section.pyramid
            return display

        def done(display: Display) -> None:
            section.view, section.display = display.view, display
            self.painter.paint(section, reveal=is_new)
            section.shown.emit()

        def refuse(error: Exception) -> None:
            section.view = section.display.view
            section.shown.emit()
            (failed or self.failed.emit)(error)

        self.drop("view")
        self._refresh_soon.stop()
        if not _is_quick(section, view):
            self.run("view", work, done, refuse)
            return
        try:
            done(work())
        except StrataError as error:
            refuse(error)


def _is_quick(section: OpenSection, view: View) -> bool:
    """What is quick is drawn at once, so that the arrow keys leaf through genes and embeddings."""
    if not section.is_loaded or section.display.catalogue is None:
        return False
    shown, catalogue, labels = section.display, section.catalogue, section.active_labels
    if view.look.outlined and labels in catalogue and not shown.outlines_of(labels, view.look, catalogue):
        return False
    new = [each for each in view.items if isinstance(each, Subject) and not shown.colouring_of(each, catalogue)]
    kinds = {each.kind for each in new}
    if "gene" in kinds and not section.measured.has_gene_index:
        return False
    is_one_gene = len(view.items) == 1 and kinds == {"gene"}
    return is_one_gene or len(section.scene.xy) * len(view.items) <= layers.MOST_POINTS
