"""Keeps a viewer and its workspace in step: a section is open while it has layers, and only the active one shows."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary, ref

from napari_strata.gui.canvas.camera import look_at
from napari_strata.gui.canvas.layers import SECTION, layers_of, open_sections, replace_histology
from napari_strata.gui.workspace.open_section import OpenSection
from napari_strata.gui.workspace.workspace import Workspace

if TYPE_CHECKING:
    from napari.viewer import ViewerModel

WAS_VISIBLE = "strata_was_visible"

_followers: WeakKeyDictionary[Any, _Follower] = WeakKeyDictionary()


def workspace_of(viewer: ViewerModel) -> Workspace:
    viewer = getattr(viewer, "__wrapped__", viewer)  # napari hands each dock a proxy of its own
    if viewer not in _followers:
        _followers[viewer] = _Follower(viewer)
    return _followers[viewer].workspace


class _Follower:
    def __init__(self, viewer: ViewerModel) -> None:
        self.workspace, self._viewer = Workspace(), ref(viewer)
        self._shown: OpenSection | None = None
        self._is_turning = False
        self.workspace.changed.connect(self._show_active)
        self.workspace.changed.connect(self._show_title)
        viewer.layers.events.inserted.connect(self._on_layers)
        viewer.layers.events.removed.connect(self._on_layers)
        self._on_layers()

    def _on_layers(self, _event: object = None) -> None:
        if (viewer := self._viewer()) is None:
            return
        sections = open_sections(viewer)
        for section in [each for each in self.workspace.sections if each not in sections]:
            self.workspace.close(section)
        for section in [each for each in sections if each not in self.workspace.sections]:
            section.moved.connect(self._replace_histology)
            self.workspace.activate(section)
        for layer in viewer.layers:
            layer.events.visible.connect(self._show_title)
            if SECTION in layer.metadata:
                layer.events.visible.connect(self._on_visible)
        self._show_title()

    def _on_visible(self, event: Any) -> None:
        """To open the eye of another section's layer is to turn to that section."""
        layer = event.source
        if layer.visible and not self._is_turning and layer.metadata[SECTION] in self.workspace.sections:
            self.workspace.activate(layer.metadata[SECTION])

    def _show_active(self) -> None:
        viewer, active = self._viewer(), self.workspace.active
        if viewer is None or active is self._shown:
            return
        self._is_turning = True
        for layer in layers_of(viewer, self._shown).values() if self._shown else ():
            layer.metadata[WAS_VISIBLE], layer.visible = layer.visible, False
        for layer in layers_of(viewer, active).values() if active else ():
            layer.visible = layer.metadata.pop(WAS_VISIBLE, False) or layer.visible
        if active is not None and self._shown is not None:
            look_at(viewer, *active.scene.bounds)
        self._shown, self._is_turning = active, False

    def _show_title(self, _event: object = None) -> None:
        """Mesa 22 crashes if a layer is removed and it then draws one thing only, be that points or this title."""
        if (viewer := self._viewer()) is None:
            return
        section, title = self.workspace.active, viewer.canvas.overlays.text
        if section is not None:
            title.text, title.position = section.name, "top_left"
        title.visible = section is not None and any(layer.visible for layer in viewer.layers)

    def _replace_histology(self) -> None:
        if (viewer := self._viewer()) is not None and self.workspace.active is not None:
            replace_histology(viewer, self.workspace.active)
