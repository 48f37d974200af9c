"""The outlines of labels and of the selection, and the pointer, as one layer of lines for each panel."""

from __future__ import annotations

from collections.abc import Generator
from typing import TYPE_CHECKING

import numpy as np

from napari_strata.gui.canvas import layers
from napari_strata.gui.workspace.open_section import OpenSection
from napari_strata.report.outlines import Outlines

if TYPE_CHECKING:
    from napari.layers import Layer
    from napari.viewer import ViewerModel

ROLE, DRAWN = "lines", "strata_lines"
WIDTH = 1.5  # pixels on the screen, at any zoom
SLACK = 0.15  # how far the width may be off before the lines are made again


def lines_of(section: OpenSection) -> list[Outlines]:
    return [
        each
        for each in (section.display.outlines, section.selection_outline, section.pointer)
        if each and len(each.segments)
    ]


def layer_for(viewer: ViewerModel, section: OpenSection, panel: int) -> Generator[None, None, Layer]:
    """It pauses after making a layer, which is hidden."""
    role = layers.panel_role(panel, ROLE)
    if (layer := layers.layers_of(viewer, section).get(role)) is None:
        options = layers.identity(section, role) | {"vector_style": "line", "opacity": 1, "visible": False}
        layer = viewer.add_vectors(np.empty((0, 2, 2)), **options)
        yield
    return layer


def draw(layer: Layer, lines: list[Outlines], zoom: float) -> bool:
    """Returns whether there was anything to do."""
    is_new = list(map(id, lines)) != list(map(id, layer.metadata.get(DRAWN, ())))
    if not is_new and abs(layer.edge_width * zoom / WIDTH - 1) < SLACK:
        return False
    layer.metadata[DRAWN], rimmed = lines, [each.rimmed(WIDTH / zoom) for each in lines]
    with layer.events.blocker_all():  # napari would build the lines, and their thumbnail, again at each of these
        layer.data, layer.edge_width = np.empty((0, 2, 2)), WIDTH / zoom
        layer.data = layers.vectors_of(np.concatenate([each.segments for each in rimmed]))
    layer.edge_color = np.concatenate([each.colours for each in rimmed])
    return True
