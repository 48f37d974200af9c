"""Drag and drop."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

from napari_strata.errors import StrataError
from napari_strata.gui.layers import LayerData, layer_data
from napari_strata.gui.state import OpenSection
from napari_strata.io.files import PathLike, existing
from napari_strata.io.read import format_of, read


def open_path(path: PathLike) -> OpenSection:
    found = existing(path).resolve()
    name = (found.parent if found.name == "outs" else found).name.removesuffix(".h5ad")
    return OpenSection(name, format_of(found).picture(found), lambda: read(found))


def get_reader(path: str | list[str]) -> Callable[[str | list[str]], list[LayerData]] | None:
    """napari's reader hook: None declines a path that is not a section."""
    try:
        for each in _as_list(path):
            format_of(Path(each))
    except StrataError:
        return None
    return lambda paths: [layer for each in _as_list(paths) for layer in layer_data(open_path(each))]


def _as_list(path: str | list[str]) -> list[str]:
    return path if isinstance(path, list) else [path]
