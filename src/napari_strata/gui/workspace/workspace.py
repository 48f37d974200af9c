"""The sections that are open in one window, and the one that every dock and the canvas follow."""

from __future__ import annotations

from psygnal import Signal

from napari_strata.gui.workspace.open_section import OpenSection


class Workspace:
    changed = Signal()  # which sections are open, or which is active

    def __init__(self) -> None:
        self.sections: list[OpenSection] = []
        self.active: OpenSection | None = None

    @property
    def unsaved(self) -> list[OpenSection]:
        return [section for section in self.sections if section.is_unsaved]

    def activate(self, section: OpenSection) -> None:
        """Turn to a section, opening it if it is new. The others keep all that they have."""
        if section is not self.active:
            self.sections += [] if section in self.sections else [section]
            self.active = section
            self.changed.emit()

    def close(self, section: OpenSection) -> None:
        self.sections.remove(section)
        if section is self.active:
            self.active = self.sections[-1] if self.sections else None
        self.changed.emit()
