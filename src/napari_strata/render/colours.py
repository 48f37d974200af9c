"""Values to colours. Every function returns RGBA rows between 0 and 1, grey where a value is missing."""

from __future__ import annotations

import colorsys
from collections.abc import Sequence

import numpy as np

from napari_strata import slots

MISSING = (0.6, 0.6, 0.6, 1.0)
# Okabe and Ito's colour-blind-safe colours, then Paul Tol's; those nearest to H&E's pink come last.
PALETTE = (
    "#0072b2", "#e69f00", "#009e73", "#f0e442", "#56b4e9", "#d55e00", "#99ddbb", "#332288", "#999933",
    "#663300", "#117733", "#882255", "#aa4499", "#ffffff", "#cc79a7",
)  # fmt: skip
COLOUR_MAP = "viridis"
FIT_ROWS = 20_000


def palette(n: int) -> list[str]:
    """Distinct colours. The first ones stay the same however many are asked for."""
    golden = (5**0.5 - 1) / 2
    more = (colorsys.hsv_to_rgb(i * golden % 1, 0.55 + 0.2 * (i % 3), 0.95 - 0.3 * (i % 2)) for i in range(n))
    return [*PALETTE, *("#" + bytes(round(255 * part) for part in rgb).hex() for rgb in more)][:n]


def palette_keeping(names: Sequence[str], kept: dict[str, str]) -> list[str]:
    """A colour for each name: the one it has, or else the palette's."""
    return [kept.get(name, new) for name, new in zip(names, palette(len(names)), strict=True)]


def label_colours(codes: np.ndarray, colours: list[str]) -> np.ndarray:
    """Code -1 is missing."""
    table = [[*(part / 255 for part in bytes.fromhex(colour[1:7])), 1] for colour in colours]
    return np.array([*table, MISSING], dtype=np.float32).take(codes, axis=0)


def number_colours(values: np.ndarray, low: float, high: float) -> np.ndarray:
    from matplotlib import colormaps

    table = np.vstack([colormaps[COLOUR_MAP](np.arange(256)), MISSING]).astype(np.float32)
    levels = np.clip((values - low) * (255 / (high - low or 1)), 0, 255)
    return table.take(np.nan_to_num(levels, nan=256).astype(np.intp), axis=0)


def embedding_colours(embedding: np.ndarray) -> np.ndarray:
    """An embedding as red, green and blue. More than three dimensions give their principal components."""
    known = slots.complete(embedding)
    colours = np.tile(np.array(MISSING, np.float32), (len(embedding), 1))
    if not known.any() or not embedding.shape[1]:
        return colours
    values = embedding[known]
    step = len(values) // FIT_ROWS + 1
    if values.shape[1] > 3:
        axes = np.linalg.eigh(np.cov(values[::step], rowvar=False))[1][:, :-4:-1]
        values = values @ (axes * np.sign(axes[np.abs(axes).argmax(axis=0), range(3)]))
    low, high = np.quantile(values[::step], [0.01, 0.99], axis=0)
    colours[known, : values.shape[1]] = np.clip((values - low) / np.where(high > low, high - low, 1), 0, 1)
    return colours
