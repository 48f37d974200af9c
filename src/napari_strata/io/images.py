"""Pictures and slides as pyramids of 8-bit grey or RGB. A TIFF's pixels are read only when they are shown."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from napari_strata.core.notes import note
from napari_strata.io import limits, packed
from napari_strata.io.colour_modes import on_white
from napari_strata.io.files import reading
from napari_strata.io.tiff import read_tiff, rows_columns_channels

TIFFS = (".tif", ".tiff", ".btf", ".tf8", ".svs", ".qptiff", ".ndpi")
IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", *TIFFS)
BLACK, DARK = 10, 80  # of 255; even dense H&E is brighter
PREVIEW_SIDE = 2048  # pixels; about a screen's, and small enough to save with a section


@dataclass(frozen=True)
class Slide:
    levels: list[Any]  # largest first; all but the last may be lazy
    shape: tuple[int, int]  # rows and columns at full resolution, which a packed slide has no level for
    pixel_size: tuple[float, float] | None = None  # its width and height in µm, if the file states them

    @property
    def preview(self) -> np.ndarray:
        return np.asarray(self.levels[-1])

    @property
    def preview_scale(self) -> float:
        return float(self.levels[-1].shape[1] / self.shape[1])


def is_image(path: Path) -> bool:
    return packed.plain_name(path).lower().endswith(IMAGE_SUFFIXES)


def is_stain(pixels: np.ndarray) -> bool:
    """As against fluorescence, in which nearly all is dark. Some people paint a stain's glass black."""
    brightness = np.atleast_3d(pixels[::4, ::4]).mean(axis=2)
    lit = brightness[brightness > BLACK]
    return bool(np.median(brightness) > DARK or (len(lit) and np.median(lit) > 1.5 * DARK))


def read_slide(path: Path, preview: np.ndarray | None = None) -> Slide:
    """Given the preview of an earlier read, an 8-bit TIFF is opened without reading any pixel."""
    with reading(path, "an image"):
        if path.is_dir():
            return as_slide(_zarr_levels(path), preview)
        if not packed.plain_name(path).lower().endswith(TIFFS):
            return as_slide([_decoded(path)], preview)
        with packed.unpacked(path) as plain:
            levels, pixel_size = read_tiff(plain, PREVIEW_SIDE)
            slide = replace(as_slide(levels, preview), pixel_size=pixel_size)
    if packed.is_packed(path) and len(slide.levels) > 1:
        note(f"{path} is packed, so it is shown {max(slide.preview.shape):,} pixels across; unpack it to zoom in.")
        return replace(slide, levels=slide.levels[-1:])
    return slide


def as_slide(levels: list[Any], preview: np.ndarray | None = None) -> Slide:
    """From arrays of rows × columns, or × channels, largest first."""
    shape = levels[0].shape[:2]
    levels = levels[: next((at + 1 for at, level in enumerate(levels) if max(level.shape[:2]) <= PREVIEW_SIDE), None)]
    while max(levels[-1].shape[:2]) > PREVIEW_SIDE:
        levels.append(levels[-1][::2, ::2])
    if levels[0].dtype == np.uint8 and levels[0].shape[2:] in ((), (3,)):
        return Slide([*levels[:-1], np.ascontiguousarray(levels[-1]) if preview is None else preview], shape)
    import dask.array as da

    smallest = np.asarray(levels[-1])
    convert = partial(displayable, limits=_limits(smallest[::2, ::2, ...]))
    shown = convert(smallest)
    lazy = [da.asarray(level, name=False).rechunk({2: -1} if level.ndim == 3 else {}) for level in levels[:-1]]
    larger = [level.map_blocks(convert, dtype=np.uint8, chunks=level.chunks[:2] + shown.shape[2:]) for level in lazy]
    return Slide([*larger, shown], shape)


