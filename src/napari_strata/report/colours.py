"""Values to colours. Every function returns RGBA rows between 0 and 1, grey where a value is missing."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cache

import numpy as np

from napari_strata.core.palette import MISSING

COLOUR_MAP = "viridis"


def label_colours(codes: np.ndarray, colours: Iterable[str]) -> np.ndarray:
    """Of ``#rrggbb`` or ``#rrggbbaa``. Code -1 is missing."""
    table = [[part / 255 for part in bytes.fromhex(f"{colour}ff"[1:9])] for colour in colours]
    return np.array([*table, MISSING], dtype=np.float32).take(codes, axis=0)


def number_colours(values: np.ndarray, low: float, high: float, tint: str = "") -> np.ndarray:
    levels = np.clip((values - low) * (255 / (high - low or 1)), 0, 255)
    levels[np.isnan(levels)] = 256
    return _ramp_and_grey(tint).take(levels.astype(np.intp), axis=0)


def ramp(tint: str = "") -> np.ndarray:
    """256 steps of the colour map, or from black to a tint."""
    return _ramp_and_grey(tint)[:-1]


@cache
def _ramp_and_grey(tint: str) -> np.ndarray:
    from matplotlib import colormaps
    from matplotlib.colors import to_rgba

    steps = np.linspace(to_rgba("black"), to_rgba(tint), 256) if tint else colormaps[COLOUR_MAP](np.arange(256))
    return np.vstack([steps, MISSING]).astype(np.float32)
