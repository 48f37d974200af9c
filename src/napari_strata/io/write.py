"""Saves a section."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from napari_strata.core import slots
from napari_strata.core.errors import StrataError
from napari_strata.io.files import PathLike
from napari_strata.io.hdf5 import write_elements
from napari_strata.io.upright import libraries_for_scanpy

if TYPE_CHECKING:
    from anndata import AnnData

SUFFIXES = (".h5ad", ".h5", ".hdf5", ".zarr")


def write(section: AnnData, path: PathLike) -> None:
    """Save the section as one ``.h5ad``, which scanpy and squidpy open, or as a SpatialData store.

    A write that fails or is cancelled leaves an earlier file whole. One that succeeds keeps that file's
    permissions, and a link to it. A value that the format cannot hold, such as a date, is refused by its key.

    Parameters
    ----------
    section
        It is not changed, and may be a view or backed by a file.
    path
        The file to write, whose name ends in ``.h5ad``. With ``.zarr`` it is a store, which also has the spots or cell
        outlines, the domains' polygons and the picture at full resolution. A store with other work is not replaced.

    Examples
    --------
    >>> strata.write(strata.simulate_section(n_spots=100), "section.h5ad")
    """
    require_section_name(path)
    uns = {**section.uns, slots.UNS: {**section.uns.get(slots.UNS, {}), "format_version": slots.FORMAT_VERSION}}
    if slots.libraries(section):
        uns[slots.SPATIAL] = libraries_for_scanpy(section)
    if Path(path).suffix.lower() == ".zarr":
        from napari_strata.io.stores import write_store

        write_store(section, uns, Path(path).expanduser())
        return
    elements = {"obs": section.obs, "var": section.var, "uns": uns}  # first, since a refusal is likeliest here
    for slot in ("obsm", "varm", "obsp", "varp", "layers"):
        elements[slot] = {key: value for key, value in getattr(section, slot).items() if key is not None}
    elements |= {slot: value for slot in ("X", "raw") if (value := getattr(section, slot)) is not None}
    write_elements(path, elements, {"encoding-type": "anndata", "encoding-version": "0.1.0"})


def require_section_name(path: PathLike) -> None:
    if Path(path).suffix.lower() not in SUFFIXES:
        raise StrataError(f"{path} would not open again under that name; end it in .h5ad, or .zarr for SpatialData.")
