"""A section that is open in a viewer. It travels in the metadata of its layers."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from threading import Lock
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
import pandas as pd
from psygnal import Signal

from napari_strata.core import log, slots
from napari_strata.core.labelling import DOMAINS, Labelling, labelling_of
from napari_strata.core.progress import report
from napari_strata.embeddings.rgb import embedding_colours
from napari_strata.gui.workspace.history import Draft, History
from napari_strata.gui.workspace.recovery import Recovery
from napari_strata.io.files import PathLike, absolute
from napari_strata.io.scene import Scene, scene_of
from napari_strata.io.write import write
from napari_strata.preprocess.gene_index import GeneIndex
from napari_strata.report.colouring import Colouring
from napari_strata.report.pyramid import SpotPyramid
from napari_strata.report.python_script import call_text
from napari_strata.spatial.raster import Raster

if TYPE_CHECKING:
    from anndata import AnnData

    from napari_strata.mapping.result import Mapping

T = TypeVar("T")
THUMBNAIL_SIDE = 40  # pixels, the height of a table's row
MOST_GLIMPSED = 40_000  # spots; a small plot has no room for more


def opening_of(path: PathLike, **options: Any) -> str:
    return call_text("read", path=str(absolute(path)), **options)


def inert(name: object) -> str:
    """For napari's status bar and tooltips, which would take a tag for HTML."""
    return str(name).replace("<", "\N{FULLWIDTH LESS-THAN SIGN}")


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
    shown = Signal()  # another colouring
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
        self.colouring: Colouring | None = None
        self.role, self.style = "", "spots"
        self.hidden_labels: set[str] = set()
        self.selection: np.ndarray | None = None
        self.shown_before: set[str] | None = None  # the roles that a comparison has hidden
        self._opening, self._load, self._loading = opening, load, Lock()
        self._data: AnnData | None = None
        self._labelling: Labelling | None = None
        self._pyramid: SpotPyramid | None = None
        self._genes: GeneIndex | None = None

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
        write(draft, path)
        self.recovery.saved_as(opening_of(path), log.entries_of(draft))
        self.recovery.keep(log.entries_of(self.data))

    def _take(self, data: AnnData) -> None:
        xy = slots.coordinates(data)  # the counts set the order of the spots
        if not self.scene.offsets and not np.array_equal(xy, self.scene.xy, equal_nan=True):
            self.scene = replace(self.scene, xy=xy)
        self._history, self.recovery = History(data), Recovery(self._opening, log.entries_of(data))
        self._data = data

    def _announce(self) -> None:
        self.recovery.keep(log.entries_of(self.data))
        self.changed.emit()

    @property
    def has_gene_index(self) -> bool:
        return self._genes is not None

    @property
    def genes(self) -> GeneIndex:
        """Built by the first worker that asks for it."""
        if self._genes is None:
            self._genes = GeneIndex(self.data)
        return self._genes

    def thumbnail(self, data: AnnData, key: str) -> np.ndarray:
        return self._thumbnail_raster.paint(embedding_colours(slots.embedding(data, key, self.glimpse)))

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
        return Raster(self.scene.xy)

    @cached_property
    def hover_names(self) -> np.ndarray:
        return np.asarray(self.data.obs_names.map(inert))

    @cached_property
    def _thumbnail_raster(self) -> Raster:
        return Raster(self.scene.xy[self.glimpse], THUMBNAIL_SIDE)
