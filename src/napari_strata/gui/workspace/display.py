"""What a section shows: first as it is asked for, and then ready to be drawn."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace

from napari_strata.report.catalogue import Catalogue
from napari_strata.report.colouring import Colouring, Subject
from napari_strata.report.look import Look, panels_of
from napari_strata.report.outlines import Outlines, label_outlines
from napari_strata.spatial.raster import Raster

Item = Subject | Colouring  # a subject follows the section as it changes; a colouring stays as it is


@dataclass(frozen=True)
class View:
    items: tuple[Item, ...] = ()
    look: Look = field(default_factory=Look)

    def of(self, items: tuple[Item, ...]) -> View:
        """A range that was set for other numbers would mislead, so it goes."""
        return View(tuple(dict.fromkeys(items)), replace(self.look, limits=None))


@dataclass(frozen=True)
class Display:
    view: View = field(default_factory=View)
    colourings: tuple[Colouring, ...] = ()  # one for each of the view's items
    panels: tuple[Colouring, ...] = ()
    outlines: Outlines | None = None
    catalogue: Catalogue | None = None  # of the section as it was then

    def colouring_of(self, item: Item, catalogue: Catalogue) -> Colouring | None:
        """If it is at hand, and still holds."""
        if isinstance(item, Colouring):
            return item
        return next((each for each in self.colourings if each.subject == item and catalogue is self.catalogue), None)

    def outlines_of(self, labels: Subject, look: Look, catalogue: Catalogue) -> Outlines | None:
        """If they are at hand, and still hold."""
        drawn = self.outlines.labels if self.outlines and catalogue is self.catalogue else None
        is_same = drawn and drawn.subject == labels and drawn.hidden == look.hidden_in(labels.name)
        return self.outlines if is_same and look.follows_histology == self.view.look.follows_histology else None

    def changed_to(self, view: View, catalogue: Catalogue, labels: Subject, raster: Callable[[], Raster]) -> Display:
        """``labels`` are the ones to outline. What the section no longer has is left out."""

        def colouring(item: Item) -> Colouring:
            return self.colouring_of(item, catalogue) or catalogue.colouring(item)  # type: ignore[arg-type]

        view = replace(
            view, items=tuple(each for each in view.items if isinstance(each, Colouring) or each in catalogue)
        )
        colourings, outlines = tuple(map(colouring, view.items)), None
        if view.look.outlined and labels in catalogue:
            outlines = self.outlines_of(labels, view.look, catalogue) or label_outlines(
                raster(), replace(colouring(labels), hidden=view.look.hidden_in(labels.name))
            )
        panels = tuple(panels_of(colourings, view.look))
        _ = [panel.colours for panel in panels], catalogue.labels  # here, which for a large section is a worker
        return Display(view, colourings, panels, outlines, catalogue)
