"""A section that is open in a viewer. It travels in the metadata of its layers."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from threading import Lock
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import numpy as np
import pandas as pd
from psygnal import Signal

from napari_strata.core import log, slots
from napari_strata.core.labelling import DOMAINS, Labelling, labelling_of
from napari_strata.core.progress import report
from napari_strata.gui.workspace.display import Display, View
from napari_strata.gui.workspace.history import Draft, History
from napari_strata.gui.workspace.recovery import Recovery
from napari_strata.gui.workspace.saved_view import record_view
from napari_strata.histology.following import outline_raster
from napari_strata.io.files import PathLike, absolute
from napari_strata.io.scene import Scene, scene_of, section_titles
from napari_strata.io.write import write
from napari_strata.numerics.parallel import serial_blas
from napari_strata.report.catalogue import Catalogue, Measured
from napari_strata.report.colouring import Subject
from napari_strata.report.look import Look
from napari_strata.report.outlines import Outlines
from napari_strata.report.pyramid import SpotPyramid
from napari_strata.report.python_script import call_text
from napari_strata.spatial.contours import spot_areas
from napari_strata.spatial.raster import Raster
from napari_strata.spatial.sections import conditions_of, sections_of
from napari_strata.spatial.surroundings import Surroundings

if TYPE_CHECKING:
    from anndata import AnnData

    from napari_strata.domains.markers import Markers
    from napari_strata.histology.alignment import PlacementCheck
    from napari_strata.mapping.result import Mapping

T = TypeVar("T")
THUMBNAIL_SIDE = 40  # pixels, the height of a table's row
MOST_GLIMPSED = 40_000  # spots; a small plot has no room for more


def opening_of(path: PathLike, **options: Any) -> str:
    return call_text("read", path=str(absolute(path)), **options)


def inert(name: object) -> str:
    """For napari's status bar and tooltips, which would take a tag for HTML."""
    return str(name).replace("<", "\N{FULLWIDTH LESS-THAN SIGN}")


class Dab(NamedTuple):
    """A stroke of the guiding brush."""

    rows: np.ndarray
    label: str


@dataclass
class Reference:
    """The cells that were chosen for a section."""

    cells: AnnData
    n_shared_genes: int
    labels: str | None = None  # its column of cell types
    backbone_scores: pd.DataFrame = field(default_factory=pd.DataFrame)


@dataclass
class LiveMapping:
    """A mapping with its networks, which a saved section does not keep."""

    mapping: Mapping
    cells: AnnData
    labels: str | None
    record: dict[str, Any]  # as it stands in the section, for as long as it is the section's mapping
    imputed: list[str] = field(default_factory=list)


