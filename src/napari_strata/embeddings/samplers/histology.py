"""Components joined by the colour and texture of the histology around each spot."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from scipy import ndimage

from napari_strata.clustering.points import standardised
from napari_strata.embeddings.basis import Basis
from napari_strata.embeddings.samplers import Recipes
from napari_strata.io.picture import Backdrop, picture_of, spot_spacing
from napari_strata.spatial.smoothing import diffuse

if TYPE_CHECKING:
    from anndata import AnnData

WEIGHT = 0.4  # of the expression's spread
PIXELS_PER_SPOT, LONGEST_SIDE = 8, 2000


def recipes(section: AnnData, basis: Basis, seed: int) -> Recipes:
    picture = picture_of(section)
    xy, (low, high) = picture.xy[basis.layout.rows], picture.bounds
    spacing = spot_spacing(xy)
    backdrop = picture.backdrop(int(min(PIXELS_PER_SPOT * (high - low).max() / spacing, LONGEST_SIDE)))
    if backdrop is None or basis.layout.sections is not None:  # stains differ more between sections than within
        return
    looks = standardised(_appearance(backdrop, xy, spacing))
    if looks.any():
        for genes, components in basis.spatial_views.items():
            joined = np.hstack([standardised(components), np.float32(WEIGHT) * looks])
            yield f"{genes}_histology", partial(diffuse, basis.layout.average, joined, 0.6 * basis.time)


def _appearance(backdrop: Backdrop, xy: np.ndarray, window: float) -> np.ndarray:
    """The mean of each channel and the spread of brightness, in a window around each spot."""
    pixels, size = backdrop.pixels.astype(np.float32), max(round(window / backdrop.pixel_size), 2)
    colour = ndimage.uniform_filter(pixels, size, axes=(0, 1))
    variance = ndimage.uniform_filter(pixels.mean(axis=2) ** 2, size) - colour.mean(axis=2) ** 2
    under = backdrop.pixel_under(xy)
    return np.column_stack([colour[under], np.sqrt(variance[under].clip(0))])
