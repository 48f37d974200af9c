"""Values to colours. Every function returns RGBA rows between 0 and 1, grey where a value is missing."""

from __future__ import annotations

import numpy as np

from napari_strata.core.palette import MISSING

COLOUR_MAP = "viridis"


def label_colours(codes: np.ndarray, colours: list[str]) -> np.ndarray:
    """Code -1 is missing."""
    table = [[*(part / 255 for part in bytes.fromhex(colour[1:7])), 1] for colour in colours]
    return np.array([*table, MISSING], dtype=np.float32).take(codes, axis=0)


def number_colours(values: np.ndarray, low: float, high: float) -> np.ndarray:
    from matplotlib import colormaps

    table = np.vstack([colormaps[COLOUR_MAP](np.arange(256)), MISSING]).astype(np.float32)
    levels = np.clip((values - low) * (255 / (high - low or 1)), 0, 255)
    return table.take(np.nan_to_num(levels, nan=256).astype(np.intp), axis=0)
