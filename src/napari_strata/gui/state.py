"""A section that is open in a viewer. It travels in the metadata of its layers."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from threading import Lock
from typing import TYPE_CHECKING, Any

import numpy as np
from psygnal import Signal

from napari_strata import slots
from napari_strata.gui.history import History
from napari_strata.io.picture import Picture
from napari_strata.preprocess.gene_index import GeneIndex
from napari_strata.progress import report
from napari_strata.render.colouring import Colouring
from napari_strata.render.colours import embedding_colours
from napari_strata.render.pyramid import SpotPyramid
from napari_strata.render.raster import Raster

if TYPE_CHECKING:
    from anndata import AnnData

THUMBNAIL_SIDE = 40
MOST_GLIMPSED = 40_000


def inert(name: object) -> str:
    """For napari's status bar and tooltips, which would take a tag for HTML."""
    return str(name).replace("<", "\N{FULLWIDTH LESS-THAN SIGN}")


class OpenSection:
    """The picture is there at once; the AnnData is loaded by the first worker that asks for it."""

    changed = Signal()  # the AnnData
    shown = Signal()  # another colouring
    selected = Signal()

    def __init__(
        self,
        name: str,
        picture: Picture,
        load: Callable[[], AnnData],
        opening: str,
        reference: Callable[[], AnnData] | None = None,
    ) -> None:
        """``opening`` is the Python that gives the same section."""
        self.opening, self.history = opening, History(opening)
        self.colouring: Colouring | None = None
        self.role, self.style = "", "spots"
        self.hidden_labels: set[str] = set()
        self.selection: np.ndarray | None = None
        self.name = name
        self.picture = picture
        self.reference = reference  # makes the cells that come with a sample
        self.shown_before: set[str] | None = None  # the roles that a comparison has hidden
        self._load = load
        self._loading = Lock()
        self._data: AnnData | None = None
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
                        data = self._load()
                        xy = slots.coordinates(data)  # the counts set the order of the spots
                        if not self.picture.offsets and not np.array_equal(xy, self.picture.xy, equal_nan=True):
                            self.picture = replace(self.picture, xy=xy)
                        self._data = data
                finally:
                    self._loading.release()
        return self._data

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
        return slice(None, None, len(self.picture.xy) // MOST_GLIMPSED + 1)

    @property
    def pyramid(self) -> SpotPyramid:
        if self._pyramid is None or self._pyramid.xy is not self.picture.xy:
            self._pyramid = SpotPyramid(self.picture.xy, self.picture.spot_diameter)
        return self._pyramid

    @cached_property
    def raster(self) -> Raster:
        return Raster(self.picture.xy)

    @cached_property
    def hover_names(self) -> np.ndarray:
        return np.asarray(self.data.obs_names.map(inert))

    @cached_property
    def _thumbnail_raster(self) -> Raster:
        return Raster(self.picture.xy[self.glimpse], THUMBNAIL_SIDE)
