"""A figure of each domain's tiles of histology."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from napari_strata.core.progress import track
from napari_strata.domains.gallery import DOUBTFUL, TYPICAL
from napari_strata.histology.tiles import tile_at, tile_width
from napari_strata.io.scene import Scene

if TYPE_CHECKING:
    from matplotlib.figure import Figure

SIDE, GAP, MOST_DOMAINS = 112, 6, 20  # pixels, and rows


def gallery_figure(scene: Scene, spots: pd.DataFrame, colours: dict[str, str]) -> Figure:
    """From `domain_gallery`: a row for each domain, with its typical tiles left and its doubtful right."""
    from matplotlib.figure import Figure

    domains, n = list(pd.unique(spots["domain"]))[:MOST_DOMAINS], spots.groupby(["domain", "kind"]).size().max()
    spots, step, width = spots[spots["domain"].isin(domains)], SIDE + GAP, tile_width(scene)
    sheet = np.full((len(domains) * step, (2 * n + 1) * step - SIDE // 2, 3), 255, np.uint8)
    places = spots.groupby(["domain", "kind"]).cumcount() * step + (spots["kind"] == DOUBTFUL) * (n * step + SIDE // 2)
    for spot, left in zip(track(list(spots.itertuples()), "Cutting tiles"), places, strict=True):
        top = domains.index(spot.domain) * step
        sheet[top : top + SIDE, left : left + SIDE] = tile_at(scene, scene.xy[spot.row], width, SIDE)
    figure = Figure(figsize=(1.5 + sheet.shape[1] / 130, 0.4 + sheet.shape[0] / 130), layout="constrained")
    axes = figure.add_subplot(frame_on=False)
    axes.imshow(sheet)
    middles = np.arange(len(domains)) * step + SIDE / 2
    axes.barh(middles, 2 * GAP, SIDE, -3 * GAP, color=[colours[name] for name in domains])
    axes.set(xlim=(-3 * GAP, sheet.shape[1]), ylim=(sheet.shape[0], 0))
    axes.set_yticks(middles, domains, parse_math=False)
    across = f", {width * scene.microns:,.0f} µm across" if scene.microns else ""
    axes.set_xticks([n * step / 2, 1.5 * n * step + SIDE / 2], [f"Most {TYPICAL}{across}", f"Most {DOUBTFUL}"])
    axes.tick_params(length=0, labeltop=True, labelbottom=False)
    return figure
