"""A layer of coloured spots: napari's points, or where there are too many for those, a multiscale image."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from napari_strata.core import slots
from napari_strata.gui.canvas import layers
from napari_strata.gui.workspace.open_section import OpenSection, inert
from napari_strata.report.colouring import Colouring
from napari_strata.report.pyramid import SpotImage, SpotPyramid
from napari_strata.report.summaries import as_text

if TYPE_CHECKING:
    from napari.layers import Layer
    from napari.viewer import ViewerModel

CELL_SIZE = 0.7  # of a spot


def overlay(viewer: ViewerModel, section: OpenSection, role: str, xy: np.ndarray | None = None) -> Layer:
    """The section's layer for this role, at its spots or at other positions. A new one is hidden."""
    layer, diameter = layers.layers_of(viewer, section).get(role), section.scene.spot_diameter
    diameter, xy = (diameter, section.scene.xy) if xy is None else (CELL_SIZE * diameter, xy)
    image, is_many = layer and layer.metadata.get(layers.IMAGE), layers.are_many(xy)
    if layer is not None and (image.pyramid.xy is not xy if image else is_many):
        viewer.layers.remove(layer)
        layer = None
    if layer is None and is_many:
        pyramid = section.pyramid if xy is section.scene.xy else SpotPyramid(xy, diameter)
        data, options, _ = layers.image_layer(section, role, SpotImage(pyramid))
        layer = viewer.add_image(data, **options, visible=False)
        layer.mouse_move_callbacks.append(lambda layer, event: _describe(viewer, layer, event.position))
    elif layer is None:
        look: dict[str, Any] = {"size": diameter, "border_width": 0, "antialiasing": 0.5, "visible": False}
        look["canvas_size_limits"] = (0, 10_000)  # napari gives a grey rim to points that it has to enlarge
        layer = viewer.add_points(layers.points_of(xy), **layers.identity(section, role), **look)
        layer.editable = False
    elif not is_many and not np.array_equal(layer.data, points := layers.points_of(xy)):
        layer.visible = True  # napari leaves a hidden layer's extent stale
        layer.data, layer.selected_data, layer.size, layer.border_width = points, set(), diameter, 0
    return layer


def paint(viewer: ViewerModel, section: OpenSection, role: str, colouring: Colouring, colours: np.ndarray) -> Layer:
    layer = overlay(viewer, section, role, colouring.xy)
    if image := layer.metadata.get(layers.IMAGE):
        image.recolour(colours)
        layer.refresh(extent=False)
    else:
        _paint_points(layer, section, colouring, colours)
    if layer.metadata.get(layers.COLOURING) is not colouring:
        layer.metadata[layers.COLOURING], layer.name = colouring, inert(colouring.title)
    return layer


def discard_if_unused(viewer: ViewerModel, layer: Layer) -> None:
    if layers.COLOURING not in layer.metadata and layer in viewer.layers:
        viewer.layers.remove(layer)


def _paint_points(layer: Layer, section: OpenSection, colouring: Colouring, colours: np.ndarray) -> None:
    placed = slots.complete(section.scene.xy if colouring.xy is None else colouring.xy)
    if placed.any():
        with layer.events.face_color.blocker():  # napari would send the colours to the canvas twice
            layer.face_color = colours[placed]
    if layer.metadata.get(layers.COLOURING) is not colouring:
        hover = {"spot": section.hover_names} if colouring.xy is None else {}
        if (values := colouring.values) is not None:
            hover["value"] = values.array if colouring.key is None else values.cat.rename_categories(inert).array
        with layer.events.blocker_all():  # they are read only under the mouse; announcing them would redraw
            layer.features = pd.DataFrame(hover, range(len(placed)))[placed].reset_index(drop=True)


def _describe(viewer: ViewerModel, layer: Layer, position: Any) -> None:
    """napari knows only an image's colours, so the spot under the mouse is named beside them in the status bar."""
    section, colouring, facts = layer.metadata[layers.SECTION], layer.metadata.get(layers.COLOURING), []
    pyramid = layer.metadata[layers.IMAGE].pyramid
    spot = pyramid.spot_at(*pyramid.corner + (np.array(layer.world_to_data(position))[::-1] + 0.5) * pyramid.pixel_size)
    if spot is not None and colouring is not None:
        facts += [f"spot: {section.data.obs_names[spot]}"] if colouring.xy is None else []
        facts += [] if colouring.values is None else [f"value: {as_text(colouring.values.iloc[spot])}"]
    viewer.help = inert("; ".join(facts))
