"""What the histology looks like around each spot."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from scipy import ndimage

from napari_strata.io.scene import Scene, scene_of
from napari_strata.spatial.spacing import spot_spacing
from napari_strata.spatial.spot_graph import SpotGraph

if TYPE_CHECKING:
    from anndata import AnnData

PIXELS_PER_SPOT, LONGEST_SIDE = 8, 2000  # enough for a spot's colour, from a picture that loads at once


def appearance(section: AnnData, spot_graph: SpotGraph) -> np.ndarray | None:
    """The mean of each channel and the spread of brightness; None without a picture, or with several sections."""
    if spot_graph.sections is not None:  # stains differ more between sections than within
        return None
    return appearance_under(scene_of(section), spot_graph)


def appearance_under(scene: Scene, spot_graph: SpotGraph) -> np.ndarray | None:
    xy, (low, high) = scene.xy[spot_graph.rows], scene.bounds
    spacing = spot_spacing(xy)
    backdrop = scene.backdrop(int(min(PIXELS_PER_SPOT * (high - low).max() / spacing, LONGEST_SIDE)))
    if backdrop is None:
        return None
    pixels, size = backdrop.pixels.astype(np.float32), max(round(spacing / backdrop.pixel_size), 2)
    colour = ndimage.uniform_filter(pixels, size, axes=(0, 1))
    variance = ndimage.uniform_filter(pixels.mean(axis=2) ** 2, size) - colour.mean(axis=2) ** 2
    under = backdrop.pixel_under(xy)
    return np.column_stack([colour[under], np.sqrt(variance[under].clip(0))])
