"""A colour for each spot, with what a legend needs to explain it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from napari_strata.core.palette import MISSING, palette
from napari_strata.report.colours import label_colours, number_colours

BRIGHTEST = 0.995  # the quantile at the top of the colour map, so that a few outliers do not darken the rest
MOST_SORTED = 50_000  # spots; enough for that quantile
EMBEDDING_KEY = "Alike in colour, alike in the embedding"


class Subject(NamedTuple):
    """Something of a section's that it can be coloured by."""

    kind: str  # "labels", "measure", "depth", "gene", "embedding", or of a mapping "share", "pies" or "imputed"
    name: str


@dataclass(frozen=True, eq=False)
class Colouring:
    """Labels have a ``key``, numbers have ``limits``, a blend has ``parts``, and an embedding has its ``rgba``."""

    title: str
    values: pd.Series | None = None
    key: dict[str, str] | None = None  # each label's colour
    hidden: frozenset[str] = frozenset()  # labels
    limits: tuple[float, float] | None = None  # the numbers at the two ends of the colour map
    unit: str = ""
    tint: str = ""  # in a blend, numbers run from black to this
    hides_zeros: bool = False
    parts: tuple[Colouring, ...] = ()
    rgba: np.ndarray | None = None
    wedges: np.ndarray | None = None  # spots × the labels of the key: shares, drawn as pies where there is room
    xy: np.ndarray | None = None  # where the points are, if they are not the spots
    subject: Subject | None = None  # None for a result that the section does not keep

    @property
    def name(self) -> str:
        """Unlike the title, it stays the same when labels are corrected."""
        return self.subject.name if self.subject else self.title

    @property
    def scales(self) -> tuple[Colouring, ...]:
        """What needs a colour bar."""
        return (self,) if self.limits else self.parts

    @property
    def key_colours(self) -> np.ndarray:
        return label_colours(np.arange(len(self.key or ())), self._shown_colours())

    def _shown_colours(self) -> list[str]:
        return [colour + "00" * (label in self.hidden) for label, colour in (self.key or {}).items()]

    @cached_property
    def colours(self) -> np.ndarray:
        if self.rgba is not None:
            return self.rgba
        if self.values is None:
            return _blended(self.parts)
        if self.key is not None:
            return label_colours(self.values.cat.codes.to_numpy(), self._shown_colours())
        assert self.limits is not None
        rgba = number_colours(numbers := self.values.to_numpy(), *self.limits, self.tint)
        if self.hides_zeros:
            rgba[:, 3] = numbers != 0
        return rgba


def number_colouring(
    title: str, values: np.ndarray, limits: tuple[float, float] | None = None, unit: str = ""
) -> Colouring:
    if limits is None and len(known := values[np.isfinite(values)]):
        sample = np.sort(known[:: len(known) // MOST_SORTED + 1])
        low, high = float(known.min()), float(sample[int(BRIGHTEST * len(sample))])
        limits = low, high if high > low else float(known.max())
    return Colouring(title, pd.Series(values, copy=False), limits=limits or (0, 1), unit=unit)


def label_colouring(title: str, labels: pd.Series, colours: Sequence[str] | None = None) -> Colouring:
    labels = labels.astype("category")
    names = list(map(str, labels.cat.categories))
    return Colouring(title, labels, key=dict(zip(names, colours or palette(len(names)), strict=True)))


def _blended(parts: Sequence[Colouring]) -> np.ndarray:
    """Each part has channels of its own, so the brightest value is their sum."""
    colours: np.ndarray = np.maximum.reduce([part.colours for part in parts])
    assert parts[0].values is not None
    colours[parts[0].values.isna()] = MISSING
    return colours
