"""Numbers as people read them, each by its kind."""

from typing import Any

import numpy as np
import pandas as pd

SMALLEST_P = 1e-300  # below it a p-value underflows
_FORMATS = {
    **dict.fromkeys(("spots", "fragments", "counts", "genes", "rank", "k"), ",.0f"),
    **dict.fromkeys(("share", "artefact", "accuracy", "first_share", "second_share"), ".0%"),
    **dict.fromkeys(("coherence", "step", "log2_fold", "ari", "ari_passed"), ".2f"),
    "t": ",.1f",
}


def as_text(value: Any, column: str = "") -> str:
    """The name of the value's column says what kind of number it is. An ``area`` is in mm²."""
    if pd.isna(value):
        return ""
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if not isinstance(value, int | float | np.number):
        return str(value)
    if column in ("p_value", "p_adjusted"):
        return f"< {SMALLEST_P:.0e}" if value < SMALLEST_P else format(value, ".0e" if value < 0.001 else ".3f")
    if column == "area":
        return f"{value:{',.2f' if value >= 0.1 else '.3f'}} mm²"
    if column in _FORMATS:
        return format(value, _FORMATS[column])
    size = abs(float(value))
    if size >= 100 or isinstance(value, int | np.integer):
        return f"{value:,.0f}"
    return format(value, ".0e" if 0 < size < 5e-4 else ".3f")


def short(value: float) -> str:
    """Two or three digits, for an axis or a colour bar."""
    return format(value, ",.0f" if abs(value) >= 100 else ".3g" if abs(value) >= 10 else ".2g")


def scale_bar(at_most: float, microns: float) -> tuple[float, str]:
    """A round length in the scene's units, and its caption."""
    longest = at_most * microns
    steps = np.array([1, 2, 5]) * 10 ** np.floor(np.log10(longest))
    length = max(step for step in steps if step <= longest * (1 + 1e-9))
    return float(length / microns), f"{length / 1000:g} mm" if length >= 1000 else f"{length:g} µm"
