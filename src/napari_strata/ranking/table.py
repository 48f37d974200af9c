"""The table of a ranking."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd


@dataclass(frozen=True)
class Scored:
    """One candidate's row, published to the `Monitor` as soon as it is known."""

    key: str
    row: dict[str, Any]


def ranked(rows: dict[str, dict[str, Any]]) -> pd.DataFrame:
    """The rows as a table, best first. Equal scores go by name, so the order of the keys cannot matter."""
    keys = sorted(rows, key=lambda key: (-round(float(np.nan_to_num(rows[key]["score"], nan=-1e9)), 12), key))
    table = pd.DataFrame([rows[key] for key in keys], index=pd.Index(keys, name="embedding"))
    table["rank"] = np.arange(1, len(table) + 1)
    return table[["score", "rank", *table.columns.drop(["score", "rank", "reason"]), "reason"]]
