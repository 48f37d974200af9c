"""Components joined by the colour and texture of the histology around each spot."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from scipy import ndimage

from napari_strata.clustering.points import standardised
from napari_strata.embeddings.basis import Basis
from napari_strata.embeddings.samplers import Recipes
from napari_strata.io.picture import Histology, picture_of, spot_spacing
from napari_strata.spatial.smoothing import diffuse

if TYPE_CHECKING:
    from anndata import AnnData

WEIGHT = 0.4  # of the expression's spread
LEAST_COVERED = 0.9


def recipes(section: AnnData, basis: Basis, seed: int) -> Recipes:
    histology = picture_of(section).histology
    if histology is None or histology.pixel_under(basis.layout.xy)[1].mean() < LEAST_COVERED:
        return
    looks = standardised(appearance(histology, basis.layout.xy))
    if looks.any():
        for genes, components in basis.spatial_views.items():
            joined = np.hstack([standardised(components), np.float32(WEIGHT) * looks])
            yield f"{genes}_histology", partial(diffuse, basis.layout.average, joined, 0.6 * basis.time)


def appearance(histology: Histology, xy: np.ndarray) -> np.ndarray:
    """The mean of each channel and the spread of brightness, in a window as wide as the spots are apart."""
    window = spot_spacing(xy) * histology.scale
    step = max(int(window // 8), 1)
    pixels = np.atleast_3d(histology.pixels[::step, ::step])[..., :3].astype(np.float32)
    size = max(round(window / step), 2)
    colour = ndimage.uniform_filter(pixels, size, axes=(0, 1))
    variance = ndimage.uniform_filter(pixels.mean(axis=2) ** 2, size) - colour.mean(axis=2) ** 2
    rows, columns = np.clip(histology.pixel_under(xy)[0] // step, 0, np.array(variance.shape) - 1).T
    return np.column_stack([colour[rows, columns], np.sqrt(variance[rows, columns].clip(0))])
