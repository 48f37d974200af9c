"""A TIFF as lazy levels of rows × columns (× channels), in true colours, with the size of its pixels."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from napari_strata.io import limits
from napari_strata.io.colour_modes import on_white, to_rgb

TILE = 1024  # pixels that are read at once, each way
MICRONS = {"nm": 1e-3, "µm": 1.0, "μm": 1.0, "um": 1.0, "micron": 1.0, "\\u00B5m": 1.0, "mm": 1e3, "cm": 1e4, "m": 1e6}
LARGEST_PIXEL = 20  # µm. Editors write a printer's resolution, such as 300 to the inch, which says nothing.


def read_tiff(path: Path, shown_side: int) -> tuple[list[Any], tuple[float, float] | None]:
    """The levels, largest first, and a pixel's width and height in µm if the file states them."""
    import dask.array as da
    import tifffile
    import zarr

    # Xenium spreads one OME image over a file for each stain, whose pyramids tifffile reads only one by one.
    options = {"is_ome": False} if path.parent.name.endswith("morphology_focus") else {}
    with tifffile.TiffFile(path, **options) as file:
        series = file.series[0]
        page = series.keyframe
        limits.check(path, "pixels", page.imagelength * page.imagewidth)
        for last in (level.pages[-1] for level in series.levels):
            if max(np.add(last.dataoffsets, last.databytecounts)) > file.filehandle.size:
                raise EOFError("it is cut short")
        if len(series.levels) == 1 and series.axes in ("YX", "YXS") and page.is_final and not page.is_tiled:
            dtype = page.dtype.newbyteorder(file.byteorder)
            levels = _Rows(path, page.dataoffsets[0], page.shape, dtype).pyramid(shown_side)
        else:
            limits.check(path, "pixels to decode at once", np.prod(page.chunks[:2], dtype=np.int64))
            levels = []
            for number, level in enumerate(series.levels):
                stored = zarr.open_array(series.aszarr(level=number), mode="r")
                chunks = [
                    size * max(TILE // size, 1) if axis in "YX" else size
                    for axis, size in zip(level.axes, stored.chunks, strict=True)
                ]
                levels.append(rows_columns_channels(da.from_array(stored, chunks=chunks, name=False), level.axes))
        return [_in_true_colours(level, page) for level in levels], _pixel_size(file, page)


@dataclass(frozen=True)
class _Rows:
    """Uncompressed pixels, read a row at a time. A MERSCOPE mosaic is a single strip of 20 GB."""

    path: Path
    offset: int
    stored_shape: tuple[int, ...]
    stored_dtype: np.dtype
    step: int = 1

    @property
    def shape(self) -> tuple[int, ...]:
        return (*(-(-side // self.step) for side in self.stored_shape[:2]), *self.stored_shape[2:])

    @property
    def ndim(self) -> int:
        return len(self.stored_shape)

    @property
    def dtype(self) -> np.dtype:
        return self.stored_dtype.newbyteorder("=")

    def pyramid(self, smallest_side: int) -> list[Any]:
        import dask.array as da

        levels = [self]
        while max(levels[-1].shape[:2]) > smallest_side:
            levels.append(replace(self, step=2 * levels[-1].step))
        chunks, meta = (TILE, TILE, *self.stored_shape[2:]), np.empty((0,) * self.ndim, self.dtype)
        return [da.from_array(level, chunks, name=False, fancy=False, meta=meta) for level in levels]

    def __getitem__(self, where: tuple[Any, ...]) -> np.ndarray:
        rows, columns = (
            np.arange(0, side, self.step)[at] for side, at in zip(self.stored_shape[:2], where, strict=False)
        )
        pixels = np.empty((np.size(rows), np.size(columns), *self.stored_shape[2:]), self.dtype)
        if pixels.size:
            first, wanted = np.min(columns), np.atleast_1d(columns - np.min(columns))
            span = np.empty((wanted.max() + 1, *self.stored_shape[2:]), self.stored_dtype)
            with self.path.open("rb", buffering=0) as file:
                for number, row in enumerate(np.atleast_1d(rows)):
                    file.seek(self.offset + (int(row) * self.stored_shape[1] + int(first)) * span[0].nbytes)
                    file.readinto(span.view(np.uint8).data)
                    pixels[number] = span[wanted]
        return pixels.reshape(*np.shape(rows), *np.shape(columns), *self.stored_shape[2:])[(..., *where[2:])]


def rows_columns_channels(pixels: Any, axes: str) -> Any:
    """Of a stack, the middle plane."""
    channel = next((axis for axis in "SCQI" if axis in axes), "")
    pixels = pixels[
        tuple(
            slice(None) if axis in f"YX{channel}" else size // 2 for axis, size in zip(axes, pixels.shape, strict=True)
        )
    ]
    left = [axis for axis in axes if axis in f"YX{channel}"]
    return pixels.transpose([left.index(axis) for axis in f"YX{channel}"])


def _in_true_colours(level: Any, page: Any) -> Any:
    """As 8-bit RGB, where the stored values are not brightnesses. Of many channels, the first three."""
    if (convert := _conversion(page)) is None:
        return level[..., :3] if level.ndim == 3 else level
    if level.ndim == 2:
        level = level[..., None]
    return level.rechunk({2: -1}).map_blocks(convert, dtype=np.uint8, chunks=(*level.chunks[:2], (3,)))


def _conversion(page: Any) -> Callable[[np.ndarray], np.ndarray] | None:
    kind, full = page.photometric.name if hasattr(page.photometric, "name") else "", 2**page.bitspersample - 1

    def as_bytes(pixels: np.ndarray) -> np.ndarray:
        return pixels if full == 255 else (pixels * (255 / full)).round().astype(np.uint8)

    if kind == "PALETTE":
        colours = page.colormap.T
        colours = (colours >> 8 if colours.max() > 255 else colours).astype(np.uint8)
        return lambda pixels: colours[pixels[..., 0].astype(np.intp)]
    if page.dtype.kind not in "ub":
        return None
    is_decoded = "JPEG" in getattr(page.compression, "name", "") or "JP2000" in getattr(page.compression, "name", "")
    if mode := {"SEPARATED": "CMYK", "CIELAB": "LAB", "YCBCR": None if is_decoded else "YCbCr"}.get(kind):
        return lambda pixels: to_rgb(as_bytes(pixels), mode)
    if any(sample in (1, 2) for sample in page.extrasamples) and page.samplesperpixel in (2, 4):  # 0 is no alpha
        return lambda pixels: on_white(as_bytes(pixels), premultiplied=page.extrasamples[0] == 1)
    if kind == "MINISWHITE" or page.bitspersample == 1:
        return lambda pixels: np.repeat(as_bytes(pixels[..., :1]) ^ np.uint8(255 * (kind == "MINISWHITE")), 3, axis=2)
    return None


def _pixel_size(file: Any, page: Any) -> tuple[float, float] | None:
    description = page.description or ""
    if sizes := [re.search(rf'PhysicalSize{axis}="([-+.\deE]+)"', description) for axis in "XY"]:
        unit = re.search(r'PhysicalSizeXUnit="([^"&]+)"', description)
        if sizes[0] and sizes[1] and float(sizes[0][1]) > 0 and float(sizes[1][1]) > 0:
            factor = MICRONS.get(unit[1] if unit else "µm")
            return None if factor is None else (float(sizes[0][1]) * factor, float(sizes[1][1]) * factor)
    if aperio := re.search(r"\bMPP = (\d*\.?\d+)", description):
        return (float(aperio[1]),) * 2
    unit_size = MICRONS.get((file.imagej_metadata or {}).get("unit", "")) or {2: 25_400, 3: 10_000}.get(
        page.resolutionunit
    )
    across, down = page.resolution
    if not unit_size or not (across > 0 and down > 0) or unit_size / across > LARGEST_PIXEL:
        return None
    return unit_size / across, unit_size / down
