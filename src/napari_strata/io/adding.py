"""Adds embeddings and annotations from files to a section."""

from __future__ import annotations

from collections.abc import Iterable
from os import PathLike as OsPath
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from napari_strata.core import slots
from napari_strata.core.errors import StrataError
from napari_strata.core.log import logged
from napari_strata.core.progress import track
from napari_strata.io import packed
from napari_strata.io.barcodes import Barcodes
from napari_strata.io.files import PathLike
from napari_strata.io.formats.spaceranger import POSITION_COLUMNS
from napari_strata.io.headers import UNNAMED
from napari_strata.io.labels import typed
from napari_strata.io.numbers import as_numbers
from napari_strata.io.regions import add_geojson, holds_regions
from napari_strata.io.tables import table_name

if TYPE_CHECKING:
    from anndata import AnnData


@logged
def add_embeddings(section: AnnData, source: PathLike | Iterable[PathLike]) -> list[str]:
    """Add the embeddings in a folder, a file or several files.

    Each file is a table with a column of barcodes and a column for each dimension. It goes to
    ``obsm`` under its name without the suffix, with NaN for the spots it lacks. Where ``obsm`` holds
    something else under that name, a number is appended. If any file is refused, nothing is added.

    Parameters
    ----------
    section
        The embeddings go to its ``obsm``.
    source
        A folder, a file or several files.

    Returns
    -------
    Their keys.

    Examples
    --------
    >>> section = strata.simulate_section(n_spots=200)
    >>> section.to_df().iloc[:, :5].to_csv("model_a.csv")
    >>> strata.add_embeddings(section, "model_a.csv")
    ['model_a']
    """
    barcodes = Barcodes.of(section)
    paths = [file for path in ([source] if isinstance(source, str | OsPath) else source) for file in _tables(path)]
    embeddings = [_read_embedding(path, barcodes) for path in track(paths, "Reading embeddings")]
    keys = []
    for path, values in zip(paths, embeddings, strict=True):
        name = key = table_name(path) or path.stem
        copy = 1
        while key == slots.SPATIAL or (key in section.obsm and not _same(section.obsm[key], values)):
            key = f"{name}_{(copy := copy + 1)}"
        section.obsm[key] = values
        keys.append(key)
    return keys


@logged
def add_annotations(section: AnnData, path: PathLike) -> list[str]:
    """Add a table's columns to ``obs`` by barcode.

    Spots that the table lacks get missing values. Where ``obs`` holds something else under a
    column's name, the file's name is appended. Space Ranger's position columns are left out.
    Labels stay as they were typed. A file of regions, from QuPath or Xenium Explorer, goes to `add_geojson`.

    Parameters
    ----------
    section
        The columns go to its ``obs``.
    path
        A CSV, TSV, Parquet or GeoJSON file.

    Returns
    -------
    The names of the new columns that are labels.

    Examples
    --------
    >>> section = strata.simulate_section(n_spots=200)
    >>> section.obs[["domain"]].rename(columns={"domain": "layer"}).to_csv("layers.csv")
    >>> strata.add_annotations(section, "layers.csv")
    ['layer']
    """
    file = packed.found(path)
    if holds_regions(file):
        return [add_geojson(section, file)]
    if packed.is_folder(file):
        file = _only_table(file)
    table = Barcodes.of(section).read_aligned(file, as_text=True).set_axis(section.obs_names)
    stem = table_name(file) or file.stem
    added = {}
    for header, column in table.items():
        if str(header).lower() in POSITION_COLUMNS:
            continue
        values = typed(column, file)
        name = stem if str(header).startswith(UNNAMED) else str(header).replace("/", "_")
        while name in added or (name in section.obs and not _same(section.obs[name], values)):
            name = f"{name}_{stem}"
        added[name] = values
    if not added:
        raise StrataError(f"{file} has barcodes but no annotation; add a column of labels.")
    for name, values in added.items():
        if name not in section.obs:
            section.obs[name] = values
    return [name for name in slots.label_columns(section) if name in added]


def _tables(path: PathLike) -> list[Path]:
    found = packed.found(path)
    if not packed.is_folder(found):
        return [found]
    if tables := [file for file in packed.contents(found) if table_name(file)]:
        return tables
    raise StrataError(f"{found} holds no CSV, TSV, Parquet or xlsx file; choose the folder with the tables.")


def _only_table(folder: Path) -> Path:
    if len(tables := _tables(folder)) > 1:
        raise StrataError(f"{folder} holds {len(tables)} tables; name one of them, such as {tables[0]}.")
    return tables[0]


def _read_embedding(path: Path, barcodes: Barcodes) -> np.ndarray:
    numbers = as_numbers(barcodes.read_aligned(path), path).dropna(how="all", axis=1)
    if numbers.columns.empty:
        raise StrataError(f"{path} has no column of numbers; an embedding has one for each dimension.")
    return np.ascontiguousarray(numbers.to_numpy())


def _same(held: Any, new: Any) -> bool:
    return np.shape(held) == np.shape(new) and pd.DataFrame(np.asarray(held)).equals(pd.DataFrame(np.asarray(new)))
