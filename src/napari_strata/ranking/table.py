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
    scores = {key: round(row["score"], 12) if np.isfinite(row["score"]) else -np.inf for key, row in rows.items()}
    keys = sorted(rows, key=lambda key: (bool(rows[key]["reason"]), -scores[key], key))
    table = pd.DataFrame([rows[key] for key in keys], index=pd.Index(keys, name="embedding"))
    table["rank"] = np.arange(1, len(table) + 1)
    return table[["score", "rank", *table.columns.drop(["score", "rank", "reason"]), "reason"]]
