"""A figure of coloured spots on their histology, with a legend and a scale bar."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from napari_strata.core import slots
from napari_strata.core.errors import require_choice
from napari_strata.embeddings.rgb import embedding_colours
from napari_strata.io.files import PathLike
from napari_strata.io.scene import Scene, scene_of
from napari_strata.io.writing import writing
from napari_strata.report.colouring import Colouring, colouring_of
from napari_strata.report.colours import COLOUR_MAP
from napari_strata.spatial.backdrop import Backdrop
from napari_strata.spatial.raster import Raster

if TYPE_CHECKING:
    from anndata import AnnData
    from matplotlib.figure import Figure

MOST_SPOTS, MOST_VECTOR_SPOTS, MOST_IN_LEGEND = 100_000, 20_000, 60  # beyond: dots blur, PDFs crawl, legends overflow


def write_figure(section: AnnData, name: str, path: PathLike, *, continuous: bool = False) -> None:
    """Save a figure of the coloured spots on the histology.

    Parameters
    ----------
    section
        It is not changed.
    name
        A column, an embedding or a gene.
    path
        Its suffix chooses PNG, SVG or PDF.
    continuous
        Fill the gaps between the spots, as is always done above 100,000 of them.

    Examples
    --------
    >>> strata.write_figure(strata.simulate_section(n_spots=200), "domain", "domains.pdf")
    """
    save_figure(figure_of(scene_of(section), colouring_of(section, name), continuous=continuous), path)


def embedding_picture(section: AnnData, key: str) -> Backdrop:
    """Paint an embedding as RESEPT does, as a continuous picture.

    Parameters
    ----------
    section
        It is not changed.
    key
        An ``obsm`` entry.

    Returns
    -------
    ``pixels`` in red, green, blue and alpha, rows × columns × 4. The top left ``corner`` and the ``pixel_size`` are
    in the section's coordinates, as its histology's are.

    Examples
    --------
    >>> section = strata.simulate_section(n_spots=200)
    >>> strata.embedding_picture(section, "noise_0.3").pixels.shape[2]
    4
    """
    return Raster(scene_of(section).xy).blend(embedding_colours(slots.embedding(section, key)))


def save_figure(figure: Figure, path: PathLike) -> None:
    require_choice("the figure's suffix", Path(path).suffix.lower(), (".png", ".svg", ".pdf"))
    with writing(path) as partial:
        figure.savefig(partial, dpi=200)


def figure_of(scene: Scene, colouring: Colouring, *, continuous: bool = False) -> Figure:
    from matplotlib.cm import ScalarMappable
    from matplotlib.collections import EllipseCollection
    from matplotlib.colors import Normalize
    from matplotlib.figure import Figure
    from matplotlib.patches import Patch

    low, high = scene.bounds
    figure = Figure(
        figsize=(7.5, float(np.clip(6.2 * np.divide(*(high - low)[::-1]), 2.5, 9)) + 0.5), layout="constrained"
    )
    axes = figure.add_subplot(aspect="equal")
    size, xy = scene.spot_diameter, scene.xy if colouring.xy is None else colouring.xy
    images = [scene.backdrop(1500)]
    if colouring.xy is None and (continuous or len(xy) > MOST_SPOTS):
        images.append(Raster(xy, 1200).blend(colouring.colours))
    else:
        spots = EllipseCollection(
            size, size, 0, units="xy", offsets=xy, offset_transform=axes.transData, facecolors=colouring.colours
        )
        axes.add_collection(spots).set_rasterized(len(xy) > MOST_VECTOR_SPOTS)
    for pixels, (left, top), pixel_size in filter(None, images):
        height, width = np.multiply(pixels.shape[:2], pixel_size)
        axes.imshow(pixels, extent=(left, left + width, top + height, top))
    axes.set(xlim=(low[0], high[0]), ylim=(high[1], low[1]))
    axes.set_title(colouring.title, parse_math=False)
    axes.set_axis_off()
    if colouring.key:
        names = list(colouring.key)[:MOST_IN_LEGEND]
        patches = [Patch(facecolor=colouring.key[name], edgecolor="grey") for name in names]
        legend = figure.legend(patches, names, loc="outside right center", frameon=False, ncols=len(names) // 31 + 1)
        for text in legend.get_texts():
            text.set_parse_math(False)
    elif colouring.limits:
        figure.colorbar(ScalarMappable(Normalize(*colouring.limits), COLOUR_MAP), ax=axes, shrink=0.6)
    if scene.microns is None:
        return figure
    length, caption = scale_bar(float(high[0] - low[0]) / 4, scene.microns)
    start = low + (high - low) * [0.03, 0.97]
    axes.plot([start[0], start[0] + length], [start[1]] * 2, color="black", linewidth=3, solid_capstyle="butt")
    axes.annotate(caption, start, (0, 6), textcoords="offset points", bbox={"color": "white", "alpha": 0.7, "pad": 1})
    return figure


def scale_bar(at_most: float, microns: float) -> tuple[float, str]:
    """A round length in the scene's units, and its caption."""
    longest = at_most * microns
    length = max(
        step for step in np.array([1, 2, 5]) * 10 ** np.floor(np.log10(longest)) if step <= longest * (1 + 1e-9)
    )
    return float(length / microns), f"{length:g} µm"
