"""A figure of coloured spots on their histology."""

from __future__ import annotations

import numpy as np
from matplotlib.collections import EllipseCollection
from matplotlib.figure import Figure

from napari_strata.io.files import PathLike, writing
from napari_strata.io.picture import Picture


def save_figure(picture: Picture, colours: np.ndarray, title: str, path: PathLike) -> None:
    figure = Figure(figsize=(7, 7), layout="constrained")
    axes = figure.add_subplot(aspect="equal")
    if backdrop := picture.backdrop(1500):
        (left, top), (height, width) = backdrop.corner, np.multiply(backdrop.pixels.shape[:2], backdrop.pixel_size)
        axes.imshow(backdrop.pixels, extent=(left, left + width, top + height, top))
    size = picture.spot_diameter
    axes.add_collection(
        EllipseCollection(
            size, size, 0, units="xy", offsets=picture.xy, offset_transform=axes.transData, facecolors=colours
        )
    )
    (left, top), (right, bottom) = np.nanmin(picture.xy, axis=0) - 4 * size, np.nanmax(picture.xy, axis=0) + 4 * size
    axes.set(xlim=(left, right), ylim=(bottom, top))
    axes.set_title(title, parse_math=False)
    axes.set_axis_off()
    with writing(path) as partial:
        figure.savefig(partial, dpi=150)
