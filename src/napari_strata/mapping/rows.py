"""Which cells and spots the networks train on, and the cells' batches."""

from __future__ import annotations

import numpy as np
import pandas as pd

from napari_strata.core import slots
from napari_strata.core.errors import StrataError

MOST_ROWS, FEWEST_ROWS = 12_000, 20  # training sees no more in its steps; fewer cannot fill a neighbourhood


def training_rows(depth: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return np.sort(rng.permutation(np.flatnonzero(depth > 0))[:MOST_ROWS])


def require_enough(depth: np.ndarray, what: str) -> None:
    if (n := (depth > 0).sum()) < FEWEST_ROWS:
        raise StrataError(f"There are only {n} {what}; {FEWEST_ROWS} are needed.")


def even_sample(depth: np.ndarray, most: int) -> np.ndarray:
    """Of the rows that have counts. It needs no seed."""
    filled = np.flatnonzero(depth > 0)
    return filled[:: (len(filled) - 1) // most + 1]


def batches_of(obs: pd.DataFrame, key: str | None) -> np.ndarray | None:
    if key is None:
        return None
    codes = pd.factorize(slots.column(obs, key, "The reference"), use_na_sentinel=False)[0]
    if codes.max() * 5 > len(codes):
        raise StrataError(f"obs[{key!r}] has {codes.max() + 1} values; choose a column that groups the cells.")
    return np.asarray(codes)
