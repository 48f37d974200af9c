"""Samples of a large section in which spots keep their neighbours."""

import numpy as np

_EVEN_SPREAD = (0.7548776662, 0.5698402910)  # the plastic number's inverse powers, whose multiples never line up


def in_patches(xy: np.ndarray, share: float, side: float, turn: int = 0) -> np.ndarray:
    """A mask of square patches, spread evenly, that hold about this share of the spots. Each ``turn`` takes others."""
    turns = ((xy - xy.min(axis=0)) // side @ _EVEN_SPREAD + turn * _EVEN_SPREAD[0]) % 1
    return np.asarray(turns <= np.quantile(turns, share))
