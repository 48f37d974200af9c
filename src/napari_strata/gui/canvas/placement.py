"""Moving the histology under the spots, and keeping where it was put."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from napari_strata.gui.canvas.layers import histology_layers, placement_of
from napari_strata.gui.workspace.open_section import OpenSection
from napari_strata.io.histology import place_image

if TYPE_CHECKING:
    from napari.layers import Layer
    from napari.viewer import ViewerModel


def keep_placements(viewer: ViewerModel, section: OpenSection) -> None:
    """Write the layers' placements into the section."""
    for histology, layer in histology_layers(viewer, section) if section.is_loaded else []:
        placement = placement_of(section, histology, layer)
        if not np.allclose(placement, histology.placement):
            section.change(partial(place_image, placement=placement, library=histology.library))
            moved = (
                replace(each, placement=placement) if each is histology else each for each in section.scene.histologies
            )
            section.scene = replace(section.scene, histologies=tuple(moved))


def move(layer: Layer, linear: np.ndarray, shift: tuple[float, float] = (0, 0)) -> None:
    """Apply a (y, x) matrix about the picture's centre, then a shift."""
    centre, change = layer.extent.world.mean(axis=0), np.eye(3)
    change[:2] = np.column_stack([linear, centre - linear @ centre + shift])
    layer.affine = change @ layer.affine.affine_matrix
