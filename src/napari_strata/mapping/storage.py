"""A mapping as one HDF5 file in AnnData's element format: arrays, tables and text, and nothing that runs."""

from __future__ import annotations

from dataclasses import fields, is_dataclass
from typing import Any, TypeVar, get_type_hints

import h5py
import pandas as pd
from anndata.io import read_elem
from scipy import sparse

from napari_strata.errors import StrataError
from napari_strata.io.files import PathLike, existing, reading
from napari_strata.io.hdf5 import write_elements
from napari_strata.nn.networks import Network

T = TypeVar("T")

FORMAT, VERSION = "strata_mapping_format", 1


def save(mapping: Any, path: PathLike) -> None:
    write_elements(path, {"mapping": _taken_apart(mapping)}, {FORMAT: VERSION})


def load(kind: type[T], path: PathLike) -> T:
    with reading(found := existing(path), "a saved mapping"), h5py.File(found) as file:
        if FORMAT not in file.attrs:
            raise StrataError(f"{found} is not a saved mapping; choose a file written by Mapping.save.")
        if file.attrs[FORMAT] > VERSION:
            raise StrataError(f"{found} was saved by a newer napari-strata; upgrade to open it.")
        mapping: T = _put_together(kind, read_elem(file["mapping"]))
        return mapping


def _taken_apart(value: Any) -> Any:
    if is_dataclass(value):
        return {part.name: _taken_apart(getattr(value, part.name)) for part in fields(value) if part.init}
    if isinstance(value, Network):
        return value.arrays()
    if isinstance(value, pd.DataFrame):  # by position, because HDF5 cannot hold every name
        flat = value.reset_index(allow_duplicates=True)
        names = [str(value.index.name or ""), *map(str, value.columns)]
        flat = flat.set_axis([f"column{at}" for at in range(len(names))], axis=1).rename(index=str)
        text = {
            name: flat[name].map(str, na_action="ignore").astype("category")
            for name in flat.select_dtypes(["object", "string", "datetime"])
        }
        return {"names": names, "columns": flat.assign(**text)}
    return value


def _put_together(kind: Any, stored: Any) -> Any:
    if is_dataclass(kind) and isinstance(kind, type):
        kinds = get_type_hints(kind)
        return kind(**{name: _put_together(kinds[name], part) for name, part in stored.items()})
    if isinstance(kind, type) and issubclass(kind, Network):
        return kind.from_arrays(stored)
    if kind is pd.DataFrame:
        flat, (index, *columns) = stored["columns"], stored["names"]
        return (
            flat.iloc[:, 1:]
            .set_axis(columns, axis=1)
            .set_axis(pd.Index(flat.iloc[:, 0].to_numpy(), name=index or None))
        )
    return sparse.csr_array(stored) if sparse.issparse(stored) else stored
