"""A section in a few hundred tiles, so that the domains of a cohort too large for memory can be fitted together."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from napari_strata.core import slots
from napari_strata.preprocess.counts import counts_of
from napari_strata.preprocess.expression import scale_rows
from napari_strata.spatial.sections import sections_of
from napari_strata.spatial.spot_graph import SpotGraph

if TYPE_CHECKING:
    from anndata import AnnData

ROW = "row"  # in the section, of the spot nearest a tile's middle
DEEPEST = 5000  # counts in a tile, as in a good Visium spot; more would only make the table dense


def coarse(section: AnnData, n_tiles: int, seed: int) -> AnnData:
    """Each tile has its spots' summed counts. Unlike scattered patches, tiles miss no part of a small section."""
    from anndata import AnnData
    from scipy import sparse

    graph, expression, sections = SpotGraph.of(section), counts_of(section, "The section"), sections_of(section)
    tile = graph.tiles(np.sqrt(len(graph) / n_tiles)) if len(graph) > n_tiles else np.arange(len(graph))
    shape, sizes = (tile.max() + 1, section.n_obs), np.bincount(tile)
    members = sparse.csr_array((np.ones(len(tile), np.float32), (tile, graph.rows)), shape)
    middles = np.column_stack([np.bincount(tile, axis) / sizes for axis in graph.xy.T])
    by_nearness = np.lexsort((np.square(graph.xy - middles[tile]).sum(axis=1), tile))
    obs = pd.DataFrame({ROW: graph.rows[by_nearness[np.cumsum(sizes) - sizes]]}).rename(index=str)
    if sections is not None:
        obs[slots.SECTION] = sections[obs[ROW]]

    counts = members @ expression.values
    expected = scale_rows(counts, np.minimum(DEEPEST / np.maximum(counts.sum(axis=1), 1), 1))
    chances = (expected.data / counts.data).clip(0, 1)
    counts.data = np.random.default_rng(seed).binomial(np.rint(counts.data).astype(int), chances).astype(np.float32)
    counts.eliminate_zeros()
    return AnnData(sparse.csr_matrix(counts), obs, expression.var.copy(), obsm={slots.SPATIAL: middles})
