"""How a section's colouring is drawn: as spots, filled regions or outlines, with labels hidden or spots picked out."""

from __future__ import annotations

from contextlib import suppress
from typing import TYPE_CHECKING, Literal

import numpy as np
import pandas as pd

from napari_strata.gui.canvas import layers
from napari_strata.gui.canvas.comparison import end_comparison
from napari_strata.gui.canvas.follower import workspace_of
from napari_strata.gui.canvas.spots import paint
from napari_strata.gui.workspace.open_section import OpenSection, inert
from napari_strata.report.colouring import Colouring

if TYPE_CHECKING:
    from napari.viewer import ViewerModel

Style = Literal["spots", "regions", "outlines"]
TOGGLE_KEY = "O"
FADED = 0.25  # the selection stands out, and the rest can still be told


def show(viewer: ViewerModel, section: OpenSection, role: str, colouring: Colouring) -> None:
    """Draw the colouring in the layer for this role, and hide the section's other overlays."""
    end_comparison(viewer, section)
    if section.colouring is None or section.colouring.title != colouring.title:
        section.hidden_labels = set()
    section.role, section.colouring = role, colouring
    redraw(viewer, section)
    viewer.bind_key(TOGGLE_KEY, toggle, overwrite=True)
    section.shown.emit()


def clear(viewer: ViewerModel, section: OpenSection) -> None:
    """Show the bare spots."""
    end_comparison(viewer, section)
    section.colouring = None
    layers.show_only(viewer, section, layers.SPOTS)
    section.shown.emit()


def redraw(viewer: ViewerModel, section: OpenSection) -> None:
    if (colouring := section.colouring) is None or section.shown_before is not None:
        return
    if section.style != "spots" and colouring.xy is None:
        with suppress(KeyError):
            viewer.layers.remove(layers.layers_of(viewer, section)[layers.REGIONS])
        (_draw_regions if colouring.key else _draw_picture)(viewer, section, colouring)
        layers.show_only(viewer, section, layers.REGIONS)
        return
    opacity = None
    if section.selection is not None and colouring.xy is None:
        opacity = np.where(section.selection, 1, FADED)
    if section.hidden_labels and colouring.key and colouring.values is not None:
        shown = np.array([*(name not in section.hidden_labels for name in colouring.key), True])
        opacity = shown[colouring.values.cat.codes] * (1 if opacity is None else opacity)
    colours = colouring.colours if opacity is None else colouring.colours.copy()
    if opacity is not None:
        colours[:, 3] = opacity
    layer = paint(viewer, section, section.role, colouring, colours)
    layers.show_only(viewer, section, section.role)
    if getattr(viewer.layers.selection.active, "metadata", {}).get(layers.ROLE) not in (layers.DRAWN, section.role):
        viewer.layers.selection.active = layer  # napari describes only the active layer under the mouse


def select(viewer: ViewerModel, section: OpenSection, spots: np.ndarray | None) -> None:
    section.selection = spots if spots is not None and spots.any() else None
    redraw(viewer, section)
    section.selected.emit()


def toggle(viewer: ViewerModel) -> None:
    """Hide the overlays to see the histology, or bring them back."""
    section = workspace_of(viewer).active
    held = layers.layers_of(viewer, section) if section else {}
    ours = [layer for role, layer in held.items() if layers.HISTOLOGY not in role]
    hiding = any(layer.visible for layer in ours)
    for layer in ours:
        was_visible, layer.visible = layer.visible, not hiding and layer.metadata.get("strata_toggled", False)
        layer.metadata["strata_toggled"] = was_visible


def _draw_picture(viewer: ViewerModel, section: OpenSection, colouring: Colouring) -> None:
    raster = section.raster
    viewer.add_image(
        raster.paint((colouring.colours * 255).astype(np.uint8)),
        **layers.identity(section, layers.REGIONS) | {"name": inert(f"{colouring.title} picture")},
        **layers.on_grid(raster.corner, raster.pixel_size),
        rgb=True,
        interpolation2d="linear",
    )


def _draw_regions(viewer: ViewerModel, section: OpenSection, colouring: Colouring) -> None:
    from napari.utils import DirectLabelColormap

    assert colouring.key is not None
    assert colouring.values is not None
    raster = section.raster
    codes = pd.Categorical(colouring.values).codes.astype(np.uint16) + np.uint16(1)
    colours = {
        number: colour
        for number, (name, colour) in enumerate(colouring.key.items(), 1)
        if name not in section.hidden_labels
    }
    layer = viewer.add_labels(
        raster.paint(codes),
        **layers.identity(section, layers.REGIONS) | {"name": inert(f"{colouring.title} {section.style}")},
        **layers.on_grid(raster.corner, raster.pixel_size),
        colormap=DirectLabelColormap(color_dict=dict([(None, "transparent"), *colours.items()])),
        features=pd.DataFrame({"label": ["", *map(inert, colouring.key)]}),
        opacity=1 if section.style == "outlines" else 0.6,
    )
    layer.contour, layer.editable = 3 * (section.style == "outlines"), False
