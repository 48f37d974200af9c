"""Sections and results as napari layers. World coordinates are the section's own, as (y, x)."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from napari_strata.gui.state import OpenSection, inert
from napari_strata.io.histology import Histology
from napari_strata.render.colouring import Colouring

if TYPE_CHECKING:
    from napari.layers import Layer
    from napari.viewer import ViewerModel

LayerData = tuple[Any, dict[str, Any], str]

SECTION, ROLE, COLOURING = "strata_section", "strata_role", "strata_colouring"
HISTOLOGY, SPOTS, EMBEDDING, GENE, CELLS = "histology", "spots", "embedding", "gene", "cells"
PANEL, OUTLINES, REGIONS, DRAWN = "panel", "cell outlines", "regions", "drawn regions"
GAP = 1.08
SWAP = np.eye(3)[[1, 0, 2]]  # between (x, y) and (y, x)
SPOT_OUTLINE = "#0072b2"


def layer_data(section: OpenSection) -> list[LayerData]:
    """The histology, and the spots as outlines that leave it visible."""
    picture = section.picture
    layers = [_histology_layer(section, histology) for histology in picture.histologies]
    look = {"face_color": "transparent", "border_color": SPOT_OUTLINE, "border_width": 0.1, "opacity": 0.45}
    spots = identity(section, SPOTS) | {"size": section.picture.spot_diameter}
    layers.append((_placed(section.picture.xy)[0], spots | (look if layers else {"border_width": 0}), "points"))
    return layers


def add_section(viewer: ViewerModel, section: OpenSection) -> None:
    for layer in viewer.layers:
        if SECTION in layer.metadata:
            layer.visible = False
    for data, options, kind in layer_data(section):
        getattr(viewer, f"add_{kind}")(data, **options)
    look_at(viewer, *section.picture.bounds)


def open_sections(viewer: ViewerModel) -> list[OpenSection]:
    return list(dict.fromkeys(layer.metadata[SECTION] for layer in viewer.layers if SECTION in layer.metadata))


def layers_of(viewer: ViewerModel, section: OpenSection) -> dict[str, Layer]:
    """The section's layers by their role."""
    return {layer.metadata[ROLE]: layer for layer in viewer.layers if layer.metadata.get(SECTION) is section}


def overlay(viewer: ViewerModel, section: OpenSection, role: str) -> Layer:
    """The section's layer of points for this role; a new one is hidden."""
    layer = layers_of(viewer, section).get(role)
    if layer is None:
        look = {"size": section.picture.spot_diameter, "border_width": 0, "antialiasing": 0.5, "visible": False}
        layer = viewer.add_points(_placed(section.picture.xy)[0], **identity(section, role), **look)
        layer.editable = False
    return layer


def discard_if_unused(viewer: ViewerModel, layer: Layer) -> None:
    if COLOURING not in layer.metadata and layer in viewer.layers:
        viewer.layers.remove(layer)


