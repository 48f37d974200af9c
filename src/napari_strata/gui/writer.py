"""napari's writer: saving any of a section's layers saves the section."""

from __future__ import annotations

from pathlib import Path

import napari

from napari_strata.core.errors import StrataError
from napari_strata.gui.canvas.layers import SECTION, LayerData
from napari_strata.gui.canvas.placement import keep_placements
from napari_strata.gui.controls.jobs import wait_for


def write_layers(path: str, layers: list[LayerData]) -> list[str]:
    sections = {held[SECTION] for _, options, _ in layers if SECTION in (held := options.get("metadata", {}))}
    if len(sections) != 1:
        raise StrataError(f"These layers are of {len(sections)} of Strata's sections; select those of one.")
    (section,) = sections
    if (viewer := napari.current_viewer()) is not None:
        keep_placements(viewer, section)
    wait_for(lambda: section.save(path), f"Writing {Path(path).name}")
    section.changed.emit()
    return [path]
