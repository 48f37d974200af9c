"""The spots that take part in an analysis, and their neighbours."""

from __future__ import annotations

from copy import copy
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from napari_strata.core import slots
from napari_strata.core.errors import StrataError
from napari_strata.spatial.graph import lattice_radius, row_standardised, spatial_graph
from napari_strata.spatial.patches import in_patches
from napari_strata.spatial.sections import sections_of
from napari_strata.spatial.spacing import spot_spacing

if TYPE_CHECKING:
    from anndata import AnnData


MOST_FITTED, SAMPLED = 40_000, 20_000  # beyond a few Visium sections' worth, a sample fits as well
MOST_CLUSTERED, SMALL_PATCH_SIDE = 6000, 3  # a whole Visium section; patches just wide enough to have neighbours
PATCH_SIDE = 12  # in steps between neighbours


class SpotGraph:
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
        placed = np.flatnonzero(slots.complete(xy))
        part = (
            np.zeros(len(placed), np.int64) if sections is None else np.unique(sections[placed], return_inverse=True)[1]
        )
        order = np.lexsort((*xy[placed].T, part))
        self.rows, self._n_obs = placed[order], len(xy)
        self.xy, self.sections = xy[self.rows], part[order] if part.any() else None
        if len(placed) < 3:
            raise StrataError(f"Only {len(placed)} spots have coordinates; at least three are needed.")
        parts = np.split(self.xy, np.flatnonzero(np.diff(part[order])) + 1)
        self._parts, self._largest_part = parts, max(parts, key=len)
        graphs = [spatial_graph(part_xy, radius=radius, n_neighbors=n_neighbors) for part_xy in parts]
        self.connectivities = graphs[0] if len(graphs) == 1 else sparse.csr_array(sparse.block_diag(graphs))

    @classmethod
    def of(cls, section: AnnData, xy: np.ndarray | None = None, **weights: Any) -> Self:
        """Without the spots that the user excluded, and those on the glass."""
        sections = sections_of(section)
        xy = np.where(slots.left_out(section)[:, None], np.nan, slots.coordinates(section) if xy is None else xy)
        return cls(xy, None if sections is None else sections.codes, **weights)

    def __len__(self) -> int:
        return len(self.rows)

    @cached_property
    def average(self) -> sparse.csr_array:
        """``average @ values`` is the mean over each spot's neighbours; a spot with none keeps its own value."""
        alone = sparse.diags_array((np.diff(self.connectivities.indptr) == 0).astype(np.float32))
        return row_standardised(sparse.csr_array(self.connectivities + alone)).astype(np.float32)

    @cached_property
    def is_lattice(self) -> bool:
        """Spots on a lattice hold several cells; scattered ones are taken for single cells."""
        return lattice_radius(KDTree(self._largest_part, balanced_tree=False)) is not None

    @cached_property
    def edges(self) -> np.ndarray:
        """Both ends of each edge, as two rows."""
        return np.array(self.connectivities.tocoo().coords, dtype=np.uint32)

    @cached_property
    def spacing(self) -> float:
        return spot_spacing(self._largest_part)

    @cached_property
    def sampled(self) -> np.ndarray | slice:
        """Where in this spot graph the spots lie that models are fitted on: all, or in a large section even patches."""
        return (
            slice(None)
            if len(self) <= MOST_FITTED
            else np.flatnonzero(self.in_patches(SAMPLED / len(self), PATCH_SIDE))
        )

    @property
    def sample(self) -> SpotGraph:
        """The spot graph of the `sampled` spots."""
        return self if isinstance(self.sampled, slice) else self._sample

    def sample_also(self, spots: np.ndarray) -> None:
        """Add the spots of this mask to a large section's sample, before anything is fitted on it."""
        self.sampled = np.union1d(self.sampled, np.flatnonzero(spots))  # type: ignore[arg-type]
        vars(self).pop("_sample", None)

    @cached_property
    def thinned(self) -> np.ndarray:
        """Where in the `sample` the spots lie that are clustered, hundreds of times: all, or many small patches.

        Their values must be smoothed before they are taken out.
        """
        sample = self.sample
        return np.flatnonzero(sample.in_patches(min(MOST_CLUSTERED / len(sample), 1), SMALL_PATCH_SIDE))

    @cached_property
    def thinned_sample(self) -> SpotGraph:
        """The spot graph of the `thinned` spots."""
        return self.sample._of_spots(self.thinned)

    @cached_property
    def spots_by_section(self) -> list[np.ndarray]:
        """Where in this spot graph each section's spots lie."""
        return np.split(
            np.arange(len(self)), [] if self.sections is None else np.flatnonzero(np.diff(self.sections)) + 1
        )

    @cached_property
    def _spacings(self) -> np.ndarray:
        """Each section's, since they may be in pixels of different sizes."""
        return np.array([self.spacing] if self.sections is None else list(map(spot_spacing, self._parts)))

    def tiles(self, side: float | np.ndarray) -> np.ndarray:
        """Each spot's square tile, from 0. The side is in steps between neighbours, and may vary by section."""
        section = 0 if self.sections is None else self.sections
        x, y = ((self.xy - self.xy.min(axis=0)).T // (side * self._spacings)[section]).astype(np.int64)
        return np.unique((section * (y.max() + 1) + y) * (x.max() + 1) + x, return_inverse=True)[1]

    def in_patches(self, share: float, side: float) -> np.ndarray:
        """As `in_patches`, with the side in steps between neighbours. Each section gives its share."""
        if self.sections is None:
            return in_patches(self.xy, share, side * self.spacing)
        return np.concatenate([
            in_patches(self.xy[spots], share, side * self._spacings[self.sections[spots[0]]], turn=number)
            for number, spots in enumerate(self.spots_by_section)
        ])  # fmt: skip

    def pieces(self, labels: np.ndarray) -> np.ndarray:
        """A number for each connected area of one label."""
        joined = self.connectivities.copy()
        joined.data = joined.data * (labels[self.edges[0]] == labels[self.edges[1]])
        joined.eliminate_zeros()
        return np.asarray(connected_components(joined, directed=False)[1])

    def renumbered(self) -> SpotGraph:
        """For tables that are in this spot graph's order already."""
        same = copy(self)
        same.rows = np.arange(len(self))
        return same

    def parts(self) -> list[SpotGraph]:
        """A spot graph for each section."""
        if self.sections is None:
            return [self]
        return list(map(self._of_spots, self.spots_by_section))

    @cached_property
    def _sample(self) -> SpotGraph:
        return self._of_spots(self.sampled)

    def _of_spots(self, at: np.ndarray | slice) -> SpotGraph:
        part = copy(self)
        for name in ("average", "edges", "thinned", "thinned_sample", "spots_by_section"):
            vars(part).pop(name, None)
        part.rows, part.xy, part.connectivities, part.sampled = (
            self.rows[at],
            self.xy[at],
            self.connectivities[at][:, at],
            slice(None),
        )
        part.sections = None if self.sections is None else self.sections[at]
        return part

    def spread(self, values: np.ndarray, missing: float = np.nan) -> np.ndarray:
        whole = np.full((self._n_obs, *values.shape[1:]), missing, dtype=values.dtype)
        whole[self.rows] = values
        return whole
