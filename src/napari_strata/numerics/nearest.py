"""Nearest neighbours in a latent space, a block at a time, so that no cells × spots matrix exists."""

from __future__ import annotations

import numpy as np
from scipy import sparse

from napari_strata.core.progress import track
from napari_strata.numerics.kernel import vector_kernel
from napari_strata.numerics.parallel import over_rows, serial_blas

PAIRS_PER_BLOCK = 2_000_000  # 8 MB of scores, which stay in the cache
GLANCE = 32  # scores checked at once with vector instructions
MOST_EXACT, SAMPLED_ALIKE = 40_000, 10_000  # rows; the search is quadratic


def unit_rows(values: np.ndarray) -> np.ndarray:
    return np.asarray(values / (np.linalg.norm(values, axis=1, keepdims=True) + 1e-9))


@serial_blas
def nearest(queries: np.ndarray, among: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    """Each query's k most similar rows by cosine, best first, as similarities and positions."""
    ours, theirs = (unit_rows(values).astype(np.float32, copy=False) for values in (queries, among))
    shape = len(queries), min(k, len(among))
    similarity, positions = np.full(shape, -2, np.float32), np.zeros(shape, np.int32)

    def search(start: int, stop: int) -> None:
        _keep_best(ours[start:stop] @ theirs.T, similarity[start:stop], positions[start:stop])

    over_rows(search, len(queries), max(PAIRS_PER_BLOCK // len(among), 64))
    return similarity, positions


def look_alikes(values: np.ndarray, k: int) -> np.ndarray:
    """The positions of each row's most similar rows, itself first. In a large table they come from a sample of it."""
    n, positions = len(values), np.empty((len(values), min(k, len(values))), np.int32)
    step = 1 if n <= MOST_EXACT else n // SAMPLED_ALIKE + 1
    for first in track(range(step), "Finding similar spots"):
        positions[first::step] = first + step * nearest(values[first::step], values[first::step], k)[1]
    return positions


def averaging(positions: np.ndarray, n_among: int) -> sparse.csr_array:
    """``averaging(...) @ values`` is the mean over each query's neighbours."""
    k = positions.shape[1]
    parts = np.full(positions.size, 1 / k, np.float32), positions.ravel(), np.arange(0, positions.size + 1, k)
    return sparse.csr_array(parts, shape=(len(positions), n_among))


@vector_kernel
def _keep_best(scores: np.ndarray, best: np.ndarray, positions: np.ndarray) -> None:
    last = best.shape[1] - 1
    for row in range(len(scores)):
        for first in range(0, scores.shape[1], GLANCE):
            part, least, any_better = scores[row, first : first + GLANCE], best[row, last], 0
            for j in range(len(part)):
                any_better += part[j] > least
            for j in range(len(part) if any_better else 0):
                if part[j] > best[row, last]:
                    place = last
                    while place and best[row, place - 1] < part[j]:
                        best[row, place], positions[row, place] = best[row, place - 1], positions[row, place - 1]
                        place -= 1
                    best[row, place], positions[row, place] = part[j], first + j
