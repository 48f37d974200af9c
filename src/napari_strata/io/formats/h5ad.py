"""AnnData, as an ``.h5ad`` file or a ``.zarr`` store."""

from __future__ import annotations

import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Any

import h5py
import numpy as np

from napari_strata import slots
from napari_strata.errors import StrataError
from napari_strata.io import limits
from napari_strata.io.files import reading
from napari_strata.io.formats import Options
from napari_strata.io.picture import Picture, picture_from

if TYPE_CHECKING:
    from anndata import AnnData

OTHER_KEYS = ("X_spatial", "spatial_coords", "coords")
OBS_PAIRS = (("x", "y"), ("X", "Y"), ("x_centroid", "y_centroid"), ("center_x", "center_y"))


def claims(path: Path) -> bool:
    return path.suffix.lower() == ".h5ad" or ((path / "obs").is_dir() and (path / "var").is_dir())


def picture(path: Path, options: Options) -> Picture | None:
    if path.is_dir():
        return None
    with reading(path, "AnnData"), h5py.File(path) as file:
        _check_size(file, path)
        stored, libraries = file.get(f"obsm/{slots.SPATIAL}"), file.get(f"uns/{slots.SPATIAL}")
        columns = [
            file["obs"][name]
            for name in file["obs"]
            if isinstance(file["obs"], h5py.Group) and name.lower() in slots.SECTION_COLUMNS
        ]
        may_be_several = (
            len(libraries or ()) > 1
            or f"uns/{slots.UNS}/sections" in file
            or any(
                not isinstance(column, h5py.Group) or len(column.get("categories", "several")) > 1 for column in columns
            )
        )
        if may_be_several or not isinstance(stored, h5py.Dataset):
            return None
        return picture_from(slots.as_xy(stored, f"The coordinates in {path}"), libraries)


def read(path: Path, options: Options) -> AnnData:
    section = read_anndata(path)
    if options.x and options.y:
        section.obsm[slots.SPATIAL] = np.column_stack(
            [slots.column(section.obs, name) for name in (options.x, options.y)]
        )
    elif slots.SPATIAL not in section.obsm:
        found = [section.obsm[key] for key in OTHER_KEYS if key in section.obsm]
        found += [section.obs[list(pair)] for pair in OBS_PAIRS if set(pair) <= set(section.obs)]
        if len(found) != 1:
            raise StrataError(
                f"{path} has no obsm[{slots.SPATIAL!r}]; put x and y there, or name obs columns with x= and y=."
            )
        section.obsm[slots.SPATIAL] = np.asarray(found[0])
    slots.as_xy(section.obsm[slots.SPATIAL], f"The coordinates in {path}")
    return section


def read_anndata(path: Path) -> AnnData:
    with reading(path, "AnnData"), warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".* names are not unique")
        if path.is_dir():
            import zarr

            _check_size(zarr.open_group(path, mode="r"), path)
        else:
            with h5py.File(path) as file:
                _check_size(file, path)
        import anndata

        section = anndata.read_zarr(path) if path.is_dir() else anndata.read_h5ad(path)
    if section.uns.get(slots.UNS, {}).get("format_version", 0) > slots.FORMAT_VERSION:
        raise StrataError(f"{path} was saved by a newer napari-strata; upgrade to open it.")
    return section


def _check_size(store: Any, path: Path) -> None:
    if "obs" not in store:
        raise StrataError(f"{path} is HDF5 or Zarr but not AnnData; choose the section's folder instead.")
    if (counts := store.get("X")) is not None and (
        shape := getattr(counts, "shape", None) or counts.attrs.get("shape")
    ) is not None:
        limits.check_matrix(
            path,
            shape[0],
            shape[1],
            np.prod(shape, dtype=np.int64) if hasattr(counts, "shape") else counts["data"].shape[0],
        )
    if hasattr(xy := store.get(f"obsm/{slots.SPATIAL}"), "shape"):
        limits.check(path, "spots", xy.shape[0])
