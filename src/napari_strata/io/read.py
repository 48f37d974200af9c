"""Chooses the reader for a path."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from napari_strata.errors import StrataError
from napari_strata.io import h5ad, spaceranger
from napari_strata.io.files import PathLike, existing
from napari_strata.io.picture import Picture
from napari_strata.progress import report

if TYPE_CHECKING:
    from anndata import AnnData


class Format(Protocol):
    """A module that reads one kind of section."""

    def claims(self, path: Path) -> bool: ...

    def picture(self, path: Path) -> Picture:
        """The spots and histology alone: quick enough for the main thread."""

    def read(self, path: Path) -> AnnData: ...


FORMATS: tuple[Format, ...] = (h5ad, spaceranger)


def format_of(path: Path) -> Format:
    for candidate in FORMATS:
        if candidate.claims(path):
            return candidate
    if path.is_dir():
        raise StrataError(f"{path} holds no spatial/tissue_positions.csv; choose a Space Ranger output folder.")
    raise StrataError(f"{path} is not a section; choose a Space Ranger output folder or an .h5ad file.")


def read(path: PathLike) -> AnnData:
    """Read a Space Ranger output folder or an ``.h5ad`` file.

    ``obsm["spatial"]`` holds each spot's (x, y), and ``uns["spatial"]`` the histology as scanpy keeps it.
    """
    found = existing(path)
    report(f"Reading {found.name}")
    return format_of(found).read(found)
