"""Which borders between labels coincide with a change in the histology."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from napari_strata.core.errors import StrataError
from napari_strata.core.labelling import labels_of
from napari_strata.histology.features import appearance_under
from napari_strata.io.scene import scene_of
from napari_strata.numerics.parallel import serial_blas
from napari_strata.spatial.graph import row_standardised
from napari_strata.spatial.smoothing import diffuse
from napari_strata.spatial.spot_graph import SpotGraph

if TYPE_CHECKING:
    from anndata import AnnData

SEEN, UNSEEN, SHORT = "seen in the histology", "not seen", "too short to tell"
FEWEST_EDGES, LEAST_STEP, LEAST_Z = 10, 0.7, 3  # of a border; its step in units of those within labels; and of its mean
STRETCH = 3  # how far along a border a spot's evidence is gathered, as a time of diffusion


@dataclass(frozen=True)
class BorderSupport:
    """What `border_support` found: a row for each of the ``borders``, and a verdict for the ``spots`` on them."""

    borders: pd.DataFrame
    spots: pd.Series


@serial_blas
def border_support(section: AnnData, key: str | None = None) -> BorderSupport:
    """Tell which borders the picture supports: its colour and texture change the same way all along them.

    A border that is not seen may still be real, since many differences in expression do not show in a stain.

    Parameters
    ----------
    section
        With a picture. It is not changed.
    key
        The labelling, with its corrections; by default the domains.

    Returns
    -------
    ``borders`` has, for each two labels that touch, the ``edges`` between neighbours across it, the mean ``step``
    in the picture in units of the steps within labels, and a ``verdict``. ``spots`` has the verdict on the stretch of
    border that each spot lies on, and NaN for the others.

    Examples
    --------
    >>> found = strata.border_support(strata.simulate_section(n_spots=900, n_genes=20), "domain")
    >>> found.borders.loc["Layer 3 | Tumour", "verdict"]
    'seen in the histology'
    """
    labels, graph = labels_of(section, key), SpotGraph.of(section)
    if (looks := appearance_under(scene_of(section), graph)) is None:
        raise StrataError("The section has no picture; add one first.")
    codes = labels.codes[graph.rows].astype(np.int64)
    looks = _within_labels(looks, codes, graph)
    near, far = graph.edges[:, (codes[graph.edges[0]] >= 0) & (codes[graph.edges[0]] <= codes[graph.edges[1]])]
    steps, is_across = looks[far] - looks[near], codes[near] != codes[far]
    inner = steps[~is_across] if (~is_across).any() else steps
    variances, axes = np.linalg.eigh(inner.T @ inner / len(inner))
    steps = steps[is_across] @ axes / np.sqrt(variances + 0.02 * variances.max() + 1e-9)
    near, far = near[is_across], far[is_across]

    pairs, border, sizes = np.unique(
        np.column_stack([codes[near], codes[far]]), axis=0, return_inverse=True, return_counts=True
    )
    means = pd.DataFrame(steps).groupby(border.ravel()).mean().to_numpy()
    step = np.linalg.norm(means, axis=1)
    is_seen = (step > LEAST_STEP) & (step * np.sqrt(sizes / 4) > LEAST_Z)  # a spot is in several edges
    verdicts = np.select([sizes < FEWEST_EDGES, is_seen, step > LEAST_STEP], [SHORT, SEEN, SHORT], UNSEEN)
    names = pd.Index([" | ".join(labels.categories[pair]) for pair in pairs], name="border")
    table = pd.DataFrame({"edges": sizes, "step": step, "verdict": verdicts}, names)

    along = (steps * (means * is_seen[:, None] / (step[:, None] + 1e-9))[border.ravel()]).sum(axis=1)
    ends = np.concatenate([near, far])
    gathered = np.column_stack([np.bincount(ends, weights, len(graph)) for weights in (np.tile(along, 2), None)])
    evidence, weight = diffuse(graph.average, gathered, STRETCH).T
    of_spots = np.where(gathered[:, 1] > 0, evidence <= LEAST_STEP * weight, -1)
    of_spots[np.setdiff1d(ends, ends[np.tile(verdicts[border.ravel()] != SHORT, 2)])] = 2
    spots = pd.Categorical.from_codes(graph.spread(of_spots, -1), [SEEN, UNSEEN, SHORT])
    return BorderSupport(table.sort_values("edges", ascending=False), pd.Series(spots, section.obs_names))


def _within_labels(looks: np.ndarray, codes: np.ndarray, graph: SpotGraph) -> np.ndarray:
    """Scaled alike, and for cells averaged a little on their own side, since one cell's nucleus is no tissue."""
    looks = looks / (looks.std(axis=0) + 1e-6)
    if graph.is_lattice:
        return np.asarray(looks)
    same = graph.connectivities.copy()
    same.data = same.data * np.equal(*codes[graph.edges]) + 1e-6
    return diffuse(row_standardised(same), looks, 1)
