"""Where a labelling is least sure, and where values are locally smooth."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from napari_strata.core import slots
from napari_strata.core.labelling import column_or_empty, labelling_of, labels_of
from napari_strata.spatial.smoothing import diffuse
from napari_strata.spatial.spot_graph import SpotGraph

if TYPE_CHECKING:
    from anndata import AnnData

DOUBTFUL_SHARE = 0.1  # of the section: about as much as a person will look through


def doubtful_regions(section: AnnData, key: str | None = None) -> list[np.ndarray]:
    """Find the connected areas in the least confident tenth of the section.

    Where a labelling has no confidence, a spot's is the share of its neighbours that have its label. Spots that
    were corrected by hand count as sure.

    Parameters
    ----------
    section
        It is not changed.
    key
        The labelling; by default the domains. Its confidence is ``obs[f"{key}_confidence"]``.

    Returns
    -------
    The rows of each area, most doubt first.

    Examples
    --------
    >>> section = strata.simulate_section(n_spots=300)
    >>> worst = section[strata.doubtful_regions(section, "domain")[0]]
    """
    labels, labelling, spot_graph = labels_of(section, key), labelling_of(section, key), SpotGraph.of(section)
    codes = labels.codes[spot_graph.rows]
    if labelling.confidence_key in section.obs:
        confidence = section.obs[labelling.confidence_key].to_numpy(float, na_value=np.nan)[spot_graph.rows]
        is_corrected = column_or_empty(section, labelling.edit_key).codes[spot_graph.rows] >= 0
        confidence = np.where(is_corrected | np.isnan(confidence), 1, confidence)
    else:
        spot, neighbour = spot_graph.edges
        differs = (codes[spot] != codes[neighbour]) & (codes[spot] >= 0) & (codes[neighbour] >= 0)
        n_neighbours = np.bincount(spot, minlength=len(codes))
        confidence = 1 - np.bincount(spot, differs, len(codes)) / np.maximum(n_neighbours, 1)
    doubt = diffuse(spot_graph.average, 1 - confidence, 1)
    is_doubtful = doubt > np.quantile(doubt, 1 - DOUBTFUL_SHARE)
    doubts = pd.Series(doubt[is_doubtful], spot_graph.rows[is_doubtful])
    areas = [area for _, area in doubts.groupby(spot_graph.pieces(is_doubtful)[is_doubtful])]
    return [area.index.to_numpy() for area in sorted(areas, key=lambda area: -area.sum())]


def local_morans_i(section: AnnData, values: np.ndarray) -> np.ndarray:
    """Each spot's centred values times its neighbours' mean, over the variance: low at borders and in noise.

    Parameters
    ----------
    section
        It gives the neighbours, and is not changed.
    values
        A number or a row for each spot; the columns of a table count by their variance.

    Returns
    -------
    A number for each spot; NaN for those that are left out.

    Examples
    --------
    >>> section = strata.simulate_section(n_spots=300)
    >>> bool(strata.local_morans_i(section, section.obsm["noise_0.3"]).mean() > 0.3)
    True
    """
    values = np.asarray(values, dtype=np.float64).reshape(section.n_obs, -1)
    spot_graph = SpotGraph.of(section, np.where(slots.complete(values)[:, None], slots.coordinates(section), np.nan))
    centred = values[spot_graph.rows] - values[spot_graph.rows].mean(axis=0)
    variance = (np.square(centred).sum() or np.nan) / (len(centred) - 1)
    return spot_graph.spread((centred * (spot_graph.average @ centred)).sum(axis=1) / variance)
