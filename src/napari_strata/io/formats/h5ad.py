"""AnnData, as an ``.h5ad`` file or a ``.zarr`` store."""

from __future__ import annotations

import warnings
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import h5py
import numpy as np

from napari_strata.core import slots
from napari_strata.core.errors import StrataError
from napari_strata.core.labelling import is_own
from napari_strata.io import limits, packed
from napari_strata.io.files import reading
from napari_strata.io.formats import Options
from napari_strata.io.samples.names import BOTH, Match, Wish
from napari_strata.io.samples.sample import Sample
from napari_strata.io.scene import Scene, scene_from
from napari_strata.spatial.sections import DOUBTFUL_NAMES, SURE_NAMES, may_be_several

if TYPE_CHECKING:
    from anndata import AnnData

OTHER_KEYS = ("X_spatial", "spatial_coords", "coords")
OBS_PAIRS = (("x", "y"), ("X", "Y"), ("x_centroid", "y_centroid"), ("center_x", "center_y"))


def claims(path: Path) -> bool:
    suffix = Path(packed.plain_name(path)).suffix.lower()
    is_store = (path / "obs").is_dir() and (path / "var").is_dir()
    return suffix == ".h5ad" or is_store or (suffix in (".h5", ".hdf5", "") and has(path, "obs"))


def recognise(file: Path, _: Wish) -> Match | None:
    """In a folder, only one with coordinates, since a reference often lies beside it."""
    is_placed = claims(file) and (file.is_dir() or packed.is_packed(file) or has(file, f"obsm/{slots.SPATIAL}"))
    return Match(BOTH, 0, Path(packed.plain_name(file)).stem) if is_placed else None


def scene(sample: Sample, options: Options) -> Scene | None:
    if (path := sample.positions).is_dir():
        return None
    with reading(path, "AnnData"), h5py.File(path) as file:
        _check_size(file, path)
        stored, libraries = file.get(f"obsm/{slots.SPATIAL}"), slots.libraries_in(file.get(f"uns/{slots.SPATIAL}"))
        if len(libraries) > 1 or f"uns/{slots.UNS}/sections" in file or not isinstance(stored, h5py.Dataset):
            return None
        xy = slots.as_xy(stored, f"The coordinates in {path}")
        if stored.shape[1] > 2 or not isinstance(file["obs"], h5py.Group) or _may_be_several(file["obs"], xy):
            return None
        grid = [file.get(f"obs/{name}") for name in slots.GRID]
        has_grid = all(isinstance(column, h5py.Dataset) and column.dtype.kind in "fiu" for column in grid)
        return scene_from(xy, next(iter(libraries.values()), {}), np.column_stack(grid) if has_grid else None,
                            next(iter(libraries), ""))  # fmt: skip


def _may_be_several(obs: h5py.Group, xy: np.ndarray) -> bool:
    """Without loading anndata, which would hold up the first picture."""
    names = [name for name in obs if not is_own(name) and not slots.is_measurement(name)]
    stored = {name: obs[name].get("codes") if isinstance(obs[name], h5py.Group) else obs[name] for name in names}
    columns = {name: values for name, values in stored.items() if values is not None and values.shape == (len(xy),)}
    named = [values[()] for name, values in columns.items() if name.lower() in (*SURE_NAMES, *DOUBTFUL_NAMES)]
    others = (values[()] for name, values in columns.items() if name != obs.attrs.get("_index"))
    return any((values != values[0]).any() for values in named) or may_be_several(xy, others)


def read(sample: Sample, options: Options) -> AnnData:
    section = read_anndata(sample.positions)
    find_coordinates(section, sample.positions, options)
    return section


def find_coordinates(section: AnnData, path: Path, options: Options) -> None:
    """Put them into ``obsm["spatial"]``, from the columns that were named or the only place where they could be."""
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


def read_anndata(path: Path) -> AnnData:
    with reading(path, "AnnData"), packed.unpacked(path) as plain, warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".* names are not unique")
        if path.is_dir():
            import zarr

            _check_size(zarr.open_group(path, mode="r"), path)
        else:
            with h5py.File(plain) as file:
                _check_size(file, path)
        import anndata

        section = anndata.read_zarr(path) if path.is_dir() else anndata.read_h5ad(plain)
    if section.uns.get(slots.UNS, {}).get("format_version", 0) > slots.FORMAT_VERSION:
        raise StrataError(f"{path} was saved by a newer napari-strata; upgrade to open it.")
    return section


def _check_size(store: Any, path: Path) -> None:
    if "obs" not in store:
        raise StrataError(f"{path} is HDF5 or Zarr but not AnnData; choose the section's folder instead.")
    for name in ("X", "raw/X"):
        if (
            name in store
            and (shape := getattr(store[name], "shape", None) or store[name].attrs.get("shape")) is not None
        ):
            limits.check_matrix(path, shape[0], shape[-1], 0)
    limits.check_store(path, store)


def has(path: Path, key: str) -> bool:
    """Whether the file is HDF5, with that key."""
    with suppress(OSError), h5py.File(path) as file:
        return key in file
    return False
