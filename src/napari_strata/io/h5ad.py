"""AnnData files."""

from __future__ import annotations

import warnings
from pathlib import Path
from typing import TYPE_CHECKING

import h5py
import numpy as np

from napari_strata import slots
from napari_strata.errors import StrataError
from napari_strata.io.files import PathLike, reading, writing
from napari_strata.io.picture import Picture, picture_from

if TYPE_CHECKING:
    from anndata import AnnData


def claims(path: Path) -> bool:
    return path.suffix.lower() == ".h5ad"


def picture(path: Path) -> Picture:
    with reading(path, "AnnData"), h5py.File(path) as file:
        stored = file.get(f"obsm/{slots.SPATIAL}")
        if stored is None:
            raise StrataError(f"{path} has no obsm[{slots.SPATIAL!r}]; put each spot's x and y there.")
        if isinstance(stored, h5py.Group):  # a data frame
            stored = np.column_stack([stored[column] for column in stored.attrs["column-order"]])
        return picture_from(slots.as_xy(stored, f"The coordinates in {path}"), file.get(f"uns/{slots.SPATIAL}"))


def read(path: Path) -> AnnData:
    picture(path)  # refuses a file without coordinates before its counts are read
    return read_anndata(path)


def read_anndata(path: Path) -> AnnData:
    from anndata import read_h5ad

    with reading(path, "AnnData"), warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".* names are not unique")
        return read_h5ad(path)


def write(section: AnnData, path: PathLike) -> None:
    """Save the section as one ``.h5ad``. A failed write leaves an earlier file at that path whole."""
    with writing(path) as partial:
        section.write_h5ad(partial, convert_strings_to_categoricals=False)
