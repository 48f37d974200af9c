"""The section as a mapping keeps it."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.spatial import KDTree

from napari_strata.core import slots
from napari_strata.io.scale import grid_of, microns_per_unit
from napari_strata.spatial.sections import sections_of
from napari_strata.spatial.spacing import MEASURED_SPOTS, typical_spots
from napari_strata.spatial.spot_graph import SpotGraph

if TYPE_CHECKING:
    from anndata import AnnData


LARGEST_CELL = 40  # µm between neighbours; a Visium spot is 100 from the next
MANY_CELLS = 8  # imaging gave a cell up to four times the counts of a reference
UNEVEN = 1.12  # beads and warped arrays stay under 1.09, and the cells of six sections exceed 1.16


@dataclass(frozen=True)
class Spots:
    """All but ``names`` is in the order of its spot graph."""

    names: np.ndarray
    rows: np.ndarray
    xy: np.ndarray
    counts: sparse.csr_array  # of the shared genes
    mixed: bool  # whether a spot may hold several cells
    sections: np.ndarray  # each spot's section by name; empty where there is only one

    def table(self, values: np.ndarray, columns: Iterable[Any] | None = None, known: Any = slice(None)) -> pd.DataFrame:
        """In the section's order, with NaN for spots that have no position or are not in the mask ``known``."""
        source = np.full(len(self.names), -1)
        source[self.rows[known]] = np.arange(len(self.rows))[known]
        whole = values.take(source, axis=0)
        whole[source < 0] = np.nan
        return pd.DataFrame(whole, self.index, None if columns is None else list(columns))

    @cached_property
    def index(self) -> pd.Index:
        return pd.Index(self.names, dtype=object)

    @cached_property
    def depth(self) -> np.ndarray:
        return np.asarray(self.counts.sum(axis=1))

    @cached_property
    def graph(self) -> SpotGraph:
        return SpotGraph(self.xy, pd.factorize(self.sections)[0] if len(self.sections) else None)


def hold_several_cells(section: AnnData, graph: SpotGraph, cells_worth: float) -> bool:
    """Whether spots are large, or cover the tissue evenly, as beads and bins do and cells do not.

    Where the scale is unknown, they are large if their counts are worth many of the reference's cells. How mixed the
    counts look cannot settle it: on another platform, single cells look as mixed as small spots do.
    """
    largest = max(graph.spots_by_section, key=len)
    xy, grid, sections = graph.xy[largest], grid_of(section), sections_of(section)
    name = slots.library_name(section) if sections is None else sections[graph.rows[largest[0]]]
    microns = microns_per_unit(
        xy, slots.libraries(section).get(name or "", {}), None if grid is None else grid[graph.rows[largest]]
    )
    if microns * graph.spacing > LARGEST_CELL if microns else cells_worth > MANY_CELLS:
        return True
    placed = typical_spots(xy)
    if len(placed) <= 11:
        return True
    reach = KDTree(placed).query(placed[:: len(placed) // MEASURED_SPOTS + 1], range(6, 12))[0].mean(axis=1)
    crowded, usual = np.quantile(reach, [0.1, 0.4])  # low quantiles, which holes and edges do not touch
    return bool(usual < UNEVEN * crowded)
