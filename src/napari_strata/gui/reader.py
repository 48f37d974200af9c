"""Drag and drop."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from napari_strata.core.errors import Ambiguous
from napari_strata.gui.canvas.follower import workspace_of
from napari_strata.gui.canvas.layers import LayerData, layer_data
from napari_strata.gui.workspace.open_section import OpenSection, opening_of
from napari_strata.io import packed
from napari_strata.io.files import PathLike, absolute, section_name
from napari_strata.io.read import is_section, quick_scene, read
from napari_strata.io.scene import scene_of


def open_path(
    path: PathLike, run: Callable[[Callable[[], Any]], Any] = lambda work: work(), **options: Any
) -> OpenSection:
    """Where the picture needs the whole section, that is read now, through ``run``."""
    found = absolute(packed.found(path))
    name = " ".join(filter(None, [section_name(found), options.get("sample")]))
    opening = opening_of(found, **options)
    if scene := quick_scene(found, **options):
        return OpenSection(name, scene, partial(read, found, **options), opening)

    def whole() -> OpenSection:
        data = read(found, **options)
        return OpenSection(name, scene_of(data), lambda: data, opening)

    section: OpenSection = run(whole)
    return section


def get_reader(path: str | list[str]) -> Callable[[str | list[str]], list[LayerData]] | None:
    """napari's reader hook: None declines a path that is not a section."""
    if not all(is_section(Path(each)) for each in _as_list(path)):
        return None
    return lambda paths: [layer for each in _as_list(paths) for layer in layer_data(_open_asking(each))]


def _open_asking(path: str, **options: Any) -> OpenSection:
    import napari

    from napari_strata.gui.controls.jobs import wait_for
    from napari_strata.gui.controls.questions import answer

    if (viewer := napari.current_viewer()) is not None:
        workspace_of(viewer)  # so that the canvas shows one section at a time, even with no dock open
    try:
        return open_path(path, lambda work: wait_for(work, f"Reading {Path(path).name}"), **options)
    except Ambiguous as question:
        if (given := answer(question)) is None:
            raise
        return _open_asking(path, **options | given)


def _as_list(path: str | list[str]) -> list[str]:
    return path if isinstance(path, list) else [path]
