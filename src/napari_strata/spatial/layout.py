"""The spots that take part in an analysis, and their neighbours."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

from napari_strata import slots
from napari_strata.errors import StrataError
from napari_strata.spatial.graph import lattice_radius, row_standardised, spatial_graph

if TYPE_CHECKING:
    from anndata import AnnData


class Layout:
    """The spots that have a position, ordered by it, so that no result depends on the file's row order.

    Analyses work on ``values[layout.rows]``, and `spread` puts their results back in the section's order.
    """

    def __init__(
        self,
        xy: np.ndarray,
        sections: np.ndarray | None = None,
        *,
        radius: float | None = None,
        n_neighbors: int | None = None,
    ) -> None:
        """No edge joins spots with different numbers in ``sections``."""
        placed = np.flatnonzero(np.isfinite(xy).all(axis=1))
        part = np.zeros(len(placed), np.int64) if sections is None else sections[placed].astype(np.int64)
        order = np.lexsort((*xy[placed].T, part))
        self.rows, self._n_obs = placed[order], len(xy)
        self.xy, self.sections = xy[self.rows], None if sections is None else part[order]
        if len(placed) < 3:
            raise StrataError(f"Only {len(placed)} spots have coordinates; at least three are needed.")
        self._parts = np.split(self.xy, np.flatnonzero(np.diff(part[order])) + 1)
        graphs = [spatial_graph(places, radius=radius, n_neighbors=n_neighbors) for places in self._parts]
        self.graph = graphs[0] if len(graphs) == 1 else sparse.csr_array(sparse.block_diag(graphs))

    @classmethod
    def of(cls, section: AnnData, xy: np.ndarray | None = None, **weights: Any) -> Self:
        """Without the spots that the user excluded."""
        sections = slots.sections(section)
        xy = np.where(slots.excluded(section)[:, None], np.nan, slots.coordinates(section) if xy is None else xy)
        return cls(xy, None if sections is None else sections.codes, **weights)

    def __len__(self) -> int:
        return len(self.rows)

    @cached_property
    def average(self) -> sparse.csr_array:
        """``average @ values`` is the mean over each spot's neighbours; a spot with none keeps its own value."""
        alone = sparse.diags_array((np.diff(self.graph.indptr) == 0).astype(np.float32))
        return row_standardised(sparse.csr_array(self.graph + alone)).astype(np.float32)

    @cached_property
    def is_lattice(self) -> bool:
        """Spots on a lattice hold several cells; scattered ones are taken for single cells."""
        return lattice_radius(KDTree(max(self._parts, key=len))) is not None

    @cached_property
    def edges(self) -> np.ndarray:
        """Both ends of each edge, as two rows."""
        return np.array(self.graph.tocoo().coords, dtype=np.uint32)

    def spread(self, values: np.ndarray, missing: float = np.nan) -> np.ndarray:
        whole = np.full((self._n_obs, *values.shape[1:]), missing, dtype=values.dtype)
        whole[self.rows] = values
        return whole
