"""Takes out of expression components what sequencing depth alone put into them.

Logs and square roots of few counts fall as depth does, even after scaling, because more of the counts are zero. Plain
shares of the counts do not. So the components' trend with depth, among spots of equal shares, is an artefact. Depth is
partly biology too, so the part of it that the shares foretell is left in.
"""

from __future__ import annotations

import numpy as np
from scipy import sparse

from napari_strata.numerics.pca import rotation

DEGREE = 3  # of the trend in log depth, which bends once as the zeros fill
SIGNIFICANT_T = 4  # among 50 axes of shares, chance passes it in one section of 300
FEWEST_SPOTS = 4  # for each fitted term; with fewer the fit would take the noise


class DepthEffect:
    def __init__(self, components: np.ndarray, shares: sparse.csr_array, axes: np.ndarray, depth: np.ndarray) -> None:
        """The ``axes`` take the genes' ``shares`` to the like of the ``components``."""
        logs = np.log1p(depth)
        self._range, self._middle = (logs[depth > 0].min(), logs.max()), float(np.median(logs))
        weights = np.minimum(depth / np.median(depth[depth > 0]), 1)[:, None]  # a shallow spot's shares are wild
        axes = axes[:, : len(depth) // FEWEST_SPOTS]

        def centred(values: np.ndarray) -> np.ndarray:
            return np.asarray((values - (weights * values).sum(axis=0) / weights.sum()) * weights**0.5)

        powers, self._biology = centred(self._powers(depth)), np.zeros((len(axes), DEGREE), np.float32)
        if not _shares_follow_depth(shares, powers[:, 0], weights[:, 0] ** 0.5):
            self._slopes = np.linalg.lstsq(powers, centred(components), rcond=1e-6)[0]
            return
        linear = centred(shares @ axes)
        self._slopes = np.linalg.lstsq(np.hstack([powers, linear]), centred(components), rcond=1e-6)[0][:DEGREE]
        turn = rotation(linear, linear.T @ linear)
        linear = linear @ turn
        sizes = np.linalg.norm(linear, axis=0) + 1e-9
        t = powers[:, 0] @ linear / sizes / (powers[:, 0].std() or 1)
        foretelling = (linear.T @ powers) * ((np.abs(t) > SIGNIFICANT_T) / sizes**2)[:, None]
        self._biology = (axes @ turn @ foretelling).astype(np.float32)

    def of(self, shares: sparse.csr_array, depth: np.ndarray) -> np.ndarray:
        """Spots × components, to be subtracted."""
        powers = self._powers(depth)
        foretold = shares @ self._biology
        return np.asarray((powers - foretold) @ self._slopes, np.float32)

    def _powers(self, depth: np.ndarray) -> np.ndarray:
        return np.asarray((np.log1p(depth).clip(*self._range) - self._middle)[:, None] ** np.arange(1, DEGREE + 1))


def _shares_follow_depth(shares: sparse.csr_array, depth: np.ndarray, weights: np.ndarray) -> bool:
    """Whether what every other spot teaches foretells the rest's ``depth``, which is centred and weighted.

    The axes cannot tell: they were fitted to these same spots, so they follow depth by chance too.
    """
    taught, tested = slice(0, None, 2), slice(1, None, 2)
    means = weights[taught] ** 2 @ shares[taught] / np.square(weights[taught]).sum()
    slopes = ((weights * depth)[taught] @ shares[taught] - (weights * depth)[taught].sum() * means) / np.maximum(
        means, 1e-12
    )
    foretold = (shares[tested] @ slopes - means @ slopes) * weights[tested]
    products = foretold * depth[tested]
    return bool(products.sum() > SIGNIFICANT_T * np.linalg.norm(products))
