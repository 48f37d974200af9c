"""Evidence on whether groups of spots are samples that lie on each other, or parts of one tissue.

Cells keep their distance within a tissue, but not from another sample's. Neighbours within a tissue also have like
expression, whatever group they are in.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

from napari_strata.numerics.agreement import cluster_sums
from napari_strata.numerics.pca import principal_components
from napari_strata.spatial.graph import lattice_radius

NEIGHBOURS = 8
CLOSE = 0.05  # the share of a group's spots that have a fellow nearer than what counts as close
FEWEST_PAIRS, AVOIDED = 15, 0.35  # close pairs expected within groups, and the share of them that is found at most
INTERLEAVED = 0.15  # of the neighbours are in another group; along the borders of regions it is a tenth or less
ROOMY = 0.12  # of close pairs are twice as close: a quarter among random points, and next to none among cells
N_GENES, N_COMPONENTS = 500, 10
PATTERNED = 0.05  # a correlation between neighbours; below it, expression says nothing
ALIKE, UNRELATED = 0.8, 0.35  # across groups over within: optical planes reach 0.95, and sister sections 0.7
SEPARATE = 0.5  # the groups' squared distance over their spread; cell types pass it, and like samples stay under 0.2


class Likeness(NamedTuple):
    are_alike: bool  # neighbours in different groups, as much as those in one
    are_unlike: bool  # clearly less so
    are_unrelated: bool  # each group has a pattern of its own, though they consist of the same


class Overlap:
    """Of a few thousand spots. Those with different numbers in ``parts`` are known to be apart."""

    def __init__(self, xy: np.ndarray, parts: np.ndarray, expression: Callable[[], Any] = lambda: None) -> None:
        """``expression()`` gives their counts, or None."""
        self._xy, self._parts, self._expression = xy, parts, expression
        self._tree = self._tree_of(parts)
        distances, found = self._tree.query(self._tree.data, min(NEIGHBOURS + 1, len(xy)))
        self._nearest = distances[:, 1]
        pairs = np.array([np.repeat(np.arange(len(xy)), found.shape[1]), found.ravel()])
        self._pairs = pairs[:, (pairs[0] != pairs[1]) & (parts[pairs[0]] == parts[pairs[1]])]

    @property
    def repeated(self) -> float:
        """The share of the spots that have another at the very same place."""
        return float((self._nearest == 0).mean())

    @property
    def is_one_lattice(self) -> bool:
        return bool(np.quantile(self._nearest, 0.02) > 0.7 * np.median(self._nearest) > 0) and self.are_lattices(
            self._parts
        )

    @property
    def is_crowded(self) -> bool:
        """Whether spots come as close as random points do, which the cells of one plane cannot."""
        close = np.quantile(self._nearest, 0.1)
        return bool((self._nearest <= close / 2).sum() > ROOMY * (self._nearest <= close).sum())

    def are_lattices(self, groups: np.ndarray) -> bool:
        return lattice_radius(self._tree_of(groups)) is not None

    def mingling(self, groups: np.ndarray) -> float:
        """The share of neighbours that are in different groups."""
        return float(np.not_equal(*groups[self._pairs]).mean())

    def collide(self, groups: np.ndarray) -> bool:
        """Whether spots of different groups come closer than those of one group do."""
        within = self._tree_of(groups)
        close = 0.95 * np.quantile(within.query(within.data, 2)[0][:, 1], CLOSE)
        if not 0 < close < np.ptp(self._xy):
            return False
        probes = slice(None, None, len(groups) // 4000 + 1)
        same, every = (
            np.diff([0, *KDTree(tree.data[probes]).count_neighbors(tree, [close, 3 * close]) - len(groups[probes])])
            for tree in (within, self._tree)
        )
        expected = every[0] * same[1] / max(every[1], 1)
        return bool(expected >= FEWEST_PAIRS and same[0] < AVOIDED * expected)

    def likeness(self, groups: np.ndarray) -> Likeness:
        is_within = np.equal(*groups[self._pairs])
        if (values := self._components) is None or is_within.all() or not is_within.any():
            return Likeness(False, False, False)
        sums, sizes = cluster_sums(values, groups)
        means = sums / np.maximum(sizes, 1)[:, None]
        own = values - means[groups]
        spread = np.square(own).sum(axis=1).mean() + 1e-12
        products = np.einsum("ij,ij->i", *own[self._pairs]) / spread
        within, across = products[is_within].mean(), products[~is_within].mean()
        are_of_a_kind = 2 * means[sizes > 0].var(axis=0, ddof=1).sum() < SEPARATE * spread
        return Likeness(
            within > PATTERNED and across > ALIKE * within,
            within > PATTERNED and across <= ALIKE * within,
            within > PATTERNED and across < UNRELATED * within and are_of_a_kind,
        )

    @cached_property
    def _components(self) -> np.ndarray | None:
        if (given := self._expression()) is None or not given.shape[1]:
            return None
        values = sparse.csr_array(given, dtype=np.float32, copy=True)
        values.data = np.nan_to_num(values.data, posinf=0, neginf=0)
        values = values[:, np.argsort(-abs(values).sum(axis=0))[:N_GENES]]
        if values.min() >= 0:
            values = (sparse.diags_array(1 / np.maximum(values.sum(axis=1), 1e-9)) @ values).sqrt()
        return principal_components(values.astype(np.float32), N_COMPONENTS)

    def _tree_of(self, groups: np.ndarray) -> KDTree:
        """In which the groups of each part lie far from each other."""
        both = self._parts * (groups.max() + 1) + groups
        return KDTree(np.column_stack([self._xy, both * 10 * (np.ptp(self._xy) + 1)]), balanced_tree=False)
