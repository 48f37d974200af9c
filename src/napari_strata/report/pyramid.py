"""Very many spots as a multiscale image whose pixels are made when they are looked at.

From afar a spot is a pixel or so; from close by it is a disc.
"""

from __future__ import annotations

from functools import lru_cache
from typing import Any

import numpy as np

from napari_strata.core import slots

PIXELS_ACROSS_A_SPOT = 48  # at the finest level
MARGIN = 2  # diameters around the spots, for when they are drawn larger
SECTORS = 32  # of a pie; a type with less than 2% is not seen
COARSEST_SIDE = 256  # pixels; about a thumbnail


class SpotPyramid:
    """Which spot lies under each pixel of each level."""

    def __init__(self, xy: np.ndarray, diameter: float) -> None:
        self.xy, self.diameter = xy, diameter
        self._spots = np.flatnonzero(slots.complete(xy)).astype(np.int32)
        x, y = (axis[self._spots] for axis in xy.T)
        self.corner, self.pixel_size = np.array([x.min(), y.min()]) - MARGIN * diameter, diameter / PIXELS_ACROSS_A_SPOT
        self._rows, self._columns = (
            ((axis - low) / self.pixel_size).astype(np.float32)
            for axis, low in zip((y, x), self.corner[::-1], strict=True)
        )
        extent = np.array([self._rows.max(), self._columns.max()]) + MARGIN * PIXELS_ACROSS_A_SPOT
        halvings = max(int(np.ceil(np.log2(extent.max() / COARSEST_SIDE))), 1)
        coarsest = np.ceil(extent / 2**halvings).astype(int)
        self.shapes = [(*map(int, coarsest << halvings - level), 4) for level in range(halvings + 1)]
        self.spots_in = lru_cache(maxsize=4)(self._spots_in)  # so that new colours cost only a lookup

    def spot_at(self, x: float, y: float) -> int | None:
        column, row = (((x, y) - self.corner) / self.pixel_size).astype(np.float32)
        near = np.flatnonzero(np.abs(self._rows - row) < PIXELS_ACROSS_A_SPOT)
        distances = np.hypot(self._rows[near] - row, self._columns[near] - column)
        return int(self._spots[near[distances.argmin()]]) if (distances < PIXELS_ACROSS_A_SPOT).any() else None

    def turns(self, level: int, top: int, left: int, spots: np.ndarray) -> np.ndarray:
        """For each pixel of a window: how far round its spot it lies, from 0 to 1, clockwise from the top."""
        centres = (self.xy[spots] - self.corner) / self.pixel_size / 2**level // 1
        down, across = np.indices(spots.shape)
        return np.nan_to_num(
            np.arctan2(across + left - centres[..., 0], centres[..., 1] - down - top) / (2 * np.pi) % 1
        )

    def _spots_in(self, level: int, rows: range, columns: range, diameter: float) -> np.ndarray:
        """The spot that covers each pixel of a window, or -1."""
        radius = diameter / self.pixel_size / 2 / 2**level
        reach = round(radius)
        height, width = len(rows) + 4 * reach, len(columns) + 4 * reach  # with a margin that takes whole discs
        down = (self._rows * np.float32(0.5**level)).astype(np.int32) - np.int32(rows.start - 2 * reach)
        across = (self._columns * np.float32(0.5**level)).astype(np.int32) - np.int32(columns.start - 2 * reach)
        seen = np.flatnonzero((down >= reach) & (down < height - reach) & (across >= reach) & (across < width - reach))
        centres, spots = down[seen].astype(np.int64) * width + across[seen], self._spots[seen]
        steps = np.indices((2 * reach + 1,) * 2).reshape(2, -1) - reach
        distances = np.hypot(*steps)
        outermost_first = np.argsort(-distances)[(distances > max(radius, reach)).sum() :]  # the nearest centre wins
        image = np.full(height * width, -1, np.int32)
        for step in steps[0, outermost_first] * width + steps[1, outermost_first]:
            image[centres + step] = spots
        return image.reshape(height, width)[2 * reach :, 2 * reach :][: len(rows), : len(columns)]


class SpotImage:
    """A pyramid in colours."""

    def __init__(self, pyramid: SpotPyramid) -> None:
        self.pyramid, self.diameter = pyramid, pyramid.diameter
        self.colours = np.zeros((len(pyramid.xy) + 1, 4), np.uint8)  # the last row, for no spot, stays transparent
        self.sectors: np.ndarray | None = None  # for pies: spots × the colours around each, packed as integers
        self.levels = [_Level(self, level) for level in range(len(pyramid.shapes))]

    def recolour(self, colours: np.ndarray, wedges: np.ndarray | None = None, key: np.ndarray | None = None) -> None:
        """With ``wedges``, which is spots × shares, each spot is a pie in the colours of the ``key``."""
        np.multiply(colours, 255, out=self.colours[:-1], casting="unsafe")
        self.sectors = None
        if wedges is not None and key is not None:
            packed, ends = (key * 255).astype(np.uint8).view(np.uint32).ravel(), wedges.cumsum(axis=1)
            self.sectors = self.colours.view(np.uint32).repeat(SECTORS, axis=1)
            for sector in range(SECTORS):
                label = (ends < (sector + 0.5) / SECTORS).sum(axis=1)
                self.sectors[:-1, sector] = np.where(
                    label < len(key), packed.take(label, mode="clip"), self.sectors[:-1, sector]
                )


class _Level:
    """As much of an RGBA array as napari asks for."""

    dtype, ndim = np.dtype(np.uint8), 3

    def __init__(self, image: SpotImage, level: int) -> None:
        self._image, self._level, self.shape = image, level, image.pyramid.shapes[level]
        self.size = int(np.prod(self.shape))

    def __getitem__(self, key: Any) -> np.ndarray:
        rows, columns, channels = (*np.index_exp[key], slice(None), slice(None))[:3]
        spans = [range(size)[part] for size, part in zip(self.shape, (rows, columns), strict=False)]
        window = [span if isinstance(span, range) else range(span, span + 1) for span in spans]
        whole = (range(span.start, span.stop) for span in window)
        spots = self._image.pyramid.spots_in(self._level, *whole, self._image.diameter)
        if (sectors := self._image.sectors) is None:
            pixels = self._image.colours.view(np.uint32).take(spots[..., None], mode="wrap").view(np.uint8)
        else:
            turns = self._image.pyramid.turns(self._level, window[0].start, window[1].start, spots)
            pixels = sectors[spots, (turns * SECTORS).astype(int) % SECTORS][..., None].view(np.uint8)
        wanted = [slice(None, None, span.step) if isinstance(span, range) else 0 for span in spans]
        return np.asarray(pixels[wanted[0], wanted[1], channels])

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self[:], dtype)
