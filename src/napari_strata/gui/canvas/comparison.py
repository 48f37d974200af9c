"""Several colourings side by side."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from napari_strata.gui.canvas.layers import HISTOLOGY, PANEL, identity, layers_of, look_at, on_grid
from napari_strata.gui.canvas.spots import paint
from napari_strata.gui.workspace.open_section import OpenSection
from napari_strata.report.colouring import Colouring

if TYPE_CHECKING:
    from napari.viewer import ViewerModel

GAP = 1.08  # in section widths, which leaves a thin margin between panels


def compare(viewer: ViewerModel, section: OpenSection, colourings: Sequence[Colouring]) -> None:
    """Copies of the section side by side in one scene, each with its histology, so that they pan and zoom together."""
    end_comparison(viewer, section)
    held = layers_of(viewer, section)
    section.shown_before = {role for role, layer in held.items() if layer.visible}
    (low, high), backdrop = section.scene.bounds, section.scene.backdrop(900)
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
        layer = paint(viewer, section, f"{PANEL} {number + 1}", colouring, colouring.colours)
        layer.visible = True
        layer.translate += shift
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
    look_at(viewer, *section.scene.bounds)
