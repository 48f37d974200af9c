"""Nearest neighbours in a latent space, a block at a time, so that no cells × spots matrix exists."""

from __future__ import annotations

import numpy as np
import torch
from scipy import sparse

from napari_strata.mapping.features import unit_rows
from napari_strata.progress import checkpoint

PAIRS_PER_BLOCK = 8_000_000


def nearest(queries: np.ndarray, among: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    """Each query's k most similar rows by cosine, best first, as similarities and positions."""
    ours, theirs = (torch.tensor(unit_rows(values), dtype=torch.float32) for values in (queries, among))
    shape = len(queries), min(k, len(among))
    similarity, positions = np.empty(shape, np.float32), np.empty(shape, np.int32)
    step = PAIRS_PER_BLOCK // len(among) + 1
    for start in range(0, len(queries), step):
        checkpoint()
        block = slice(start, start + step)
        similarity[block], positions[block] = (part.numpy() for part in (ours[block] @ theirs.T).topk(shape[1]))
    return similarity, positions


def averaging(positions: np.ndarray, n_among: int) -> sparse.csr_array:
    """``averaging(...) @ values`` is the mean over each query's neighbours."""
    k = positions.shape[1]
    parts = np.full(positions.size, 1 / k, np.float32), positions.ravel(), np.arange(0, positions.size + 1, k)
    return sparse.csr_array(parts, shape=(len(positions), n_among))
