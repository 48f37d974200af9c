"""Regions whose outlines follow the picture between the spots. Every spot stays inside its own."""

from __future__ import annotations

from copy import copy

import numpy as np
from scipy import ndimage

from napari_strata.core import slots
from napari_strata.io.scene import Scene
from napari_strata.spatial.contours import tracing_raster
from napari_strata.spatial.raster import Raster

BLUR, CORE = 0.1, 0.22  # in spacings: of the picture, and the radius that a spot keeps whatever the picture shows
EVENNESS = 0.3  # of a usual edge's strength; where the picture shows nothing, the border runs halfway


def following_histology(raster: Raster, scene: Scene) -> Raster:
    """Each spot grows until it meets another, most slowly across edges in the picture."""
    from skimage.segmentation import watershed

    extent = np.multiply(raster.spot_of_pixel.shape[::-1], raster.pixel_size)
    picture = scene.backdrop(max(raster.spot_of_pixel.shape), (raster.corner, raster.corner + extent))
    if picture is None:
        return raster
    spacing, spots = raster.spacing / raster.pixel_size, raster.spot_of_pixel
    centres = raster.corner + (np.moveaxis(np.indices(spots.shape)[::-1], 0, 2) + 0.5) * raster.pixel_size
    pixels = picture.pixels[picture.pixel_under(centres.reshape(-1, 2))].reshape(*spots.shape, 3).astype(np.float32)
    edges = np.linalg.norm(ndimage.gaussian_gradient_magnitude(pixels, max(BLUR * spacing, 0.7), axes=(0, 1)), axis=2)
    to_own = np.hypot(*np.moveaxis(centres - np.nan_to_num(scene.xy)[spots], 2, 0)) / raster.spacing
    cores = np.where((spots >= 0) & (to_own <= CORE), spots + 1, 0)
    placed = np.flatnonzero(slots.complete(scene.xy))
    cores[tuple(raster.pixel_of(scene.xy[placed]).T)] = placed + 1
    height = edges / (np.quantile(edges[spots >= 0], 0.75) + 1e-6) + EVENNESS * to_own / 0.5
    followed = copy(raster)
    grown = watershed(height, cores, mask=spots >= 0) - 1
    followed.spot_of_pixel, followed.is_traced = np.where(grown < 0, spots, grown), True
    return followed


def outline_raster(scene: Scene, *, follows_histology: bool) -> Raster:
    raster = tracing_raster(scene.xy, are_cells=scene.noun == "cells", fineness=2 if follows_histology else 1)
    return following_histology(raster, scene) if follows_histology else raster