def displayable(pixels: np.ndarray, limits: np.ndarray) -> np.ndarray:
    """8-bit values between each channel's limits. Of many channels, the first three are red, green and blue."""
    if pixels.dtype != np.uint8:
        gain = (255 / np.maximum(limits[1] - limits[0], 1e-12)).astype(np.float32)
        pixels = (np.nan_to_num(pixels - limits[0].astype(np.float32)) * gain + 0.5).clip(0, 255).astype(np.uint8)
    if pixels.ndim == 3 and pixels.shape[-1] != 3:
        return pixels[..., {1: [0, 0, 0], 2: [0, 1, 0]}.get(pixels.shape[-1], [0, 1, 2])]
    return pixels


def mosaic_of(tiles: list[tuple[Slide, np.ndarray]]) -> tuple[Slide, np.ndarray]:
    """One preview from several pictures, each with its placement, and the placement of the whole."""
    from PIL import Image

    corners = np.hstack([placement[:2] @ corners_of(slide.shape) for slide, placement in tiles])
    low, extent = corners.min(axis=1), np.ptp(corners, axis=1)
    finest = min(abs(np.linalg.det(placement)) ** 0.5 for _, placement in tiles)
    size = max(extent.max() / PREVIEW_SIDE, finest)
    whole = np.array([[size, 0, low[0]], [0, size, low[1]], [0, 0, 1]])
    canvas = Image.new("RGB", tuple(np.ceil(extent / size).astype(int).tolist()))
    for slide, placement in tiles:
        to_tile = tuple((slide.preview_scale * (np.linalg.inv(placement) @ whole)[:2]).flat)
        tile = Image.fromarray(slide.preview).convert("RGBA").transform(canvas.size, Image.Transform.AFFINE, to_tile)
        canvas.paste(tile, mask=tile)
    return as_slide([np.asarray(canvas)]), whole


def corners_of(shape: Any) -> np.ndarray:
    """The (x, y, 1) of a picture's four corners, as columns."""
    height, width = shape[:2]
    return np.array([[0, 0, width, width], [0, height, 0, height], [1, 1, 1, 1]])


def _zarr_levels(path: Path) -> list[Any]:
    """Of an OME-Zarr image, such as a SpatialData store's. Of a stack, the middle plane."""
    import dask.array as da
    import zarr

    group = zarr.open_group(path, mode="r")
    attributes: Any = group.attrs.get("ome", group.attrs)
    pyramid = attributes["multiscales"][0]
    axes = "".join(axis["name"] for axis in pyramid["axes"]).upper()
    levels = (rows_columns_channels(da.from_zarr(group[level["path"]]), axes) for level in pyramid["datasets"])
    return [level[..., :3] if level.ndim == 3 else level for level in levels]


def _limits(pixels: np.ndarray) -> np.ndarray:
    """Fluorescence is stretched a channel at a time. That would change a stain's colours, so it is only scaled."""
    limits = np.nanquantile(pixels.astype(np.float32), [0.001, 0.999], axis=(0, 1))
    is_brightfield = (
        pixels.ndim == 3 and pixels.shape[-1] == 3 and (np.nanmedian(pixels, axis=(0, 1)) > limits.max() / 2).any()
    )
    if not is_brightfield:
        return np.asarray(limits)
    return np.array([0, next((full for full in (1, 255, 4095, 65535) if limits.max() <= full), limits.max())])


def _decoded(path: Path) -> np.ndarray:
    from PIL import Image

    Image.MAX_IMAGE_PIXELS = None  # Pillow's own limit is below a scanned section; ours is checked instead
    with packed.opened(path) as file, Image.open(file) as image:
        limits.check(path, "pixels to decode at once", image.width * image.height)
        if image.has_transparency_data:
            pixels = np.asarray(image if image.mode == "RGBA" else image.convert("RGBA"))
            return pixels[..., :3] if pixels[..., 3].min() == 255 else on_white(pixels)
        return np.asarray(image if image.mode in ("RGB", "L", "I", "I;16", "F") else image.convert("RGB"))
