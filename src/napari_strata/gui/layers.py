"""Sections and results as napari layers. World coordinates are the section's own, as (y, x)."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from napari_strata import slots
from napari_strata.gui.state import OpenSection
from napari_strata.render.colouring import Colouring

if TYPE_CHECKING:
    from napari.layers import Layer
    from napari.viewer import ViewerModel

LayerData = tuple[Any, dict[str, Any], str]

SECTION, ROLE, COLOURING = "strata_section", "strata_role", "strata_colouring"
HISTOLOGY, SPOTS, EMBEDDING, GENE = "histology", "spots", "embedding", "gene"
SPOT_OUTLINE = "#0072b2"


def layer_data(section: OpenSection) -> list[LayerData]:
    """The histology, and the spots as outlines that leave it visible."""
    layers: list[LayerData] = []
    if histology := section.picture.histology:
        size = 1 / histology.scale
        # napari places a pixel's centre, where the coordinates count from its corner.
        placement = {"scale": (size, size), "translate": (size / 2, size / 2), "rgb": histology.pixels.ndim == 3}
        layers.append((histology.pixels, _identity(section, HISTOLOGY) | placement, "image"))
    look = {"face_color": "transparent", "border_color": SPOT_OUTLINE, "border_width": 0.1, "opacity": 0.45}
    spots = _identity(section, SPOTS) | {"size": section.picture.spot_diameter}
    layers.append((_placed(section.picture.xy)[0], spots | (look if histology else {"border_width": 0}), "points"))
    return layers


def add_section(viewer: ViewerModel, section: OpenSection) -> None:
    for layer in viewer.layers:
        if SECTION in layer.metadata:
            layer.visible = False
    for data, options, kind in layer_data(section):
        getattr(viewer, f"add_{kind}")(data, **options)
    viewer.reset_view()


def open_sections(viewer: ViewerModel) -> list[OpenSection]:
    return list(dict.fromkeys(layer.metadata[SECTION] for layer in viewer.layers if SECTION in layer.metadata))


def layers_of(viewer: ViewerModel, section: OpenSection) -> dict[str, Layer]:
    """The section's layers by their role."""
    return {layer.metadata[ROLE]: layer for layer in viewer.layers if layer.metadata.get(SECTION) is section}


def overlay(viewer: ViewerModel, section: OpenSection, role: str) -> Layer:
    """The section's spot layer for this role; a new one is hidden."""
    points = _placed(slots.coordinates(section.data))[0]
    layer = layers_of(viewer, section).get(role)
    if layer is not None and len(layer.data) != len(points):  # a script added or deleted points
        viewer.layers.remove(layer)
        layer = None
    if layer is None:
        look = {"size": section.picture.spot_diameter, "border_width": 0, "antialiasing": 0.5, "visible": False}
        layer = viewer.add_points(points, **_identity(section, role), **look)
        layer.editable = False
    return layer


def discard_if_unused(viewer: ViewerModel, layer: Layer) -> None:
    if COLOURING not in layer.metadata and layer in viewer.layers:
        viewer.layers.remove(layer)


def show_colouring(viewer: ViewerModel, section: OpenSection, role: str, colouring: Colouring) -> None:
    """Colour the spots in the section's layer for this role, and hide its other overlays."""
    layer = overlay(viewer, section, role)
    layer.face_color = colouring.colours[_placed(slots.coordinates(section.data))[1]]
    layer.name = colouring.title
    layer.metadata[COLOURING] = colouring
    for other_role, other in layers_of(viewer, section).items():
        if other_role != HISTOLOGY and other.visible != (other_role == role):
            other.visible = other_role == role


def _identity(section: OpenSection, role: str) -> dict[str, Any]:
    return {"name": f"{section.name} {role}", "metadata": {SECTION: section, ROLE: role}}


def _placed(xy: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    placed = np.isfinite(xy).all(axis=1)
    return xy[placed, ::-1], placed
