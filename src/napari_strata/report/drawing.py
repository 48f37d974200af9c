"""Panels of coloured spots on their histology, each with its title, legend and scale bar, as a Matplotlib figure."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from napari_strata.core.errors import StrataError
from napari_strata.core.progress import track
from napari_strata.io.scene import Scene
from napari_strata.report.colouring import EMBEDDING_KEY, Colouring
from napari_strata.report.colours import ramp
from napari_strata.report.look import Look, rows_and_columns
from napari_strata.report.numbers import scale_bar, short
from napari_strata.report.outlines import Outlines
from napari_strata.spatial.backdrop import Backdrop
from napari_strata.spatial.raster import Raster

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MOST_SPOTS, MOST_VECTOR_SPOTS, MOST_IN_LEGEND = 100_000, 20_000, 60  # beyond: dots blur, PDFs crawl, legends overflow
LONGEST_PICTURE = 3000  # pixels; resampling more takes gigabytes
LIMITS = {"width": (30, 1200), "height": (30, 1200), "dpi": (20, 1200)}  # from a thumbnail to a poster
MOST_PIXELS = 15_000  # a square of them takes a gigabyte
MM_PER_INCH, POINTS_PER_INCH = 25.4, 72
LINE = 1.5  # the height of a line of text, in font sizes
LETTER = 0.62  # its average width, in font sizes
BAR_LINES = 3  # a colour bar, its numbers and its unit
OUTLINE_WIDTH = 0.7  # points
TALLEST = 1.5  # a panel's height over its width


@dataclass(frozen=True)
class Page:
    width: float = 180  # mm: two columns of a journal
    height: float | None = None  # by default what the panels need
    dpi: int = 300
    background: str = "white"
    titles: Sequence[str] | None = None
    bounds: tuple[np.ndarray, np.ndarray] | None = None  # two (x, y) corners; by default the whole section
    grid: tuple[int, int] | None = None  # rows and columns

    def __post_init__(self) -> None:
        from matplotlib.colors import is_color_like

        for name, (low, high) in LIMITS.items():
            if (value := getattr(self, name)) is not None and not low <= value <= high:
                raise StrataError(
                    f"{name}={value} is out of range; use {low} to {high}{'' if name == 'dpi' else ' mm'}."
                )
        if max(self.width, self.height or 0) / MM_PER_INCH * self.dpi > MOST_PIXELS:
            raise StrataError(f"The figure would be over {MOST_PIXELS:,} pixels across; lower its dpi or its size.")
        if self.background != "transparent" and not is_color_like(self.background):
            raise StrataError(
                f"background={self.background!r} is not a colour; give one such as 'black', or 'transparent'."
            )


def figure_of(
    scene: Scene,
    panels: Sequence[Colouring],
    look: Look | None = None,
    outlines: Outlines | None = None,
    page: Page | None = None,
) -> Figure:
    from matplotlib.colors import to_rgba
    from matplotlib.figure import Figure

    look, page = look or Look(), page or Page()
    low, high = bounds = page.bounds or scene.bounds
    paper = to_rgba("#ffffff00" if page.background == "transparent" else page.background)
    ink = "black" if np.mean(paper[:3]) > 0.5 else "white"
    room = np.array([page.width, page.height or 0.7 * page.width])
    rows, columns = page.grid or rows_and_columns(len(panels), high - low, room)

    # The layout is in inches, from the top left.
    width = page.width / MM_PER_INCH
    cell_width = width / columns
    font_size = float(np.clip(2.4 * cell_width, 5, 10))
    line = LINE * font_size / POINTS_PER_INCH
    titles = [panel.title for panel in panels] if page.titles is None else page.titles
    title_height = line * (1.5 if any(titles) else 0.5)
    key_height = line * (0.7 + max(_key_lines(panel, cell_width / line) for panel in panels))
    outlined = outlines.labels if outlines else None
    unexplained = outlined if outlined and outlined.name not in (panel.name for panel in panels) else None
    foot = line * (0.5 + _key_lines(unexplained, width / line)) if unexplained else 0
    tissue_width, margins = cell_width - line, title_height + key_height
    tissue_height = tissue_width * min(np.divide(*(high - low)[::-1]), TALLEST)
    height = page.height / MM_PER_INCH if page.height else rows * (tissue_height + margins) + foot
    tissue_height = max((height - foot) / rows - margins, line)
    figure = Figure(figsize=(width, height), dpi=page.dpi, facecolor=paper)

    def place(left: float, top: float, across: float, down: float) -> Axes:
        axes = figure.add_axes((left / width, 1 - (top + down) / height, across / width, down / height))
        axes.set_axis_off()
        return axes

    side = min(round(max(tissue_width, tissue_height) * page.dpi), LONGEST_PICTURE)
    backdrop = scene.backdrop(side, bounds) if look.histology_opacity else None
    picture_opacity = look.histology_opacity
    if backdrop is not None and scene.is_brightfield and ink == "white":  # a stain fades to white on any paper
        backdrop = backdrop._replace(pixels=(255 - picture_opacity * (255 - backdrop.pixels)).astype(np.uint8))
        picture_opacity = 1
    for number, (panel, title) in enumerate(track(list(zip(panels, titles, strict=True)), "Drawing the figure")):
        row, column = divmod(number, columns)
        left, top = column * cell_width + line / 2, row * (tissue_height + margins) + title_height
        axes = place(left, top, tissue_width, tissue_height)
        if backdrop is not None:
            _draw_picture(axes, backdrop, picture_opacity)
        _draw_spots(axes, scene, panel, look, bounds, side)
        if outlines is not None:
            units_per_point = max((high - low) / [tissue_width, tissue_height]) / POINTS_PER_INCH
            _draw_outlines(axes, outlines.rimmed(OUTLINE_WIDTH * units_per_point))
        axes.set(xlim=(low[0], high[0]), ylim=(high[1], low[1]), aspect="equal")
        axes.set_title(title, parse_math=False, color=ink, size=1.15 * font_size, pad=font_size / 2)
        _draw_section_names(axes, scene, max((high - low) / [tissue_width, tissue_height]), font_size)
        if scene.microns is not None:
            _draw_scale_bar(axes, bounds, scene.microns, font_size)
        _draw_key(place(left, top + tissue_height, tissue_width, key_height), panel, cell_width / line, font_size, ink)
    if unexplained:
        _draw_key(place(0, height - foot, width, foot), unexplained, width / line, font_size, ink)
    return figure


def _draw_picture(axes: Axes, picture: Backdrop, opacity: float) -> None:
    (left, top), (height, width) = picture.corner, np.multiply(picture.pixels.shape[:2], picture.pixel_size)
    axes.imshow(picture.pixels, extent=(left, left + width, top + height, top), alpha=opacity)


def _draw_spots(
    axes: Axes, scene: Scene, panel: Colouring, look: Look, bounds: tuple[np.ndarray, np.ndarray], side: int
) -> None:
    from matplotlib.collections import EllipseCollection

    xy, size = scene.xy if panel.xy is None else panel.xy, look.diameter(scene, panel)
    in_view = ((xy > bounds[0] - 2 * size) & (xy < bounds[1] + 2 * size)).all(axis=1)
    xy, colours = xy[in_view], panel.colours[in_view]
    if len(xy) > MOST_SPOTS or (look.filled and panel.xy is None and len(xy) > 1):
        _draw_picture(axes, Raster(xy, side).picture(colours, smooth=panel.key is None), look.spot_opacity)
    elif len(xy):
        colours[:, 3] *= look.spot_opacity
        spots = EllipseCollection(
            size, size, 0, units="xy", offsets=xy, offset_transform=axes.transData, facecolors=colours, linewidths=0
        )
        axes.add_collection(spots).set_rasterized(len(xy) > MOST_VECTOR_SPOTS)
        if panel.wedges is not None and len(xy) <= MOST_VECTOR_SPOTS:
            _draw_wedges(axes, xy, size / 2, panel.wedges[in_view], panel.key_colours)


def _draw_wedges(axes: Axes, xy: np.ndarray, radius: float, shares: np.ndarray, colours: np.ndarray) -> None:
    from matplotlib.collections import PolyCollection

    spots, labels = np.nonzero(shares > 0.01)
    turns = shares.cumsum(axis=1)[spots, labels, None] - shares[spots, labels, None] * np.linspace(0, 1, 17)
    arcs = radius * np.stack([np.sin(2 * np.pi * turns), -np.cos(2 * np.pi * turns)], axis=-1)
    corners = xy[spots, None] + np.pad(arcs, [(0, 0), (0, 1), (0, 0)])  # the last is the centre
    axes.add_collection(PolyCollection(corners, facecolors=colours[labels], linewidths=0))


def _draw_outlines(axes: Axes, outlines: Outlines) -> None:
    from matplotlib.collections import LineCollection

    lines = LineCollection(list(outlines.segments), colors=outlines.colours, linewidths=OUTLINE_WIDTH, capstyle="round")
    axes.add_collection(lines)


def _draw_section_names(axes: Axes, scene: Scene, units_per_inch: float, font_size: float) -> None:
    """All in one size, at which the longest fits over its section."""
    room = min((frame.room / len(frame.title) for frame in scene.frames.values()), default=0)
    size = min(room / units_per_inch * POINTS_PER_INCH / LETTER, font_size)
    box = {"color": "white", "alpha": 0.8, "pad": 0.5}
    for frame in scene.frames.values():
        axes.annotate(
            frame.title, frame.title_place - [0, scene.spot_diameter], (0, size / 4), textcoords="offset points",
            ha="center", va="bottom", size=size, bbox=box, parse_math=False,
        )  # fmt: skip


def _draw_scale_bar(axes: Axes, bounds: tuple[np.ndarray, np.ndarray], microns: float, font_size: float) -> None:
    """Black with a white rim, since it may lie on any colour."""
    from matplotlib.patheffects import withStroke

    low, high = bounds
    length, caption = scale_bar(float(high[0] - low[0]) / 4, microns)
    x, y = low + (high - low) * [0.03, 0.97]
    rim = withStroke(linewidth=font_size / 2, foreground="white")
    axes.plot([x, x + length], [y, y], "black", linewidth=font_size / 4, solid_capstyle="butt", path_effects=[rim])
    box = {"color": "white", "alpha": 0.8, "pad": 1}
    axes.annotate(caption, (x, y), (1, 0.7 * font_size), textcoords="offset points", size=font_size, bbox=box)


def _legend_of(labels: Colouring, width_in_lines: float) -> tuple[dict[str, str], int]:
    """The entries, and how many columns of them fit."""
    shown = [(name, colour) for name, colour in (labels.key or {}).items() if name not in labels.hidden]
    entries = dict(shown[:MOST_IN_LEGEND])
    entry_width = (3 + LETTER * max(map(len, entries), default=0)) / LINE  # a swatch, and the letters
    return entries, max(int((width_in_lines - 1) / entry_width), 1)


def _key_lines(colouring: Colouring, width_in_lines: float) -> int:
    if colouring.key is None:
        return BAR_LINES if colouring.scales else 1
    entries, columns = _legend_of(colouring, width_in_lines)
    return -(-len(entries) // columns)


def _draw_key(axes: Axes, colouring: Colouring, width_in_lines: float, font_size: float, ink: str) -> None:
    from matplotlib.patches import Patch

    if colouring.key is not None:
        entries, columns = _legend_of(colouring, width_in_lines)
        legend = axes.legend(
            [Patch(facecolor=colour) for colour in entries.values()],
            list(entries),
            loc="upper center",
            ncols=columns,
            frameon=False,
            fontsize=font_size,
            labelcolor=ink,
            handlelength=1,
            handletextpad=0.5,
            columnspacing=1.2,
            borderpad=0,
        )
        for text in legend.get_texts():
            text.set_parse_math(False)
    elif not colouring.scales:
        axes.text(0.5, 0.95, EMBEDDING_KEY, ha="center", va="top", color=ink, size=font_size)
    line = LINE * font_size / POINTS_PER_INCH * axes.figure.dpi / axes.bbox.height  # as a share of the height
    share = min(1 / max(len(colouring.scales), 1), 0.6)
    for number, scale in enumerate(colouring.scales):
        assert scale.limits is not None
        left = 0.5 + share * (number - len(colouring.scales) / 2 + 0.12)
        bar = axes.inset_axes((left, 1 - line, 0.76 * share, 0.6 * line), yticks=[], frame_on=False)
        bar.imshow(ramp(scale.tint)[None], extent=(0, 1, 0, 1), aspect="auto")
        bar.set_xticks([0, 1], list(map(short, scale.limits)))
        bar.tick_params(length=0, pad=2, labelsize=font_size, labelcolor=ink)
        caption = f"{scale.title}\n{scale.unit}" if scale.tint else scale.unit
        bar.annotate(
            caption,
            (0.5, 0),
            (0, -2),
            textcoords="offset points",
            ha="center",
            va="top",
            color=ink,
            size=font_size,
            parse_math=False,
        )
