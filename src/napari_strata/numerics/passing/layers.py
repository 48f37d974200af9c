"""MP-MIM's message passing over an embedding's own neighbour graph."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from functools import partial
from typing import Literal, get_args

import numpy as np
from numpy.typing import ArrayLike

from napari_strata.core.errors import StrataError, require_at_least, require_choice
from napari_strata.numerics.kernel import exp2, vector_kernel
from napari_strata.numerics.parallel import over_rows, parallel_map
from napari_strata.numerics.passing.graph import embedding_graph

Weighting = Literal["distance", "mean"]

ROWS_PER_CHUNK = 8192  # enough work to be worth a thread
TILE = 16  # rows that fill a vector register of float32
MOST_EXACT, LARGEST_BLOCK = 50_000, 12_000  # the exact search grows with the square of the spots


def message_passing(
    embedding: ArrayLike, *, k: int = 90, layers: int = 15, weighting: Weighting = "distance"
) -> np.ndarray:
    """Smooth an embedding over its pruned k-nearest-neighbour graph.

    Each layer sets ``h_i ← Σ_j softmax_j(‖h_i − h_j‖) h_j`` over spot i and its neighbours. Equal rows give equal
    results, and the order of the rows changes nothing. Above 50,000 spots, neighbours are sought within blocks of
    similar rows.

    Parameters
    ----------
    embedding
        Spots × dimensions.
    k
        Neighbours of each spot in the embedding, before pruning.
    layers
        How many times to smooth.
    weighting
        ``"distance"`` weighs far neighbours more, on purpose; ``"mean"`` weighs all equally.

    Returns
    -------
    The smoothed embedding, of the same shape.

    Examples
    --------
    >>> strata.message_passing([[0.0], [1.0], [5.0], [7.0]], k=1, layers=1, weighting="mean").ravel().round(3)
    array([0.5, 0.5, 6. , 6. ])
    """
    require_passing(k, layers, weighting)
    values = np.array(embedding, dtype=np.float64)
    if values.ndim != 2 or values.size == 0:
        raise StrataError(f"The embedding has shape {values.shape}; give a table of spots × dimensions.")
    if not np.isfinite(values).all():
        raise StrataError("The embedding holds NaN or infinite values; remove those spots first.")
    if layers == 0:
        return values
    passed = np.empty_like(values)
    blocks = _blocks(values, np.arange(len(values)))
    results = parallel_map(lambda rows: next(after_layers(values[rows], k, [layers], weighting)), blocks)
    for rows, result in zip(blocks, results, strict=True):
        passed[rows] = result
    return passed


def require_passing(k: int, layers: int, weighting: Weighting) -> None:
    require_choice("weighting", weighting, get_args(Weighting))
    require_at_least("k", k, 1)
    require_at_least("layers", layers, 0)


def after_layers(values: np.ndarray, k: int, layers: Collection[int], weighting: Weighting) -> Iterator[np.ndarray]:
    """The embedding after each of these numbers of layers, all from one graph and one run."""
    # Scaling by a power of two is exact, and keeps squared distances in range whatever the units.
    scale = 2.0 ** int(np.frexp(np.abs(values).max())[1] - 1)
    graph = embedding_graph(values.astype(np.float64) / scale, k)
    sharpness = np.float32(min(scale / np.log(2), 1e30) if weighting == "distance" else 0)
    centre = graph.points.mean(axis=0)
    state = np.ascontiguousarray((graph.points - centre).T, dtype=np.float32)
    passed = np.empty_like(state)
    layer = partial(_layer, state, passed, graph.starts, graph.targets, graph.weights, sharpness)
    for done in range(1, max(layers) + 1):
        over_rows(layer, state.shape[1], ROWS_PER_CHUNK)
        # Centring every layer keeps float32 precise while the points draw together.
        shift = passed.mean(axis=1)
        np.subtract(passed, shift[:, None], out=state)
        centre += shift
        if done in layers:
            yield np.asarray((state.T + centre).take(graph.point_of_spot, axis=0) * scale)


def _blocks(values: np.ndarray, rows: np.ndarray) -> list[np.ndarray]:
    """The rows, halved along the widest dimension until the search for neighbours is no longer too slow."""
    if len(values) <= MOST_EXACT or len(rows) <= LARGEST_BLOCK:
        return [rows]
    along = values[rows, values[rows].var(axis=0).argmax()]
    middle = np.median(along)
    lower = max(along < middle, along <= middle, key=lambda side: min(side.mean(), 1 - side.mean()))
    return [*_blocks(values, rows[lower]), *_blocks(values, rows[~lower])] if 0 < lower.sum() < len(rows) else [rows]


@vector_kernel
def _layer(
    state: np.ndarray,
    passed: np.ndarray,
    starts: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray,
    sharpness: np.float32,
    start: int,
    stop: int,
) -> None:
    """One layer for the rows from ``start`` to ``stop``, a tile at a time so that the inner loops are long."""
    widest = 0
    for first in range(start, stop, TILE):
        widest = max(widest, starts[min(first + TILE, stop)] - starts[first])
    values, pull = np.empty((len(state), widest), np.float32), np.empty(widest, np.float32)
    for first in range(start, stop, TILE):
        rows = min(TILE, stop - first)
        edges = slice(starts[first], starts[first + rows])
        neighbours, spots = targets[edges], weights[edges]
        bounds = (starts[first : first + rows + 1] - starts[first]).astype(np.uint64)
        for j in range(len(neighbours)):
            pull[j] = 0
        for axis in range(len(state)):
            for j in range(len(neighbours)):
                values[axis, j] = state[axis, neighbours[j]]
            for row in range(rows):
                own = state[axis, first + row]
                for j in range(bounds[row], bounds[row + 1]):
                    pull[j] += (values[axis, j] - own) ** 2
        for j in range(len(neighbours)):
            pull[j] = np.sqrt(pull[j])
        for row in range(rows):
            farthest = np.float32(0)
            for j in range(bounds[row], bounds[row + 1]):
                farthest = max(farthest, pull[j])
            for j in range(bounds[row], bounds[row + 1]):
                pull[j] -= farthest  # so that the softmax cannot overflow
        for j in range(len(neighbours)):
            pull[j] = spots[j] * exp2(sharpness * pull[j])
        for row in range(rows):
            total = np.float32(0)
            for j in range(bounds[row], bounds[row + 1]):
                total += pull[j]
            for axis in range(len(state)):
                weighted = np.float32(0)
                for j in range(bounds[row], bounds[row + 1]):
                    weighted += pull[j] * values[axis, j]
                passed[axis, first + row] = weighted / total
