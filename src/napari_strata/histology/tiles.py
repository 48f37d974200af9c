"""Squares of the histology around spots, from the slide's own pixels."""

from __future__ import annotations

import numpy as np

from napari_strata.io.scene import Scene

SPACINGS = {"spots": 2, "bins": 12, "cells": 8}  # across a tile: a spot with its surroundings
FEWEST_PIXELS = 16  # of the picture, across a tile; a coarse picture shows more of the surroundings


def tile_width(scene: Scene) -> float:
    width = SPACINGS[scene.noun] * scene.spacing
    return width * max(FEWEST_PIXELS / native_side(scene, width), 1)


def native_side(scene: Scene, width: float) -> float:
    """How many of the slide's own pixels lie across that width."""
    first = scene.histologies[0]
    return float(width / first.pixel_size * (*first.levels, first.pixels)[0].shape[1] / first.pixels.shape[1])


def tile_at(scene: Scene, centre: np.ndarray, width: float, side: int) -> np.ndarray:
    """RGB, ``side`` pixels square. Only that part of a slide is read."""
    from PIL import Image

    picture = scene.backdrop(2 * side, (centre - width / 2, centre + width / 2))
    pixels = np.full((1, 1, 3), 255, np.uint8) if picture is None else picture.pixels
    return np.asarray(Image.fromarray(pixels).resize((side, side), Image.Resampling.BICUBIC))
