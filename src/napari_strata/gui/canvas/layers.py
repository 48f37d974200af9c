"""Sections and results as napari layers. World coordinates are the section's own, as (y, x)."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np

from napari_strata.core import slots
from napari_strata.gui.canvas.camera import look_at
from napari_strata.gui.workspace.display import Display
from napari_strata.gui.workspace.open_section import OpenSection, inert
from napari_strata.io.histology import Histology
from napari_strata.report.colouring import Colouring
from napari_strata.report.pyramid import SpotImage
from napari_strata.spatial.backdrop import Backdrop

if TYPE_CHECKING:
    from napari.layers import Layer
    from napari.viewer import ViewerModel

LayerData = tuple[Any, dict[str, Any], str]

SECTION, ROLE, IMAGE, OPACITY = "strata_section", "strata_role", "strata_image", "strata_opacity"
BESIDE = "strata_beside"
HISTOLOGY, SPOTS, OUTLINES, MASK = "histology", "spots", "cell outlines", "tissue without spots"
MOST_POINTS = 50_000  # beyond which napari's points, and colouring them on the main thread, stall the window
MOST_RECOLOURED = 15_000  # points in all panels; software OpenGL draws more far slower than an image of them
SWAP = np.eye(3)[[1, 0, 2]]  # between (x, y) and (y, x)
SPOT_OUTLINE = "#0072b2"


def layer_data(section: OpenSection) -> list[LayerData]:
    """The histology, and the spots as outlines that leave it visible."""
    scene = section.scene
    layers = [histology_layer(section, histology) for histology in scene.histologies]
    if are_many(scene.xy):
        image = SpotImage(section.pyramid)
        image.colours[:-1] = [*bytes.fromhex(SPOT_OUTLINE[1:]), 70 if layers else 255]
        return [*layers, image_layer(section, SPOTS, image)]
    look = {"face_color": "transparent", "border_color": SPOT_OUTLINE, "border_width": 0.1, "opacity": 0.45}
    spots = identity(section, SPOTS) | {"size": section.scene.spot_diameter}
    layers.append((points_of(scene.xy), spots | (look if layers else {"border_width": 0}), "points"))
    return layers


def add_section(viewer: ViewerModel, section: OpenSection, made: Iterable[LayerData] | None = None) -> None:
    for data, options, kind in made or layer_data(section):
        getattr(viewer, f"add_{kind}")(data, **options)
        look_at(viewer, *section.scene.bounds)


def open_sections(viewer: ViewerModel) -> list[OpenSection]:
    return list(dict.fromkeys(layer.metadata[SECTION] for layer in viewer.layers if SECTION in layer.metadata))


def layers_of(viewer: ViewerModel, section: OpenSection) -> dict[str, Layer]:
    """The section's layers by their role."""
    return {layer.metadata[ROLE]: layer for layer in viewer.layers if layer.metadata.get(SECTION) is section}


def panel_role(panel: int, role: str) -> str:
    return f"panel {panel} {role}"


def is_histology(layer: Layer) -> bool:
    return HISTOLOGY in layer.metadata[ROLE]


def stack(viewer: ViewerModel, in_order: list[Layer]) -> None:
    """Have each layer lie above the one before it."""
    for below, above in pairwise(in_order):
        if (position := viewer.layers.index(above)) < (beneath := viewer.layers.index(below)):
            viewer.layers.move(position, beneath + 1)


def set_opacity(layer: Layer, opacity: float) -> None:
    """Only when it differs from the last, so that napari's own slider keeps working."""
    if layer.metadata.get(OPACITY, 1) != opacity:
        layer.opacity = layer.metadata[OPACITY] = opacity


def fade(picture: Layer, section: OpenSection, strength: float) -> None:
    """A stain fades to the white of its slide, and fluorescence to the canvas."""
    if not section.scene.is_brightfield:
        set_opacity(picture, strength)
    elif picture.metadata.get(OPACITY, 1) != strength:
        picture.metadata[OPACITY], picture.contrast_limits = strength, (255 - 255 / max(strength, 0.01), 255)


def on_grid(corner: np.ndarray, pixel_size: float) -> dict[str, Any]:
    """napari places a pixel's centre, where the coordinates count from its corner."""
    return {"scale": (pixel_size, pixel_size), "translate": tuple(corner[::-1] + pixel_size / 2)}


def histology_layers(viewer: ViewerModel, section: OpenSection) -> list[tuple[Histology, Layer]]:
    held = layers_of(viewer, section)
    return [(each, held[role]) for each in section.scene.histologies if (role := _role_of(section, each)) in held]


def placement_of(section: OpenSection, histology: Histology, layer: Layer) -> np.ndarray:
    """Where the layer's picture lies now, however the user moved it."""
    return np.linalg.solve(section.scene.matrix_of(histology), SWAP @ layer.affine.affine_matrix @ SWAP)


