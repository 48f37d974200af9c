"""A colour for each spot, with what a legend needs to explain it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from napari_strata import slots
from napari_strata.preprocess.gene_index import GeneIndex
from napari_strata.render.colours import embedding_colours, label_colours, number_colours, palette

if TYPE_CHECKING:
    from anndata import AnnData


@dataclass(frozen=True)
class Colouring:
    title: str
    colours: np.ndarray
    values: pd.Series | None = None
    key: dict[str, str] | None = None  # each label's colour
    limits: tuple[float, float] | None = None  # the numbers at the two ends of the colour map
    xy: np.ndarray | None = None  # where the points are, if they are not the spots


def embedding_colouring(title: str, embedding: np.ndarray) -> Colouring:
    return Colouring(title, embedding_colours(embedding))


def number_colouring(title: str, values: np.ndarray, limits: tuple[float, float] | None = None) -> Colouring:
    """Without limits the top half percent is clipped, so that a few outliers do not darken the rest."""
    known = values[np.isfinite(values)]
    if limits is None and len(known):
        low, high = float(known.min()), float(np.quantile(known[:: len(known) // 50_000 + 1], 0.995))
        limits = low, high if high > low else float(known.max())
    limits = limits or (0, 1)
    return Colouring(title, number_colours(values, *limits), pd.Series(values), limits=limits)


def label_colouring(title: str, labels: pd.Series, saved: list[str] | None = None) -> Colouring:
    from matplotlib.colors import is_color_like, to_hex

    labels = labels.astype("category")
    names = list(map(str, labels.cat.categories))
    usable = saved is not None and len(saved) >= len(names) and all(map(is_color_like, saved))
    colours = [to_hex(colour) for colour in saved[: len(names)]] if saved and usable else palette(len(names))
    codes = labels.cat.codes.to_numpy()
    return Colouring(title, label_colours(codes, colours), labels, key=dict(zip(names, colours, strict=True)))


def column_colouring(section: AnnData, name: str) -> Colouring:
    """An ``obs`` column. Colours saved with it, as scanpy saves them, are honoured."""
    values = slots.column(section.obs, name)
    if values.dtype.kind in "fiu" and not slots.is_labelling(values):
        limits = (0, 1) if name.endswith("_confidence") else None
        return number_colouring(name, values.to_numpy(dtype=float, na_value=np.nan), limits)
    saved = section.uns.get(f"{name}_colors")
    return label_colouring(name, values, None if saved is None else list(saved))


def colouring_of(section: AnnData, name: str) -> Colouring:
    """A column, an embedding or a gene."""
    if name in section.obs:
        return column_colouring(section, name)
    if name in section.obsm:
        return embedding_colouring(name, slots.embedding(section, name))
    return gene_colouring(GeneIndex(section), name)


def gene_colouring(genes: GeneIndex, name: str) -> Colouring:
    return number_colouring(genes.title(name), genes[name])
