"""The Section step's controls for the picture and the cell outlines."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from qtpy.QtWidgets import QFileDialog

from napari_strata.core import slots
from napari_strata.gui.canvas import layers
from napari_strata.gui.canvas.placement import keep_placements, move
from napari_strata.gui.controls.basic import button
from napari_strata.gui.controls.layout import Column, row
from napari_strata.gui.steps.dock import Dock
from napari_strata.gui.steps.section.placing import Placing
from napari_strata.io.histology import add_image

if TYPE_CHECKING:
    from anndata import AnnData

IMAGES = "Pictures (*.png *.jpg *.jpeg *.tif *.tiff *.btf *.svs);;All files (*)"


class HistologyControls(Column):
    def __init__(self, dock: Dock) -> None:
        self._dock = dock
        self.add = button("Add picture…", "add_image", "Lay a PNG, JPEG, TIFF or SVS under the spots.", self._choose)
        self.outlines = button(
            "Cell outlines", "outlines", "Show or hide the outlines that the instrument drew.", self._show_outlines
        )
        dock.starters.append(self.add)
        self.placing = Placing(dock)
        self._moves = row(
            "Picture",
            self.placing.search,
            self.placing.landmarks,
            button("Flip", "flip", "Mirror the picture left to right.", lambda: self._move(np.diag([1, -1]))),
            button(
                "Turn", "turn", "Turn the picture a quarter clockwise.", lambda: self._move(np.array([[0, 1], [-1, 0]]))
            ),
            button("Fit", "fit", "Scale and centre the picture on the spots.", self._fit),
            button(
                "By hand",
                "by_hand",
                "Drag the picture, its corners and its handle in the viewer. Press again when done.",
                self._by_hand,
            ),
        )
        super().__init__(self._moves, top_aligned=False)

    def refresh(self, data: AnnData) -> None:
        self.outlines.setVisible(bool(slots.recorded(data, "outlines")))
        self.setVisible(self._dock.section is not None and bool(self._dock.section.scene.histologies))

    def _choose(self) -> None:
        if path := QFileDialog.getOpenFileName(self, "Histology", "", IMAGES)[0]:
            self._add(path)

    def _add(self, path: str, **options: Any) -> None:
        job = self._dock.edit_picture(lambda data: add_image(data, path, **options))
        self._dock.asking(job, lambda given: self._add(path, **options | given))

    def _layer(self) -> Any:
        """The selected picture, or the first."""
        section, viewer = self._dock.section, self._dock.viewer
        found = [layer for _, layer in layers.histology_layers(viewer, section)] if section else []
        if not found:
            self._dock.say("There is no picture to place; add one first.", error=True)
        return next((layer for layer in found if layer in viewer.layers.selection), found[0] if found else None)

    def _move(self, linear: np.ndarray, shift: tuple[float, float] = (0, 0)) -> None:
        if (layer := self._layer()) is not None and self._dock.section is not None:
            move(layer, linear, shift)
            keep_placements(self._dock.viewer, self._dock.section)

    def _fit(self) -> None:
        if (layer := self._layer()) is not None and self._dock.section is not None:
            spots, picture = np.array(self._dock.section.scene.bounds)[:, ::-1], layer.extent.world
            factor = (np.ptp(spots, axis=0) / np.ptp(picture, axis=0)).max()
            self._move(factor * np.eye(2), tuple(spots.mean(axis=0) - picture.mean(axis=0)))

    def _by_hand(self) -> None:
        if (layer := self._layer()) is not None and self._dock.section is not None:
            self._dock.viewer.layers.selection.active = layer
            layer.mode = "pan_zoom" if layer.mode == "transform" else "transform"
            keep_placements(self._dock.viewer, self._dock.section)

    def _show_outlines(self) -> None:
        from napari_strata.io.outlines import outline_segments, read_outlines

        if (section := self._dock.section) is not None:
            width = section.scene.spot_diameter / 15
            if shown := layers.layers_of(self._dock.viewer, section).get(layers.OUTLINES):
                shown.visible = not shown.visible
                return
            self._dock.start(
                lambda: outline_segments(read_outlines(section.data)),
                lambda segments: layers.show_lines(
                    self._dock.viewer, section, layers.OUTLINES, segments, "#f0e442", width
                ),
            )
