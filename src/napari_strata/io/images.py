"""Pictures and slides as pyramids of 8-bit grey or RGB. A TIFF's pixels are read only when they are shown."""

from __future__ import annotations

import gzip
from dataclasses import dataclass
from functools import partial
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np

from napari_strata.io import limits
from napari_strata.io.files import reading

TIFFS = (".tif", ".tiff", ".btf", ".svs")
IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".png.gz", ".jpg.gz", *TIFFS)
PREVIEW_SIDE = 2048


@dataclass(frozen=True)
class Slide:
    levels: list[Any]  # from full resolution down; all but the last may be lazy

    @property
    def preview(self) -> np.ndarray:
        return np.asarray(self.levels[-1])

    @property
    def preview_scale(self) -> float:
        return float(self.levels[-1].shape[1] / self.levels[0].shape[1])


def is_image(path: Path) -> bool:
    return path.name.lower().endswith(IMAGE_SUFFIXES) and not path.name.startswith(".")


def read_slide(path: Path, preview: np.ndarray | None = None) -> Slide:
    """Given the preview of an earlier read, an 8-bit TIFF is opened without reading any pixel."""
    with reading(path, "an image"):
        return as_slide(_tiff_levels(path) if path.suffix.lower() in TIFFS else [_decoded(path)], preview)


def as_slide(levels: list[Any], preview: np.ndarray | None = None) -> Slide:
    """From arrays of rows × columns, or × channels, largest first."""
    levels = levels[: next((at + 1 for at, level in enumerate(levels) if max(level.shape[:2]) <= PREVIEW_SIDE), None)]
    while max(levels[-1].shape[:2]) > PREVIEW_SIDE:
        levels.append(levels[-1][::2, ::2])
    if levels[0].dtype == np.uint8 and levels[0].shape[2:] in ((), (3,)):
        return Slide([*levels[:-1], np.ascontiguousarray(levels[-1]) if preview is None else preview])
    import dask.array as da

    smallest = np.asarray(levels[-1])
    convert = partial(displayable, limits=np.quantile(smallest[::2, ::2, ...], [0.001, 0.999], axis=(0, 1)))
    shown = convert(smallest)
    lazy = [da.asarray(level, name=False).rechunk({2: -1} if level.ndim == 3 else {}) for level in levels[:-1]]
    return Slide(
        [
            *(level.map_blocks(convert, dtype=np.uint8, chunks=level.chunks[:2] + shown.shape[2:]) for level in lazy),
            shown,
        ]
    )


def displayable(pixels: np.ndarray, limits: np.ndarray) -> np.ndarray:
    """8-bit values between each channel's limits. Of many channels, the first three are red, green and blue."""
    if pixels.dtype != np.uint8:
        pixels = (
            (
                np.nan_to_num(pixels - limits[0].astype(np.float32))
                * (255 / np.maximum(limits[1] - limits[0], 1e-12)).astype(np.float32)
            )
            .clip(0, 255)
            .astype(np.uint8)
        )
    if pixels.ndim == 3 and pixels.shape[2] != 3:
        return pixels[..., {1: [0, 0, 0], 2: [0, 1, 0]}.get(pixels.shape[2], [0, 1, 2])]
    return pixels


def _decoded(path: Path) -> np.ndarray:
    from PIL import Image

    Image.MAX_IMAGE_PIXELS = None  # Pillow's own limit is below a scanned section; ours is checked instead
    with Image.open(BytesIO(gzip.decompress(path.read_bytes())) if path.suffix.lower() == ".gz" else path) as image:
        limits.check(path, "pixels to decode at once", image.width * image.height)
        return np.asarray(image if image.mode in ("RGB", "L", "I", "I;16", "F") else image.convert("RGB"))


def _tiff_levels(path: Path) -> list[Any]:
    import dask.array as da
    import tifffile
    import zarr

    # Xenium spreads one OME image over a file for each stain, whose pyramids tifffile reads only one by one.
    options = {"is_ome": False} if path.parent.name == "morphology_focus" else {}
    levels = []
    with tifffile.TiffFile(path, **options) as file:
        series = file.series[0]
        page = series.keyframe
        limits.check(path, "pixels", page.imagelength * page.imagewidth)
        limits.check(path, "pixels to decode at once", int(np.prod(page.chunks[:2])))
        for number, level in enumerate(series.levels):
            last = level.pages[-1]
            if max(np.add(last.dataoffsets, last.databytecounts)) > file.filehandle.size:
                raise EOFError("it is cut short")
            stored = zarr.open_array(series.aszarr(level=number), mode="r")
            chunks = [
                size * max(1024 // size, 1) if axis in "YX" else size
                for axis, size in zip(level.axes, stored.chunks, strict=True)
            ]
            levels.append(_rows_columns_channels(da.from_array(stored, chunks=chunks, name=False), level.axes))
    return levels


def _rows_columns_channels(pixels: Any, axes: str) -> Any:
    """Of a stack, the middle plane."""
    channel = next((axis for axis in "SCQI" if axis in axes), "")
    pixels = pixels[
        tuple(
            slice(None) if axis in f"YX{channel}" else size // 2 for axis, size in zip(axes, pixels.shape, strict=True)
        )
    ]
    left = [axis for axis in axes if axis in f"YX{channel}"]
    pixels = pixels.transpose([left.index(axis) for axis in f"YX{channel}"])
    return pixels[..., :3] if channel else pixels
