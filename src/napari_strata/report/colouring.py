"""A colour for each spot, with what a legend needs to explain it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from napari_strata.core import slots
from napari_strata.core.labelling import colours_of, shown_key
from napari_strata.core.palette import palette
from napari_strata.embeddings.rgb import embedding_colours
from napari_strata.preprocess.gene_index import GeneIndex
from napari_strata.report.captions import caption_of
from napari_strata.report.colours import label_colours, number_colours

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
    column: str = ""  # the one of ``obs`` that it shows, if any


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


def label_colouring(title: str, labels: pd.Series, colours: Sequence[str] | None = None) -> Colouring:
    labels = labels.astype("category")
    names = list(map(str, labels.cat.categories))
    colours = list(colours or palette(len(names)))
    codes = labels.cat.codes.to_numpy()
    return Colouring(title, label_colours(codes, colours), labels, key=dict(zip(names, colours, strict=True)))


def column_colouring(section: AnnData, name: str) -> Colouring:
    """An ``obs`` column, in the colours saved with it, and grey for the spots that are left out."""
    values, left_out = slots.column(section.obs, name), slots.left_out(section) & (name != slots.EXCLUDED)
    if values.dtype.kind in "fiu" and not slots.is_labelling(values):
        numbers = np.where(left_out, np.nan, values.to_numpy(dtype=float, na_value=np.nan))
        colouring = number_colouring(caption_of(name), numbers, (0, 1) if name.endswith("_confidence") else None)
    else:
        labels, colours = values.astype("category").mask(left_out), list(colours_of(section, name).values())
        colouring = label_colouring(caption_of(name), labels, colours)
    return replace(colouring, column=name)


def colouring_of(section: AnnData, name: str) -> Colouring:
    """A labelling with its corrections, another column, an embedding or a gene, without the spots that are left out."""
    if name in section.obs:
        return column_colouring(section, shown_key(section, name))
    left_out = slots.left_out(section)
    if name in section.obsm:
        return embedding_colouring(name, np.where(left_out[:, None], np.nan, slots.embedding(section, name)))
    genes = GeneIndex(section)
    return number_colouring(genes.title(name), np.where(left_out, np.nan, genes[name]))


def gene_colouring(genes: GeneIndex, name: str) -> Colouring:
    return number_colouring(genes.title(name), genes[name])