class OpenSection:
    """The scene is there at once; the AnnData is loaded by the first worker that asks for it."""

    changed = Signal()  # the AnnData, whether it is saved, or the active labelling
    moved = Signal()  # the histology
    regrouped = Signal()  # a study's sections, by their conditions
    shown = Signal()  # the display
    selected = Signal()

    def __init__(
        self,
        name: str,
        scene: Scene,
        load: Callable[[], AnnData],
        opening: str,
        make_reference: Callable[[], AnnData] | None = None,
    ) -> None:
        """``opening`` is the Python that gives the same section. A sample can ``make_reference``, its own cells."""
        self.name, self.scene, self.make_reference = name, scene, make_reference
        self.reference: Reference | None = None
        self.mapping: LiveMapping | None = None
        self.view, self.display = View(), Display()  # what is asked for, and what is drawn
        self.selection: np.ndarray | None = None
        self.selection_outline: Outlines | None = None
        self.dabs: list[Dab] = []
        self.pointer: Outlines | None = None  # a ring around the place for the next dab, or the landmarks
        self.placement_checks: tuple[Scene, list[PlacementCheck]] | None = None  # and the scene that they were of
        self._features: tuple[np.ndarray, np.ndarray] | None = None
        self._opening, self._load, self._loading, self._cataloguing = opening, load, Lock(), Lock()
        self._data: AnnData | None = None
        self._labelling: Labelling | None = None
        self._pyramid: SpotPyramid | None = None
        self._followed: tuple[Scene, Raster] | None = None
        self._catalogue: Catalogue | None = None
        self._markers: tuple[np.ndarray, Markers] | None = None

    def __deepcopy__(self, memo: dict[int, Any]) -> OpenSection:
        return self  # napari copies a layer's metadata when the layer is duplicated

    @property
    def is_loaded(self) -> bool:
        return self._data is not None

    @property
    def data(self) -> AnnData:
        """A worker may wait for the AnnData here; the main thread checks `is_loaded` first."""
        while self._data is None:
            report(f"Reading {self.name}")
            if self._loading.acquire(timeout=0.1):
                try:
                    if self._data is None:
                        self._take(self._load())
                finally:
                    self._loading.release()
        return self._data

    @property
    def labelling(self) -> Labelling:
        """The one that every tool works on: the one that was chosen while it is there, and else the default."""
        chosen = self._labelling
        is_there = chosen is not None and (chosen.key == DOMAINS or chosen.is_in(self.data))
        return chosen if chosen and is_there else labelling_of(self.data)

    @property
    def active_labels(self) -> Subject:
        return Subject("labels", self.labelling.key)

    def activate_labelling(self, key: str) -> None:
        before, self._labelling = self.labelling, labelling_of(self.data, key)
        if self._labelling != before:
            self.changed.emit()

    @property
    def is_unsaved(self) -> bool:
        return self.is_loaded and not self.recovery.is_saved(log.entries_of(self.data))

    def draft(self) -> Draft:
        """A copy for a worker, which waits here if the section is still loading."""
        _ = self.data
        return self._history.draft()

    def change(self, work: Callable[[AnnData], T]) -> T:
        """Quick work, done at once and as one step, so that no job can come between."""
        result = self._history.change(work)
        self._announce()
        return result

    def commit(self, draft: Draft) -> None:
        self._history.commit(draft)
        self._announce()

    def step(self, *, back: bool) -> bool:
        """Undo or redo. Returns whether there was anything to."""
        if (change := self._history.step(back=back)) is None:
            return False
        if ("uns", slots.SPATIAL) in change.places:
            self.show_scene(scene_of(self.data))
        self._announce()
        return True

    def show_scene(self, scene: Scene) -> None:
        self.scene = scene
        self.moved.emit()

    def save(self, path: PathLike) -> None:
        """On a worker. Whatever is done meanwhile is not in the file, so it stays unsaved and recoverable."""
        draft = self.draft().data
        record_view(draft, self.view, self.labelling.key)
        write(draft, path)
        self.recovery.saved_as(opening_of(path), log.entries_of(draft))
        self.recovery.keep(log.entries_of(self.data))

    def _take(self, data: AnnData) -> None:
        xy = slots.coordinates(data)  # the counts set the order of the spots
        if not self.scene.frames and not np.array_equal(xy, self.scene.xy, equal_nan=True):
            self.scene = replace(self.scene, xy=xy)
        self._history, self.recovery = History(data), Recovery(self._opening, log.entries_of(data))
        self.measured = Measured(self._history.draft().data)
        self._data = data

    def _announce(self) -> None:
        with self._cataloguing:
            self._catalogue = None
        self._regroup()
        self.recovery.keep(log.entries_of(self.data))
        self.changed.emit()

    def _regroup(self) -> None:
        """What was worked out from the old positions goes."""
        if self.scene.frames and (sections := sections_of(self.data)) is not None:
            titles = section_titles(conditions_of(self.data, sections))
            if titles != {name: frame.title for name, frame in self.scene.frames.items()}:
                self.scene, self.selection_outline, self.pointer = scene_of(self.data), None, None
                for name in ("surroundings", "raster", "_thumbnail_raster"):
                    vars(self).pop(name, None)
                self.view = self.view.of(tuple(each for each in self.view.items if getattr(each, "xy", None) is None))
                self.regrouped.emit()

    @property
    def catalogue(self) -> Catalogue:
        """Of the section as it is now. It has a copy, so workers may use it."""
        _ = self.data
        with self._cataloguing:
            self._catalogue = self._catalogue or Catalogue(self.draft().data, self.measured)
            return self._catalogue

    def markers(self, data: AnnData, labels: pd.Categorical) -> Markers:
        """On a worker. The last are kept, since the list of domains and the dot plot both ask."""
        from napari_strata.domains.markers import markers_of

        if (last := self._markers) is None or not np.array_equal(last[0], labels.codes):
            last = self._markers = labels.codes, markers_of(data, labels.codes)
        return last[1]

    def features(self, data: AnnData, labelling: Labelling) -> np.ndarray:
        """On a worker: what dabs are compared by. Labels that were not found here need them made, once."""
        from napari_strata.domains.pool import pool_of, taking_part

        if labelling.features_key in data.obsm:
            return np.asarray(data.obsm[labelling.features_key])
        used, last = taking_part(data), self._features
        if last is None or not np.array_equal(last[0], used):
            last = self._features = used, serial_blas(pool_of)(data).features
        return last[1]

    @cached_property
    def surroundings(self) -> Surroundings:
        return Surroundings(self.scene.xy, self.scene.spacing)

    def thumbnail(self, colours: np.ndarray) -> np.ndarray:
        """From the colours of the spots in the `glimpse`."""
        return self._thumbnail_raster.paint(colours)

    @property
    def glimpse(self) -> slice:
        """Enough of the spots for a thumbnail or a small plot."""
        return slice(None, None, len(self.scene.xy) // MOST_GLIMPSED + 1)

    @property
    def pyramid(self) -> SpotPyramid:
        if self._pyramid is None or self._pyramid.xy is not self.scene.xy:
            self._pyramid = SpotPyramid(self.scene.xy, self.scene.spot_diameter)
        return self._pyramid

    @cached_property
    def raster(self) -> Raster:
        return outline_raster(self.scene, follows_histology=False)

    def raster_for(self, look: Look) -> Raster:
        """On a worker. One that follows the picture is made again once that has moved."""
        if not look.follows_histology:
            return self.raster
        if self._followed is None or self._followed[0] is not self.scene:
            self._followed = self.scene, outline_raster(self.scene, follows_histology=True)
        return self._followed[1]

    @cached_property
    def areas(self) -> np.ndarray | None:
        """Each spot's, in mm², where the scale is known."""
        if not self.scene.microns:
            return None
        return spot_areas(self.raster, len(self.scene.xy)) * (self.scene.microns / 1000) ** 2

    @cached_property
    def hover_names(self) -> np.ndarray:
        return np.asarray(self.data.obs_names.map(inert))

    @cached_property
    def _thumbnail_raster(self) -> Raster:
        return Raster(self.scene.xy[self.glimpse], THUMBNAIL_SIDE)
