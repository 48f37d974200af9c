"""A hierarchy of domains, from many clusterings at many numbers of clusters."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from napari_strata.core import slots
from napari_strata.numerics.agreement import cluster_sums
from napari_strata.numerics.consensus import one_hot
from napari_strata.numerics.kmeans import kmeans

FRAGMENTS = 200  # groups of spots that the clusterings treat alike; so fine that one seldom straddles a border
SKETCH = 48  # random dimensions that keep the distances between the spots' votes well enough to form them
LEVEL_WIDTH = 0.3  # in the log of the number of clusters: a merge heeds clusterings within about a third of its level
SMALLEST = 5  # spots; fewer are a speck, and are merged before anything else
FINE = 16  # clusters; at so many, a domain that mixes two tissues is no longer kept whole

Members = dict[int, list[np.ndarray]]  # for each number of clusters, several labellings


@dataclass(frozen=True)
class Tree:
    """Leaves are in the order in which they split off, so the first k of them stand for the k domains."""

    parents: np.ndarray  # the leaf that each split from, which is always an earlier one
    likeness: np.ndarray  # leaves × leaves: how often fine clusterings put their spots together

    def __len__(self) -> int:
        return len(self.parents)

    def cut(self, k: int) -> np.ndarray:
        """Each leaf's domain, of k."""
        owners = np.arange(len(self))
        for leaf in range(k, len(self)):
            owners[leaf] = owners[self.parents[leaf]]
        return owners


def level_for(members: Members, k: int) -> int:
    """The coarsest clusterings into k or more, or else the finest there are."""
    return min((level for level in members if level >= k), default=max(members))


def grow_tree(members: Members, seed: int) -> tuple[Tree, np.ndarray]:
    """By average linkage on how often two spots share a cluster. Also returns each spot's leaf."""
    fragment, levels = _fragments(members, seed), np.array(list(members))
    sizes = np.bincount(fragment).astype(np.float64)
    likeness = np.array([_likeness(labellings, fragment) for labellings in members.values()], np.float32)
    owner, is_alive = np.arange(len(sizes)), np.ones(len(sizes), bool)
    leaf_of_fragment, merges = owner.copy(), []
    for level in range(len(sizes) - 1, 0, -1):
        weights = np.exp(-np.square(np.log(levels / min(level, levels.max())) / LEVEL_WIDTH) / 2) + 1e-4
        votes = np.tensordot(weights.astype(np.float32), likeness, 1)
        kept, gone = _closest(votes, sizes, is_alive)
        shares = sizes[[kept, gone]] / sizes[[kept, gone]].sum()
        likeness[:, kept] = shares[0] * likeness[:, kept] + shares[1] * likeness[:, gone]
        likeness[:, :, kept] = shares[0] * likeness[:, :, kept] + shares[1] * likeness[:, :, gone]
        sizes[kept], is_alive[gone], owner[owner == gone] = sizes[kept] + sizes[gone], False, kept
        if level >= slots.MOST_LABELS:
            leaf_of_fragment = owner.copy()
        else:
            merges.append((kept, gone))
    in_order = [owner[0], *(gone for _, gone in reversed(merges))]
    number = np.zeros(len(sizes), np.int64)
    number[in_order] = np.arange(len(in_order))
    parents = number[[owner[0], *(kept for kept, _ in reversed(merges))]]
    return tree_of_leaves(parents, leaves := number[leaf_of_fragment[fragment]], members), leaves


def tree_of_leaves(parents: np.ndarray, leaves: np.ndarray, members: Members) -> Tree:
    return Tree(parents, _likeness(members[min(members, key=lambda level: abs(level - FINE))], leaves))


def _fragments(members: Members, seed: int) -> np.ndarray:
    votes = one_hot([labels for labellings in members.values() for labels in labellings])[0]
    if votes.shape[0] <= FRAGMENTS:
        return np.arange(votes.shape[0])
    sketch = votes @ np.random.default_rng(seed).standard_normal((votes.shape[1], SKETCH), np.float32)
    return np.unique(kmeans(sketch, FRAGMENTS, seed=seed, starts=1, tolerance=1e-3), return_inverse=True)[1]


def _likeness(labellings: list[np.ndarray], groups: np.ndarray) -> np.ndarray:
    """Groups × groups: the chance that a spot of each are in one cluster."""
    sums, sizes = cluster_sums(one_hot(labellings)[0], groups)
    shares = sums / sizes[:, None].astype(np.float32)
    return np.asarray(shares @ shares.T / len(labellings))


def _closest(likeness: np.ndarray, sizes: np.ndarray, is_alive: np.ndarray) -> tuple[int, int]:
    """The pair to merge, the larger first."""
    likeness = np.where(np.outer(is_alive, is_alive), likeness, -1)
    np.fill_diagonal(likeness, -1)
    if (is_speck := is_alive & (sizes < SMALLEST)).any():
        likeness[~is_speck] = -1
    first, second = sorted(divmod(int(likeness.argmax()), len(sizes)), key=lambda each: -sizes[each])
    return first, second