def compare(viewer: ViewerModel, section: OpenSection, colourings: Sequence[Colouring]) -> None:
    """Copies of the section side by side in one scene, each with its histology, so that they pan and zoom together."""
    end_comparison(viewer, section)
    held = layers_of(viewer, section)
    section.shown_before = {role for role, layer in held.items() if layer.visible}
    (low, high), backdrop = section.picture.bounds, section.picture.backdrop(900)
    n, canvas = len(colourings), np.array(viewer.canvas.size)[::-1]
    per_row = max(range(n, 0, -1), key=lambda across: (canvas / (high - low) / [across, -(-n // across)]).min())
    for number, colouring in enumerate(colourings):
        shift = GAP * (high - low)[::-1] * divmod(number, per_row)
        if backdrop is not None:
            role = f"{PANEL} {number + 1} {HISTOLOGY}"
            viewer.add_image(
                backdrop.pixels,
                **identity(section, role),
                **on_grid(backdrop.corner + shift[::-1], backdrop.pixel_size),
            )
        layer = overlay(viewer, section, f"{PANEL} {number + 1}")
        layer.visible, layer.translate = True, shift
        paint(layer, section, colouring, colouring.colours)
    for role, layer in layers_of(viewer, section).items():
        layer.visible = role.startswith(PANEL)
    rows = -(-len(colourings) // per_row)
    look_at(viewer, low, low + (high - low) * (1 + GAP * np.array([per_row - 1, rows - 1])))


def end_comparison(viewer: ViewerModel, section: OpenSection) -> None:
    if section.shown_before is None:
        return
    shown, section.shown_before = section.shown_before, None
    for role, layer in layers_of(viewer, section).items():
        if role.startswith(PANEL):
            viewer.layers.remove(layer)
        else:
            layer.visible = role in shown
    look_at(viewer, *section.picture.bounds)


def look_at(viewer: ViewerModel, low: np.ndarray, high: np.ndarray) -> None:
    """Fit the camera to a box between two (x, y) corners."""
    camera = viewer.scene.camera
    camera.center = (0, *(low + high)[::-1] / 2)
    camera.zoom = 0.95 * min(np.array(viewer.canvas.size) / (high - low)[::-1])


def paint(layer: Layer, section: OpenSection, colouring: Colouring, colours: np.ndarray) -> None:
    points, placed = _placed(section.picture.xy if colouring.xy is None else colouring.xy)
    if not np.array_equal(layer.data, points):
        layer.visible = True  # napari leaves a hidden layer's extent stale
        layer.data = points
        layer.selected_data = set()
        layer.size = section.picture.spot_diameter * (1 if colouring.xy is None else 0.7)
        layer.border_width = 0
    if len(points):
        with layer.events.face_color.blocker():  # napari would send the colours to the canvas twice
            layer.face_color = colours[placed]
    if layer.metadata.get(COLOURING) is not colouring:
        layer.metadata[COLOURING], layer.name = colouring, colouring.title
        hover = {"spot": section.hover_names} if colouring.xy is None else {}
        if (values := colouring.values) is not None:
            hover["value"] = values.array if colouring.key is None else values.cat.rename_categories(inert).array
        with layer.events.blocker_all():  # they are read only under the mouse; announcing them would redraw
            layer.features = pd.DataFrame(hover, range(len(placed)))[placed].reset_index(drop=True)


def show_only(viewer: ViewerModel, section: OpenSection, shown: str) -> None:
    for role, layer in layers_of(viewer, section).items():
        if not role.startswith((HISTOLOGY, OUTLINES, DRAWN)) and layer.visible != (role == shown):
            layer.visible = role == shown


def on_grid(corner: np.ndarray, pixel_size: float) -> dict[str, Any]:
    """napari places a pixel's centre, where the coordinates count from its corner."""
    return {"scale": (pixel_size, pixel_size), "translate": tuple(corner[::-1] + pixel_size / 2)}


def histology_layers(viewer: ViewerModel, section: OpenSection) -> list[tuple[Histology, Layer]]:
    held = layers_of(viewer, section)
    return [(each, held[role]) for each in section.picture.histologies if (role := _role_of(section, each)) in held]


def placement_of(section: OpenSection, histology: Histology, layer: Layer) -> np.ndarray:
    """Where the layer's picture lies now, however the user moved it."""
    placement = SWAP @ layer.affine.affine_matrix @ SWAP
    placement[:2, 2] -= section.picture.offset_of(histology)
    return np.asarray(placement)


def replace_histology(viewer: ViewerModel, section: OpenSection) -> None:
    for role, layer in layers_of(viewer, section).items():
        if role.startswith(HISTOLOGY):
            viewer.layers.remove(layer)
    for histology in section.picture.histologies:
        data, options, _ = _histology_layer(section, histology)
        viewer.layers.move(viewer.layers.index(viewer.add_image(data, **options)), 0)


def show_lines(
    viewer: ViewerModel, section: OpenSection, role: str, segments: np.ndarray, colours: Any, width: float
) -> Layer:
    """Segments × (start, end) × (x, y), in a new layer for this role."""
    if old := layers_of(viewer, section).get(role):
        viewer.layers.remove(old)
    vectors = np.stack([segments[:, 0], segments[:, 1] - segments[:, 0]], axis=1)[..., ::-1]
    return viewer.add_vectors(
        vectors, **identity(section, role), edge_color=colours, edge_width=width, vector_style="line", opacity=1
    )


def _histology_layer(section: OpenSection, histology: Histology) -> LayerData:
    """The placement is the layer's affine, which is what napari's transform tool changes."""
    levels, placement = [*histology.levels, histology.pixels], histology.placement.copy()
    placement[:2, 2] += section.picture.offset_of(histology)
    pixel_size = histology.pixels.shape[1] / levels[0].shape[1] / histology.scale
    options = {
        "affine": SWAP @ placement @ SWAP,
        "rgb": levels[0].ndim == 3,
        "contrast_limits": (0, 255),
        "multiscale": len(levels) > 1,
    }
    options |= identity(section, _role_of(section, histology)) | on_grid(np.zeros(2), pixel_size)
    return levels if len(levels) > 1 else levels[0], options, "image"


def _role_of(section: OpenSection, histology: Histology) -> str:
    return f"{HISTOLOGY} {histology.library}" if section.picture.offsets else HISTOLOGY


def identity(section: OpenSection, role: str) -> dict[str, Any]:
    return {"name": f"{section.name} {role}", "metadata": {SECTION: section, ROLE: role}}


def _placed(xy: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    placed = np.isfinite(xy).all(axis=1)
    return xy[placed, ::-1], placed
