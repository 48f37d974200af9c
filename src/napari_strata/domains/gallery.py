"""Each domain's most typical and most doubtful spots, for a look at their histology."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from napari_strata.core.errors import require_at_least
from napari_strata.core.labelling import column_or_empty, labelling_of, labels_of
from napari_strata.io.scene import scene_of
from napari_strata.spatial.spot_graph import SpotGraph

if TYPE_CHECKING:
    from anndata import AnnData

TYPICAL, DOUBTFUL = "typical", "doubtful"
APART = 3  # spacings between two of a gallery's spots, so that their tiles differ
MOST_CONSIDERED = 2000  # spots at each end of a domain


def domain_gallery(section: AnnData, key: str | None = None, *, n: int = 6) -> pd.DataFrame:
    """Choose each domain's most typical spots, and its most doubtful. The window and the report show their histology.

    Spots are ordered by their confidence, and by how many of their neighbours share their label. Those that were
    labelled by hand are not doubted.

    Parameters
    ----------
    section
        It is not changed.
    key
        The labelling, with its corrections; by default the domains.
    n
        How many of each kind, at most. They lie apart from each other.

    Returns
    -------
    By barcode: the ``domain``, the ``kind``, which is "typical" or "doubtful", and the spot's ``row`` in the section.

    Examples
    --------
    >>> strata.domain_gallery(strata.simulate_section(n_spots=900, n_genes=20), "domain", n=2).shape
    (24, 3)
    """
    require_at_least("n", n, 1)
    labels, graph, labelling = labels_of(section, key), SpotGraph.of(section), labelling_of(section, key)
    codes, xy = labels.codes[graph.rows], scene_of(section).xy[graph.rows]
    agreeing = np.bincount(graph.edges[0], np.equal(*codes[graph.edges]), len(graph))
    agreeing = agreeing / max(np.median(np.diff(graph.connectivities.indptr)), 1)  # so the tissue's edge is not typical
    confidence = np.nan_to_num(np.asarray(section.obs.get(labelling.confidence_key, np.ones(section.n_obs)), float))
    merit = confidence[graph.rows] + 0.2 * (graph.average @ np.minimum(agreeing, 1) + np.minimum(agreeing, 1))
    edits, given = (column_or_empty(section, name)[graph.rows] for name in (labelling.edit_key, labelling.key))
    is_renamed = pd.Series(edits.codes).groupby(given.codes).transform(lambda each: each == each.mode()[0]).to_numpy()
    is_settled, rows = (edits.codes >= 0) & ~is_renamed, []
    for code, name in enumerate(labels.categories):
        order = np.flatnonzero(codes == code)
        order = order[np.argsort(-merit[order], kind="stable")]
        better, worse = np.array_split(order, 2)
        for kind, spots in ((TYPICAL, better), (DOUBTFUL, worse[~is_settled[worse]][::-1])):
            rows += [
                (name, kind, graph.rows[spot]) for spot in _apart(spots[:MOST_CONSIDERED], xy, APART * graph.spacing, n)
            ]
    table = pd.DataFrame(rows, columns=["domain", "kind", "row"])
    return table.set_axis(section.obs_names[table["row"]].rename("barcode"))


def _apart(spots: np.ndarray, xy: np.ndarray, distance: float, n: int) -> list[int]:
    chosen: list[int] = []
    while len(spots) and len(chosen) < n:
        chosen.append(spots[0])
        spots = spots[np.hypot(*(xy[spots] - xy[spots[0]]).T) > distance]
    return chosen
