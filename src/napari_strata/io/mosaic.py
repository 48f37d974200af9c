"""Many fields of view as one slide. A field is read only when a part of it is looked at."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from napari_strata.core.progress import checkpoint
from napari_strata.io import limits, packed
from napari_strata.io.files import reading
from napari_strata.io.images import PREVIEW_SIDE, Slide


def read_mosaic(paths: Sequence[str], boxes: np.ndarray, preview: np.ndarray | None = None) -> Slide:
    """``boxes`` has each field's left, top, width and height, in pixels from the slide's corner."""
    width, height = map(int, (boxes[:, :2] + boxes[:, 2:]).max(axis=0))
    limits.check(Path(paths[0]), "pixels", width * height)
    levels = [_Level(tuple(paths), boxes, 1, (height, width, 3))]
    while max(levels[-1].shape) > PREVIEW_SIDE:
        step = 2 * levels[-1].step
        levels.append(_Level(tuple(paths), boxes, step, (-(-height // step), -(-width // step), 3)))
    return Slide([*levels[:-1], np.asarray(levels[-1]) if preview is None else preview], (height, width))


def size_of(path: Path) -> tuple[int, int]:
    """A picture's width and height, from its header."""
    from PIL import Image

    with reading(path, "an image"), packed.opened(path) as file, Image.open(file) as image:
        return image.size


@dataclass(frozen=True, eq=False)
class _Level:
    """As much of an RGB array as napari asks for."""

    paths: tuple[str, ...]
    boxes: np.ndarray
    step: int
    shape: tuple[int, int, int]
    dtype, ndim = np.dtype(np.uint8), 3

    @property
    def size(self) -> int:
        return int(np.prod(self.shape))

    def __getitem__(self, key: Any) -> np.ndarray:
        *where, channels = (*np.index_exp[key], slice(None), slice(None))[:3]
        rows, columns = (np.arange(size)[part] for size, part in zip(self.shape, where, strict=False))
        pixels = np.zeros((np.size(rows), np.size(columns), 3), np.uint8)
        for path, (left, top, width, height) in zip(self.paths, self.boxes // self.step, strict=True):
            down, across = np.atleast_1d(rows) - top, np.atleast_1d(columns) - left
            inside = np.flatnonzero((down >= 0) & (down <= height)), np.flatnonzero((across >= 0) & (across <= width))
            if len(inside[0]) and len(inside[1]):  # with one pixel more, which closes the seams of rounding
                field = _field(path, (max(width, 1), max(height, 1)))
                pixels[np.ix_(*inside)] = field.take(down[inside[0]], 0, mode="clip").take(
                    across[inside[1]], 1, mode="clip"
                )
        return pixels.reshape(*np.shape(rows), *np.shape(columns), 3)[..., channels]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self[:], dtype)


@lru_cache(maxsize=9)  # a view's worth, and half a gigabyte at most
def _field(path: str, size: tuple[int, int]) -> np.ndarray:
    from PIL import Image

    checkpoint()
    with reading(Path(path), "an image"), packed.opened(Path(path)) as file, Image.open(file) as image:
        image.draft("RGB", size)  # a JPEG is then decoded at a fraction of its size
        return np.asarray(image.convert("RGB").resize(size, Image.Resampling.BOX))
