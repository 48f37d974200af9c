"""Chooses the reader for a path."""

from __future__ import annotations

from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any

from napari_strata import slots
from napari_strata.errors import StrataError
from napari_strata.io.files import PathLike, existing
from napari_strata.io.formats import Options, cosmx, h5ad, merscope, plain, spaceranger, spatialdata, xenium
from napari_strata.io.histology import add_image
from napari_strata.io.picture import Picture
from napari_strata.io.tables import table_name
from napari_strata.io.upright import set_upright
from napari_strata.progress import report

if TYPE_CHECKING:
    from anndata import AnnData

FORMATS = (h5ad, spatialdata, spaceranger, xenium, merscope, cosmx, plain)
_FROM_SEURAT = "is an R object; in R, write its counts and GetTissueCoordinates() with write.csv, and open their folder"
FOREIGN = {
    ".rds": _FROM_SEURAT,
    ".rdata": _FROM_SEURAT,
    ".h5seurat": _FROM_SEURAT,
    ".cloupe": "can be read only by Loupe Browser; open the Space Ranger folder it came from, and export its clusters "
    "from Loupe as CSV to add them as annotations",
}


def read(
    path: PathLike,
    *,
    bin_size: int | None = None,
    sample: str | None = None,
    expression: PathLike | None = None,
    x: str | None = None,
    y: str | None = None,
    image: PathLike | None = None,
    image_scale: float | None = None,
    section_key: str | None = None,
) -> AnnData:
    """Read an instrument's folder, AnnData, SpatialData, or a table of coordinates or its folder.

    ``obsm["spatial"]`` holds each spot's (x, y), and ``uns["spatial"]`` the histology as scanpy keeps it.
    Where the files leave something open, the error names the option that settles it.

    Parameters
    ----------
    bin_size
        For Visium HD, in µm; by default 8, or the nearest that there is.
    sample
        Which of a folder's samples, or of a SpatialData store's tables.
    expression, x, y
        For plain tables: the file of counts, and the columns of the coordinates.
    image, image_scale
        A picture to lay under the spots, and its pixels for each unit of the coordinates.
    section_key
        The ``obs`` column that tells several sections apart; ``""`` for none.
    """
    found, options = existing(path), Options(bin_size, sample, expression, x, y, image, image_scale, section_key)
    report(f"Reading {found.name}")
    section: AnnData = _format_of(found).read(found, options)
    if section_key is not None:
        if section_key:
            slots.column(section.obs, section_key)
        slots.record(section, "sections", key=section_key)
    if image is not None:
        add_image(section, found / image if (found / image).exists() else image, image_scale=image_scale)
    set_upright(section)
    return section


def is_section(path: Path) -> bool:
    return path.suffix.lower() in FOREIGN or any(candidate.claims(path) for candidate in FORMATS)


def quick_picture(path: Path, **options: Any) -> Picture | None:
    """The spots and histology without the counts, where the format allows that."""
    reader = _format_of(path)
    if not hasattr(reader, "picture") or options.get("image") or options.get("section_key"):
        return None
    picture: Picture | None = reader.picture(path, Options(**options))
    return picture


def _format_of(path: Path) -> ModuleType:
    if path.suffix.lower() in FOREIGN:
        raise StrataError(f"{path} {FOREIGN[path.suffix.lower()]}.")
    if claimed := next(
        (candidate for candidate in FORMATS if candidate.claims(path)), plain if table_name(path) else None
    ):
        return claimed
    raise StrataError(
        f"{path} is not a section; choose a Space Ranger, Xenium, MERSCOPE or CosMx folder, an .h5ad or .zarr, or a "
        "table with x and y columns."
    )
