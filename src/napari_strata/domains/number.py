"""Suggests how many domains there are."""

from __future__ import annotations

import numpy as np
import pandas as pd

from napari_strata.numerics.agreement import adjusted_rand

MOST = 14  # each further number costs a clustering of every candidate, and few sections show more
SPOTS_PER_DOMAIN = 25  # the stability of smaller domains is mostly chance


def candidate_counts(n_spots: int) -> list[int]:
    return list(range(2, int(np.clip(n_spots // SPOTS_PER_DOMAIN, 2, MOST)) + 1))


def stability_curve(members: dict[int, list[np.ndarray]]) -> pd.Series:
    """For each number of domains, the mean ARI between labellings from different candidates and starts."""
    stability = {
        k: np.mean(
            [
                adjusted_rand(labels, labellings[(at - step) % len(labellings)])
                for at, labels in enumerate(labellings)
                for step in (1, 3, 7)
            ]
        )
        for k, labellings in members.items()
    }
    return pd.Series(stability, name="stability").rename_axis("n_domains")


def suggest(curve: pd.Series) -> int:
    """The most stable number, with a handicap for the smallest: two or three domains are stable almost anywhere."""
    return int((curve * (1 - 1 / curve.index**2)).idxmax())
