"""How far apart spots are."""

import numpy as np

from napari_strata.core import slots

MEASURED_SPOTS = 2000  # enough for a median
MOST_SEARCHED = 50_000  # a tree of more would delay the first picture


def spot_spacing(xy: np.ndarray) -> float:
    """The usual distance to the fourth nearest spot: a lattice's step, or the side of a scattered cell's share."""
    distances = neighbour_distances(xy, [4])
    return float(np.median(distances)) if len(distances) else 1.0


def neighbour_distances(xy: np.ndarray, ranks: list[int]) -> np.ndarray:
    """From a sample of the spots to their neighbours of these ranks, 1 being the nearest. Zeros are left out."""
    from scipy.spatial import KDTree

    placed = typical_spots(xy)
    nth = sorted({min(rank + 1, max(len(placed), 2)) for rank in ranks})  # the first found is the spot itself
    distances = KDTree(placed, balanced_tree=False).query(placed[:: len(placed) // MEASURED_SPOTS + 1], k=nth)[0]
    return np.asarray(distances[np.isfinite(distances) & (distances > 0)])


def typical_spots(xy: np.ndarray) -> np.ndarray:
    """The positions that are known or, of very many, a strip through the middle."""
    placed = xy[slots.complete(xy)]
    if len(placed) > 2 * MOST_SEARCHED:
        off_centre = np.abs(placed[:, 0] - np.median(placed[::100, 0]))
        placed = placed[off_centre <= np.quantile(off_centre[::100], MOST_SEARCHED / len(placed))]
    return np.asarray(placed)
