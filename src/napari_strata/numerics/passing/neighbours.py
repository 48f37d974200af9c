"""Exact nearest neighbours among weighted points, by vectorised scans of a k-d tree's leaves.

Points that tie for the last of the k places share it, so the result cannot depend on their order.
"""

from __future__ import annotations

from functools import partial
from typing import NamedTuple

import numpy as np

from napari_strata.numerics.kernel import kernel, vector_kernel
from napari_strata.numerics.parallel import over_rows

LEAF = 32  # small enough to prune well, and large enough for vector instructions
DISTANCES_PER_CHUNK = 200_000_000  # small enough that Cancel is prompt in any number of dimensions


class Neighbours(NamedTuple):
    """Each point's kept neighbours, itself included, one point after another."""

    degrees: np.ndarray
    targets: np.ndarray
    reach: np.ndarray  # the squared distance up to which a point keeps its neighbours
    last_share: np.ndarray  # the share of an edge that goes to those exactly that far away


def tree_order(points: np.ndarray) -> np.ndarray:
    """An order in which each run of `LEAF` points is a leaf of a k-d tree."""
    order = np.arange(len(points))
    for level in range(((len(points) - 1) // LEAF).bit_length(), 0, -1):
        size, placed = LEAF << level, points.take(order, axis=0)
        rows, starts = np.arange(len(points)), np.arange(0, len(points), size)
        spread = np.maximum.reduceat(placed, starts) - np.minimum.reduceat(placed, starts)
        node = rows // size
        along_widest = placed[rows, spread.argmax(axis=1)[node]]
        order = order[np.argsort(node + along_widest / (4 * np.abs(along_widest).max() or 1))]
    return order


def pruned_neighbours(points: np.ndarray, counts: np.ndarray, k: int) -> Neighbours:
    """The k nearest spots, less those beyond their mean distance plus one standard deviation.

    The points are distinct and in `tree_order`; ``counts`` says how many spots each stands for.
    """
    padding = -len(points) % LEAF  # repeats the last point with a count of zero, so every leaf is full
    leaves = np.pad(points, [(0, padding), (0, 0)], mode="edge").reshape(-1, LEAF, points.shape[1])
    boxes = np.ascontiguousarray([leaves.min(axis=1).T, leaves.max(axis=1).T])
    leaves = np.ascontiguousarray(leaves.transpose(0, 2, 1))
    places = min(k + 1, int(counts.sum()))
    search = partial(_search, points, leaves, boxes, np.pad(counts, (0, padding)), places)
    chunks = over_rows(search, len(points), max(DISTANCES_PER_CHUNK // points.size, 256))
    return Neighbours(*(chunks[0] if len(chunks) == 1 else map(np.concatenate, zip(*chunks, strict=True))))


@kernel
def _search(
    points: np.ndarray, leaves: np.ndarray, boxes: np.ndarray, counts: np.ndarray, places: int, start: int, stop: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    rows, room = stop - start, len(counts) + LEAF
    degrees, reach, last_share = np.empty(rows, np.int64), np.empty(rows), np.empty(rows)
    targets = np.empty(rows * places + room, np.uint32)
    found, squares, spots = np.empty(room, np.uint32), np.empty(room), np.empty(room)
    gaps, scratch = np.empty(len(leaves)), np.empty(LEAF)
    edges, limit = 0, 0.0
    for row in range(rows):
        point = points[start + row]
        _gaps_to_boxes(point, boxes, gaps)
        while True:
            size = _within(point, leaves, gaps, limit, found, squares, scratch)
            total = 0
            for j in range(size):
                spots[j] = counts[found[j]]
                total += counts[found[j]]
            if total >= places:
                break
            limit = _wider(limit, gaps)
        padded = size + -size % LEAF  # whole vectors are faster than a loop's remainder
        for j in range(size, padded):
            squares[j], spots[j] = limit, 0.0

        last, inside, tied = _last_place(squares, spots, padded, places, limit, total)
        cut = _outlier_cut(squares, spots, padded, last, places - inside, places - 1)
        kept = min(last, cut)
        reach[row], last_share[row] = kept, (places - inside) / tied if last <= cut else 1.0
        limit = last * 1.35  # the next point lies close by, so this is a good first guess

        if edges + size > len(targets):  # only ties give a point more than k edges
            targets = np.concatenate((targets, targets))
        first = edges
        for j in range(size):
            targets[np.uint64(edges)] = found[j]
            edges += (squares[j] <= kept) & (spots[j] > 0)
        degrees[row] = edges - first
    return degrees, targets[:edges], reach, last_share


@kernel
def _gaps_to_boxes(point: np.ndarray, boxes: np.ndarray, gaps: np.ndarray) -> None:
    """The squared distance from the point to each leaf's bounding box."""
    for leaf in range(len(gaps)):
        gaps[leaf] = 0.0
    for axis in range(len(point)):
        value = point[axis]
        for leaf in range(len(gaps)):
            gap = max(boxes[0, axis, leaf] - value, value - boxes[1, axis, leaf], 0.0)
            gaps[leaf] += gap * gap


@kernel
def _within(
    point: np.ndarray,
    leaves: np.ndarray,
    gaps: np.ndarray,
    limit: float,
    found: np.ndarray,
    squares: np.ndarray,
    scratch: np.ndarray,
) -> int:
    """Collect the points no farther than the squared distance ``limit``, and return how many."""
    size, width = 0, leaves.shape[2]
    for leaf in range(len(gaps)):
        if gaps[leaf] > limit:
            continue
        for j in range(width):
            scratch[j] = 0.0
        for axis in range(len(point)):
            value = point[axis]
            for j in range(width):
                step = leaves[leaf, axis, j] - value
                scratch[j] += step * step
        for j in range(LEAF):
            found[np.uint64(size)], squares[np.uint64(size)] = leaf * LEAF + j, scratch[j]
            size += scratch[j] <= limit
    return size


@kernel
def _wider(limit: float, gaps: np.ndarray) -> float:
    if limit > 0:
        return max(limit * 1.6, 1e-300)
    nearest_box = 1e300
    for gap in gaps:
        if 0 < gap < nearest_box:
            nearest_box = gap
    return nearest_box


@vector_kernel
def _last_place(
    squares: np.ndarray, spots: np.ndarray, size: int, places: int, limit: float, total: int
) -> tuple[float, float, float]:
    """The squared distance of the last place, and the spots nearer than it and at it."""
    low, high, before_low, up_to_high = 0.0, limit, 0.0, float(total)
    while low < high:
        share = min(max((places - before_low) / (up_to_high - before_low), 0.1), 0.9)
        guess = low + share * (high - low)
        guess = guess if guess < high else low
        count, below, above = 0.0, low, high
        for j in range(size):
            near = squares[j] <= guess
            count += spots[j] if near else 0.0
            below = max(below, squares[j] if near else low)
            above = min(above, high if near else squares[j])
        if count < places:
            low, before_low = above, count
        else:
            low, high, up_to_high = below if count == places else low, below, count
    inside = tied = 0.0
    for j in range(size):
        inside += spots[j] if squares[j] < low else 0.0
        tied += spots[j] if squares[j] == low else 0.0
    return low, inside, tied


@vector_kernel
def _outlier_cut(squares: np.ndarray, spots: np.ndarray, size: int, last: float, at_last: float, k: int) -> float:
    """The square of the mean plus one standard deviation of the k distances."""
    total, total_square = at_last * np.sqrt(last), at_last * last
    for j in range(size):
        count = spots[j] if squares[j] < last else 0.0
        total += count * np.sqrt(squares[j])
        total_square += count * squares[j]
    mean = total / max(k, 1)
    cut = mean + np.sqrt(max(total_square / max(k, 1) - mean * mean, 0.0))
    return float(cut * cut * (1 + 1e-9))  # a distance that equals the cut stays in, whatever the rounding
