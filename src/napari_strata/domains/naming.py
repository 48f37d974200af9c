"""Domain numbers that stay put between runs."""

from __future__ import annotations

from itertools import count

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment

from napari_strata.numerics.agreement import contingency


def numbered(labels: np.ndarray, axis_positions: np.ndarray, earlier: pd.Series | None) -> list[int]:
    """Each label's number, from 1, in order of its place on the main axis of expression.

    Where there are earlier domains, each new one takes the number of the one that it overlaps most.
    """
    numbers: dict[int, int] = {}
    if earlier is not None and earlier.notna().any():
        codes, names = pd.factorize(earlier)
        overlap = contingency(labels, codes)
        for new, old in zip(*linear_sum_assignment(overlap, maximize=True), strict=True):
            if overlap[new, old] and str(names[old]) in map(str, range(1, labels.max() + 2)):
                numbers[new] = int(names[old])
    free = (number for number in count(1) if number not in numbers.values())
    for label in np.argsort(axis_positions):
        if label not in numbers:
            numbers[label] = next(free)
    return [numbers[label] for label in range(len(numbers))]
