"""The section as a mapping keeps it."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse


@dataclass(frozen=True)
class Spots:
    """All but ``names`` is in the order of its spot graph."""

    names: np.ndarray
    rows: np.ndarray
    xy: np.ndarray
    counts: sparse.csr_array
    latent: np.ndarray
    spot_pca: np.ndarray
    presence: np.ndarray  # from 0 to 1: how surely the reference has cells like it
    mixed: bool  # whether a spot holds several cells
    sections: np.ndarray  # each spot's section by name; empty where there is only one

    def table(self, values: np.ndarray, columns: Iterable[Any] | None = None, *, every: bool = False) -> pd.DataFrame:
        """In the section's order, with NaN for spots that have no position and, unless ``every``, no counterpart."""
        known = slice(None) if every else self.presence > 0
        source = np.full(len(self.names), -1)
        source[self.rows[known]] = np.arange(len(self.rows))[known]
        whole = values.take(source, axis=0)
        whole[source < 0] = np.nan
        return pd.DataFrame(whole, self.index, None if columns is None else list(columns))

    @cached_property
    def index(self) -> pd.Index:
        return pd.Index(self.names, dtype=object)
