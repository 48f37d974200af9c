"""A layer of coloured spots: napari's points, or where those would be slow or leave gaps, a multiscale image."""

from __future__ import annotations

from collections.abc import Callable, Generator
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from napari_strata.core import slots
from napari_strata.gui.canvas import layers
from napari_strata.gui.workspace.open_section import OpenSection, inert
from napari_strata.report.colouring import Colouring
from napari_strata.report.look import Look
from napari_strata.report.numbers import as_text
from napari_strata.report.pyramid import SpotImage, SpotPyramid
from napari_strata.spatial.raster import REACH

if TYPE_CHECKING:
    from napari.layers import Layer
    from napari.viewer import ViewerModel

COLOURING, POSITIONS, DIAMETER = "strata_colouring", "strata_positions", "strata_diameter"  # as they were last drawn


def layer_for(
    viewer: ViewerModel, section: OpenSection, panel: int, colouring: Colouring, resized: Callable[[float], object]
) -> Generator[None, None, Layer]:
    """It pauses after making a layer, which is hidden."""
    xy = section.scene.xy if colouring.xy is None else colouring.xy
    diameter = Look().diameter(section.scene, colouring)
    is_image = layers.needs_image(section, section.display, colouring)
    role = layers.panel_role(panel, ("spots" if colouring.xy is None else "cells") + " as an image" * is_image)
    if (stale := layers.layers_of(viewer, section).get(role)) is not None and stale.metadata[POSITIONS] is xy:
        return stale
    if is_image:
        image = SpotImage(section.pyramid if colouring.xy is None else SpotPyramid(xy, diameter))
        data, options, _ = layers.image_layer(section, role, image)
        options["metadata"][POSITIONS], options["name"] = xy, inert(colouring.title)
        layer = viewer.add_image(data, **options, visible=False)
        layer.mouse_move_callbacks.append(lambda layer, event: _describe(viewer, layer, event.position))
    else:
        options = layers.identity(section, role) | {"size": diameter, "border_width": 0, "antialiasing": 0.5}
        options["metadata"][POSITIONS], options["name"] = xy, inert(colouring.title)
        # napari gives a grey rim to points that it has to enlarge.
        layer = viewer.add_points(layers.points_of(xy), **options, canvas_size_limits=(0, 10_000), visible=False)
        layer.editable = False
        layer.events.current_size.connect(lambda event: resized(event.source.current_size / diameter))
    if stale is not None:
        viewer.layers.remove(stale)
    yield
    return layer


def paint(layer: Layer, section: OpenSection, colouring: Colouring) -> bool:
    """Returns whether there was anything to do."""
    look, drawn = section.display.view.look, layer.metadata
    is_filled = look.filled and colouring.xy is None
    diameter = 2 * REACH * section.scene.spacing if is_filled else look.diameter(section.scene, colouring)
    is_recoloured, is_resized = drawn.get(COLOURING) is not colouring, drawn.get(DIAMETER) != diameter
    drawn[COLOURING], drawn[DIAMETER] = colouring, diameter
    layers.set_opacity(layer, look.spot_opacity)
    if image := drawn.get(layers.IMAGE):
        image.diameter = diameter
        if is_recoloured:
            image.recolour(colouring.colours, colouring.wedges, colouring.key_colours)
        if is_recoloured or is_resized:
            layer.refresh(extent=False, thumbnail=False)
    else:
        if is_resized:
            layer.size = diameter
        if is_recoloured:
            _paint_points(layer, section, colouring)
    if is_recoloured:
        layer.name = inert(colouring.title)
    return is_recoloured or is_resized


def _paint_points(layer: Layer, section: OpenSection, colouring: Colouring) -> None:
    placed = slots.complete(layer.metadata[POSITIONS])
    rows = slice(None) if placed.all() else placed
    if placed.any():
        with layer.events.face_color.blocker():  # napari would send the colours to the canvas twice
            layer.face_color = colouring.colours[rows]
    hover: dict[str, Any] = {section.scene.noun[:-1]: section.hover_names[rows]} if colouring.xy is None else {}
    if (values := colouring.values) is not None:
        hover["value"] = (values if colouring.key is None else values.cat.rename_categories(inert)).array[rows]
    with layer.events.blocker_all():  # they are read only under the mouse; announcing them would redraw
        layer.features = pd.DataFrame(hover, range(len(layer.data)), copy=False)


def _describe(viewer: ViewerModel, layer: Layer, position: Any) -> None:
    """napari knows only an image's colours, so the spot under the mouse is named beside them in the status bar."""
    section, colouring, facts = layer.metadata[layers.SECTION], layer.metadata.get(COLOURING), []
    pyramid = layer.metadata[layers.IMAGE].pyramid
    spot = pyramid.spot_at(*pyramid.corner + (np.array(layer.world_to_data(position))[::-1] + 0.5) * pyramid.pixel_size)
    if spot is not None and colouring is not None:
        facts += [f"{section.scene.noun[:-1]}: {section.data.obs_names[spot]}"] if colouring.xy is None else []
        facts += [] if colouring.values is None else [f"value: {as_text(colouring.values.iloc[spot])}"]
    viewer.help = inert("; ".join(facts))
