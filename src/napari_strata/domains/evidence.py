"""Whether a domain is a tissue of its own: it has genes that no other has as much of, and its borders are steps."""

from __future__ import annotations

import numpy as np

from napari_strata.domains.markers import Markers
from napari_strata.numerics.agreement import cluster_sums, contingency
from napari_strata.spatial.spot_graph import SpotGraph

OWN_T, OWN_FOLD = 5, 1.25  # over the next highest domain; dividing noise gives a t of up to four
SHARP = 0.4  # of the difference between two domains; a steady gradient, cut in bands over five spots wide, gives less
MAIN_BORDER = 0.2  # of a domain's border; the shorter ones are too short to measure
OWN_MARKERS, NO_MARKERS, GRADIENT = "own markers", "no own markers", "cuts a gradient"


def own_markers(markers: Markers) -> np.ndarray:
    """For each label, the number of genes that are clearly higher in it than in every other."""
    if len(markers.means) < 2:
        return np.zeros(len(markers.means), int)
    second, first = np.argsort(markers.means, axis=0)[-2:]
    genes = np.arange(len(first))
    high, low = markers.means[first, genes], markers.means[second, genes]
    t = (high - low) / np.hypot(markers.errors[first, genes], markers.errors[second, genes])
    return np.bincount(first[(t > OWN_T) & (np.expm1(high) > OWN_FOLD * np.expm1(low))], minlength=len(markers.means))


def sharpness(components: np.ndarray, codes: np.ndarray, spot_graph: SpotGraph, k: int) -> np.ndarray:
    """For each label, the share of its difference from a neighbour that lies across their border; of the sharpest.

    ``components`` are unsmoothed. The step is taken over two spots to each side, since a border may be one spot off.
    """
    sums, sizes = (part[1:] for part in cluster_sums(components, codes + 1, k + 1))
    near, far = codes[spot_graph.edges]
    means, contacts = sums / np.maximum(sizes, 1)[:, None], contingency(near, far, (k, k))
    np.fill_diagonal(contacts, 0)
    members = (codes[:, None] == np.arange(k)).astype(np.float32)
    is_near = spot_graph.connectivities @ (spot_graph.connectivities @ members + members) > 0
    steps = np.full((k, k), np.nan)
    for ours, theirs in np.argwhere((contacts > 0) & (contacts >= MAIN_BORDER * contacts.sum(axis=1, keepdims=True))):
        here, there = (
            components[(codes == a) & is_near[:, b]].mean(axis=0) for a, b in ((ours, theirs), (theirs, ours))
        )
        apart = means[ours] - means[theirs]
        steps[ours, theirs] = (here - there) @ apart / max(apart @ apart, 1e-12)
    return np.asarray(np.fmax.reduce(steps, axis=1))


def verdicts(n_own: np.ndarray, steps: np.ndarray) -> np.ndarray:
    return np.select([steps < SHARP, n_own > 0], [GRADIENT, OWN_MARKERS], NO_MARKERS)
