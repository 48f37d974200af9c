"""Saves a section."""

from __future__ import annotations

from typing import TYPE_CHECKING

from napari_strata import slots
from napari_strata.io.files import PathLike, writing
from napari_strata.io.upright import set_upright

if TYPE_CHECKING:
    from anndata import AnnData


def write(section: AnnData, path: PathLike) -> None:
    """Save the section as one ``.h5ad``. A failed write leaves an earlier file at that path whole."""
    import anndata

    set_upright(section)
    section.uns[slots.UNS] = {**section.uns.get(slots.UNS, {}), "format_version": slots.FORMAT_VERSION}
    with writing(path) as partial, anndata.settings.override(allow_write_nullable_strings=True):
        section.write_h5ad(partial, convert_strings_to_categoricals=False)