def replace_histology(viewer: ViewerModel, section: OpenSection) -> None:
    """A picture that has only moved keeps its layer, since a new one stalls the window for half a second."""
    held, kept = layers_of(viewer, section), []
    for histology in section.scene.histologies:
        data, options, _ = histology_layer(section, histology)
        old = held.get(options["metadata"][ROLE])
        if old is not None and not old.multiscale and not histology.levels and np.array_equal(old.data, data):
            old.scale, old.translate, old.affine = (options[name] for name in ("scale", "translate", "affine"))
            kept.append(old)
        else:
            if old is not None:
                viewer.layers.remove(old)
            kept.append(viewer.add_image(data, **options))
            viewer.layers.move(viewer.layers.index(kept[-1]), 0)
    for layer in layers_of(viewer, section).values():
        if is_histology(layer) and layer not in kept:
            viewer.layers.remove(layer)


def follow_regrouping(viewer: ViewerModel, section: OpenSection) -> None:
    """The pictures go with their sections. The spots' first outlines are dropped, as the panels replace them."""
    for histology, layer in histology_layers(viewer, section):
        layer.affine = histology_layer(section, histology)[1]["affine"]
    if len(held := layers_of(viewer, section)) > 1 and SPOTS in held:
        viewer.layers.remove(held[SPOTS])
    look_at(viewer, *section.scene.bounds)


def show_lines(
    viewer: ViewerModel, section: OpenSection, role: str, segments: np.ndarray, colours: Any, width: float
) -> Layer:
    """Segments × (start, end) × (x, y), in a new layer for this role."""
    if old := layers_of(viewer, section).get(role):
        viewer.layers.remove(old)
    return viewer.add_vectors(
        vectors_of(segments),
        **identity(section, role),
        edge_color=colours,
        edge_width=width,
        vector_style="line",
        opacity=1,
    )


def show_mask(viewer: ViewerModel, section: OpenSection, beside: Colouring, mask: np.ndarray, on: Backdrop) -> None:
    """In green, for as long as that colouring is the one on show."""
    if old := layers_of(viewer, section).get(MASK):
        viewer.layers.remove(old)
    options = identity(section, MASK) | on_grid(on.corner, on.pixel_size)
    options["metadata"][BESIDE] = beside
    green = {"colors": ["transparent", "#00c000"], "name": "green on clear"}
    viewer.add_image(mask, **options, colormap=green, opacity=0.6, blending="translucent_no_depth")


def vectors_of(segments: np.ndarray) -> np.ndarray:
    return np.stack([segments[:, 0], segments[:, 1] - segments[:, 0]], axis=1)[..., ::-1]


def histology_layer(section: OpenSection, histology: Histology, panel: int = 1) -> LayerData:
    """The placement is the layer's affine, which is what napari's transform tool changes."""
    levels, placement = [*histology.levels, histology.pixels], section.scene.matrix_of(histology) @ histology.placement
    pixel_size = histology.pixels.shape[1] / levels[0].shape[1] / histology.scale
    options = {
        "affine": SWAP @ placement @ SWAP,
        "rgb": levels[0].ndim == 3,
        "contrast_limits": (0, 255),
        "multiscale": len(levels) > 1,
    }
    role = _role_of(section, histology)
    options |= identity(section, role if panel == 1 else panel_role(panel, role)) | on_grid(np.zeros(2), pixel_size)
    return levels if len(levels) > 1 else levels[0], options, "image"


def _role_of(section: OpenSection, histology: Histology) -> str:
    return f"{HISTOLOGY} {histology.library}" if section.scene.frames else HISTOLOGY


def identity(section: OpenSection, role: str) -> dict[str, Any]:
    return {"name": inert(f"{section.name} {role}"), "metadata": {SECTION: section, ROLE: role}}


def are_many(xy: np.ndarray) -> bool:
    return len(xy) > MOST_POINTS and bool(slots.complete(xy).any())


def needs_image(section: OpenSection, display: Display, panel: Colouring) -> bool:
    xy = section.scene.xy if panel.xy is None else panel.xy
    is_crowded = len(xy) * len(display.panels) > MOST_RECOLOURED and (panel.xy is None or slots.complete(xy).any())
    return bool(is_crowded or panel.wedges is not None or (display.view.look.filled and panel.xy is None))


def points_of(xy: np.ndarray) -> np.ndarray:
    return np.asarray(xy[slots.complete(xy), ::-1])


def image_layer(section: OpenSection, role: str, image: SpotImage) -> LayerData:
    options = identity(section, role) | on_grid(image.pyramid.corner, image.pyramid.pixel_size)
    options["metadata"][IMAGE] = image
    return image.levels, options | {"rgb": True, "multiscale": True, "contrast_limits": (0, 255)}, "image"
