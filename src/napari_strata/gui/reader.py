"""Drag and drop."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from napari_strata.errors import Ambiguous
from napari_strata.gui.layers import LayerData, layer_data
from napari_strata.gui.state import OpenSection
from napari_strata.io import packed
from napari_strata.io.files import PathLike, absolute, section_name
from napari_strata.io.picture import picture_of
from napari_strata.io.read import is_section, quick_picture, read
from napari_strata.qc.script import call


def open_path(
    path: PathLike, run: Callable[[Callable[[], Any]], Any] = lambda work: work(), **options: Any
) -> OpenSection:
    """Where the picture needs the whole section, that is read now, through ``run``."""
    found = absolute(packed.found(path))
    name = " ".join(filter(None, [section_name(found), options.get("sample")]))
    opening = call("read", found, on=None, **options)
    if picture := quick_picture(found, **options):
        return OpenSection(name, picture, partial(read, found, **options), opening)

    def whole() -> OpenSection:
        data = read(found, **options)
        return OpenSection(name, picture_of(data), lambda: data, opening)

    section: OpenSection = run(whole)
    return section


def get_reader(path: str | list[str]) -> Callable[[str | list[str]], list[LayerData]] | None:
    """napari's reader hook: None declines a path that is not a section."""
    if not all(is_section(Path(each)) for each in _as_list(path)):
        return None
    return lambda paths: [layer for each in _as_list(paths) for layer in layer_data(_open_asking(each))]


def _open_asking(path: str, **options: Any) -> OpenSection:
    from napari_strata.gui.jobs import wait_for
    from napari_strata.gui.questions import answer

    try:
        return open_path(path, lambda work: wait_for(work, f"Reading {Path(path).name}"), **options)
    except Ambiguous as question:
        if (given := answer(question)) is None:
            raise
        return _open_asking(path, **options | given)


def _as_list(path: str | list[str]) -> list[str]:
    return path if isinstance(path, list) else [path]
