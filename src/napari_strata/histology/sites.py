"""The section as a picture could show it: what its counts are like at each of a few thousand sites."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from napari_strata.numerics.agreement import cluster_sums
from napari_strata.numerics.pca import principal_axes
from napari_strata.preprocess.counts import expression_of, has_expression
from napari_strata.preprocess.expression import Expression
from napari_strata.spatial.smoothing import diffuse
from napari_strata.spatial.spot_graph import SpotGraph

if TYPE_CHECKING:
    from anndata import AnnData

N_GENES, N_COMPONENTS, MOST_FITTED = 1000, 10, 3000
MOST_SPOTS = 6000  # more than a Visium slide has; beyond, and for cells, the sites are square tiles
FEWEST_IN_TILE = 3  # cells; with fewer, density is mostly noise


@dataclass(frozen=True)
class Sites:
    graph: SpotGraph
    values: np.ndarray  # in the graph's order

    @property
    def xy(self) -> np.ndarray:
        return self.graph.xy

    def detail(self, values: np.ndarray, inner: float = 0, outer: float = 1) -> np.ndarray:
        """What is left between two smoothings. Broad patterns agree by chance too often to be evidence."""
        near = diffuse(self.graph.average, values, inner) if inner else values
        return np.asarray(near - (diffuse(self.graph.average, near, outer) if inner else self.graph.average @ near))

    @cached_property
    def fine(self) -> np.ndarray:
        return orthonormal(self.detail(self.values))


@dataclass(frozen=True)
class Measures:
    """Each spot's depth and leading components, from which sites of any size are made."""

    graph: SpotGraph
    values: np.ndarray

    @classmethod
    def of(cls, section: AnnData, graph: SpotGraph) -> Self:
        if not has_expression(section):
            return cls(graph, np.zeros((len(graph), 0), np.float32))
        expression = expression_of(section, all_genes=False)
        sample = expression.of_rows(graph.rows[:: len(graph) // MOST_FITTED + 1])
        genes = np.sort(np.argsort(-abs(sample.values).sum(axis=0))[:N_GENES])

        def roots(part: Expression) -> np.ndarray:
            return part.normalised("sqrt", sample.usual_depth)[:, genes]

        axes, step = principal_axes(roots(sample), N_COMPONENTS), expression.rows_per_block
        blocks = (roots(expression.of_rows(graph.rows[at : at + step])) @ axes for at in range(0, len(graph), step))
        return cls(graph, np.column_stack([np.log1p(expression.depth[graph.rows]), np.vstack(list(blocks))]))

    @property
    def are_sites(self) -> bool:
        return len(self.graph) <= MOST_SPOTS and self.graph.is_lattice

    def sites(self, across: int) -> Sites:
        """The spots themselves, or about so many tiles along the section, with the density of cells in each."""
        if self.are_sites:
            return self._with_rim()
        xy = self.graph.xy - (low := self.graph.xy.min(axis=0))
        side = max(np.ptp(xy, axis=0).max() / across, FEWEST_IN_TILE**0.5 * self.graph.spacing / 1.1)
        at = (xy // side).astype(int) + 1
        shape = tuple(at.max(axis=0) + 2)
        sums, sizes = cluster_sums(
            self.values - self.values.mean(axis=0), np.ravel_multi_index(at.T, shape), np.prod(shape)
        )
        is_kept = (sizes > 0).reshape(shape)
        is_kept = ndimage.binary_dilation(is_kept)  # an empty tile beside the tissue is evidence too
        density = sizes > 0 if self.graph.is_lattice else np.sqrt(sizes)
        values = np.column_stack([density, sums / (sizes[:, None] + 1)])
        graph = SpotGraph(low + (np.argwhere(is_kept) - 0.5) * side)
        return Sites(graph.renumbered(), values[is_kept.ravel()][graph.rows].astype(np.float32))

    def _with_rim(self) -> Sites:
        """The spots, and a ring of empty places around them, which is where the tissue usually ends."""
        xy, (near, far), half = self.graph.xy, self.graph.edges, self.graph.spacing / 2
        beyond = 2 * xy[near] - xy[far]
        is_free = KDTree(xy).query(beyond)[0] > half
        beyond, near = beyond[is_free], near[is_free]
        kept = np.setdiff1d(np.arange(len(beyond)), KDTree(beyond).query_pairs(half, output_type="ndarray")[:, 1])
        is_spot = np.arange(len(xy) + len(kept)) < len(xy)
        graph = SpotGraph(np.vstack([xy, beyond[kept]]))
        values = np.column_stack([is_spot, np.vstack([self.values, self.values[near[kept]]])])
        return Sites(graph.renumbered(), values[graph.rows].astype(np.float32))


def orthonormal(values: np.ndarray) -> np.ndarray:
    """Uncorrelated columns of unit length that span the same. Extreme rows are damped first."""
    values = np.tanh((values - values.mean(axis=0)) / np.maximum(2 * values.std(axis=0), 1e-12))
    left, sizes, _ = np.linalg.svd(values - values.mean(axis=0), full_matrices=False)
    return np.asarray(left[:, sizes > 1e-3 * sizes.max(initial=0)], np.float32)
