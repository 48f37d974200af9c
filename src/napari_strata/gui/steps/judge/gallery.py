"""Tiles of histology at a domain's most typical and most doubtful spots. A click goes there, and a key relabels it."""

from __future__ import annotations

import numpy as np
import pandas as pd
from qtpy.QtCore import QSize, Qt
from qtpy.QtGui import QIcon, QKeyEvent
from qtpy.QtWidgets import QListWidget, QListWidgetItem

import napari_strata as strata
from napari_strata.domains.gallery import DOUBTFUL, TYPICAL
from napari_strata.gui.canvas.camera import look_at
from napari_strata.gui.controls.basic import Choice, caption, label, plain_tooltip
from napari_strata.gui.controls.layout import Column, row
from napari_strata.gui.controls.table import pixmap
from napari_strata.gui.steps.dock import Dock
from napari_strata.histology.tiles import tile_at, tile_width
from napari_strata.report.outlines import ring

SIDE, N_TILES = 92, 4  # pixels; so that a row fits the dock
VIEW = 3  # tiles across, when one is gone to
KEYS = "1234567890"


class Gallery(Column):
    def __init__(self, dock: Dock) -> None:
        self._dock = dock
        self.frame = pd.DataFrame()
        self.domain = Choice("gallery_domain", "The domain whose tiles are shown.")
        self.domain.activated.connect(lambda _: self._cut_tiles())
        self.tiles = {kind: _Tiles(self, kind) for kind in (TYPICAL, DOUBTFUL)}
        self._keys = label("gallery_keys")
        rows = (part for kind, tiles in self.tiles.items() for part in (caption(f"Most {kind}"), tiles))
        super().__init__(row("Domain", self.domain), *rows, self._keys)

    def show_frame(self, spots: pd.DataFrame) -> None:
        """From `domain_gallery`. An empty one leaves the tiles, so that relabelling does not flicker."""
        self.frame, names = spots, self._dock.label_names()
        if len(spots) or not names:
            self.domain.offer(names)
            named = [f"{key} {name}" for key, name in zip(KEYS, names, strict=False) if key != name]
            self._keys.setText(f"Click a tile to go there. A number key gives its spot that label. {', '.join(named)}")
            self._cut_tiles()

    def go_to(self, spot: int) -> None:
        assert self._dock.section is not None
        scene = self._dock.section.scene
        look_at(self._dock.viewer, *(scene.xy[spot] + sign * VIEW * tile_width(scene) / 2 for sign in (-1, 1)))
        self._dock.presenter.mark(ring(scene.xy[spot], scene.drawn_diameter * 0.7))

    def relabel(self, spot: int, key: str) -> None:
        name = dict(zip(KEYS, self._dock.label_names(), strict=False)).get(key, "")
        if name and self._dock.correct(
            lambda data, of: strata.assign(data, np.arange(data.n_obs) == spot, name, key=of)
        ):
            self._dock.say(self._dock.worded("Moved the spot to ") + f"{name}.")

    def _cut_tiles(self) -> None:
        section = self._dock.section
        if section is None or self.frame.empty or not section.scene.histologies:
            self._show(pd.DataFrame(columns=["kind", "row"]), [])
            return
        spots, scene = self.frame[self.frame["domain"] == self.domain.currentText()], section.scene

        def work() -> list[np.ndarray]:
            return [tile_at(scene, scene.xy[spot], tile_width(scene), 2 * SIDE) for spot in spots["row"]]

        self._dock.launch(work, lambda tiles: self._show(spots, tiles), name="tiles")

    def _show(self, spots: pd.DataFrame, pictures: list[np.ndarray]) -> None:
        for tiles in self.tiles.values():
            tiles.clear()
        for spot, picture in zip(spots.itertuples(), pictures, strict=True):
            icon = QIcon(tile := pixmap(np.dstack([picture / 255, np.ones(picture.shape[:2])])))
            icon.addPixmap(tile, QIcon.Mode.Selected)  # Qt would tint the stain
            item = QListWidgetItem(icon, "")
            item.setData(Qt.ItemDataRole.UserRole, int(spot.row))
            item.setToolTip(plain_tooltip(str(spot.Index)))
            item.setSizeHint(QSize(SIDE + 4, SIDE + 4))
            self.tiles[spot.kind].addItem(item)


class _Tiles(QListWidget):
    def __init__(self, gallery: Gallery, kind: str) -> None:
        super().__init__()
        self._gallery = gallery
        self.setObjectName(f"{kind}_tiles")
        self.setToolTip(f"The domain's most {kind} spots, each in the middle of its tile.")
        self.setViewMode(QListWidget.ViewMode.IconMode)
        self.setMovement(QListWidget.Movement.Static)
        self.setWrapping(False)
        self.setIconSize(QSize(SIDE, SIDE))
        self.setFixedHeight(SIDE + 10)
        self.setStyleSheet("QListWidget::item { margin: 0; padding: 0 }")
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.currentItemChanged.connect(self._go)

    def _go(self, item: QListWidgetItem | None, _: QListWidgetItem | None) -> None:
        if item:
            self._gallery.go_to(item.data(Qt.ItemDataRole.UserRole))

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.text() and event.text() in KEYS and (item := self.currentItem()):
            self._gallery.relabel(item.data(Qt.ItemDataRole.UserRole), event.text())
        else:
            super().keyPressEvent(event)
