"""Which cells and spots the networks train on, and the cells' batches."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from napari_strata.core import slots
from napari_strata.core.errors import StrataError

if TYPE_CHECKING:
    from anndata import AnnData

MOST_ROWS, FEWEST_ROWS = 12_000, 20  # training sees no more in its steps; fewer cannot fill a neighbourhood


def training_rows(depth: np.ndarray, what: str, rng: np.random.Generator) -> np.ndarray:
    filled = np.flatnonzero(depth > 0)
    if len(filled) < FEWEST_ROWS:
        raise StrataError(f"There are only {len(filled)} {what}; {FEWEST_ROWS} are needed.")
    return np.sort(rng.permutation(filled)[:MOST_ROWS])


def batches_of(cells: AnnData, key: str | None) -> np.ndarray | None:
    if key is None:
        return None
    codes = pd.factorize(slots.column(cells.obs, key, "The reference"), use_na_sentinel=False)[0]
    if codes.max() * 5 > len(codes):
        raise StrataError(f"obs[{key!r}] has {codes.max() + 1} values; choose a column that groups the cells.")
    return np.asarray(codes)
