"""Domain numbers that stay put between runs."""

from __future__ import annotations

from itertools import count

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment

from napari_strata.numerics.agreement import contingency


def numbered(labels: np.ndarray, axis_positions: np.ndarray, earlier: pd.Series | None) -> tuple[np.ndarray, list[str]]:
    """Codes and category names: "1", "2", ... in order of each label's place on the main axis of expression.

    Where there are earlier domains, each new one takes the number of the one that it overlaps most.
    """
    present, labels = np.unique(labels, return_inverse=True)
    numbers: dict[int, int] = {}
    if earlier is not None and earlier.notna().any():
        codes, names = pd.factorize(earlier)
        overlap = contingency(labels, codes)
        for new, old in zip(*linear_sum_assignment(overlap, maximize=True), strict=True):
            if overlap[new, old] and str(names[old]) in map(str, range(1, labels.max() + 2)):
                numbers[new] = int(names[old])
    free = (number for number in count(1) if number not in numbers.values())
    for label in np.argsort(axis_positions[present]):
        if label not in numbers:
            numbers[label] = next(free)
    codes = np.array([numbers[label] - 1 for label in range(len(numbers))])
    return codes[labels], [str(number + 1) for number in range(len(numbers))]
