"""Draws the tree's borders again, from the top down.

Fine clusterings make a strip across each border, which merging gives whole to one side. Here each border is drawn by
the clusterings at the level where it appears.
"""

from __future__ import annotations

import numpy as np

from napari_strata.domains.tree import SMALLEST, Members, Tree, level_for, tree_of_leaves
from napari_strata.numerics.agreement import cluster_sums
from napari_strata.numerics.consensus import one_hot

MAJORITY = 0.1  # of the votes, by which a spot must belong elsewhere before it is moved


def with_sharp_borders(tree: Tree, leaves: np.ndarray, members: Members, anchor: int) -> tuple[Tree, np.ndarray]:
    """The cut into ``anchor`` domains is drawn at once, since the clusterings into fewer disagree on what to lump."""
    votes = {level: one_hot(labellings)[0] for level, labellings in members.items()}

    def chosen(k: int, rows: np.ndarray, sides: np.ndarray, n_sides: int) -> np.ndarray:
        """``sides`` is what the merging gave those rows, or -1."""
        level = level_for(members, k)
        theirs, lead = votes[level][rows], MAJORITY * len(members[level])
        sums, sizes = (part[1:] for part in cluster_sums(theirs, sides + 1, n_sides + 1))
        scores = theirs @ (sums / np.maximum(sizes, 1)[:, None]).T + lead * (sides[:, None] == np.arange(n_sides))
        return np.asarray(scores.argmax(axis=1))

    merged = tree.cut(anchor)[leaves]
    labels = chosen(anchor, np.arange(len(leaves)), merged, anchor)
    labels = labels if len(np.unique(labels)) == anchor else merged
    parents, number = list(tree.parents[:anchor]), np.arange(len(tree))  # each old leaf's new number
    for leaf in range(anchor, len(tree)):
        parent = number[leaf] = number[tree.parents[leaf]]
        rows = np.flatnonzero(labels == parent)
        merged = tree.cut(leaf + 1)[leaves[rows]]
        sides = np.select([merged == leaf, number[merged] == parent], [1, 0], -1)
        leaving = rows[chosen(leaf + 1, rows, sides, 2) == 1]
        if min(len(leaving), len(rows) - len(leaving)) >= SMALLEST:  # otherwise it was only a strip
            labels[leaving] = number[leaf] = len(parents)
            parents.append(parent)
    while len(parents) < len(tree):  # so that any number can still be asked for
        rows = np.flatnonzero(labels == (largest := np.bincount(labels).argmax()))
        in_order = rows[np.argsort(members[max(members)][0][rows], kind="stable")]
        labels[in_order[len(rows) // 2 :]] = len(parents)
        parents.append(largest)
    return tree_of_leaves(np.array(parents), labels, members), labels
