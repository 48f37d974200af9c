"""Seurat objects, SingleCellExperiments and SpatialExperiments, in R's ``.rds`` and ``.rda`` files."""

from __future__ import annotations

import json
import re
import warnings
from pathlib import Path
from typing import TYPE_CHECKING

from napari_strata.core import slots
from napari_strata.core.errors import StrataError, choose
from napari_strata.io import limits, packed
from napari_strata.io.files import PathLike, reading
from napari_strata.io.formats import Options, h5ad
from napari_strata.io.samples.names import BOTH, Match, Wish
from napari_strata.io.samples.sample import Sample

if TYPE_CHECKING:
    from anndata import AnnData

SUFFIXES = (".rds", ".rda", ".rdata")


def claims(path: Path) -> bool:
    return packed.plain_name(path).lower().endswith(SUFFIXES)


def recognise(file: Path, _: Wish) -> Match | None:
    return Match(BOTH, 0, Path(packed.plain_name(file)).stem) if claims(file) else None


def read(sample: Sample, options: Options) -> AnnData:
    section = read_object(sample.positions, options.sample, placed=True)
    h5ad.find_coordinates(section, sample.positions, options)
    return section


def read_object(path: Path, wanted: str | None, *, placed: bool = False) -> AnnData:
    """``wanted`` names one of a workspace's or a list's objects, or else an assay."""
    from napari_strata.io.r import bioconductor, parser, seurat
    from napari_strata.io.r.values import OnDisk, Value

    with reading(path, "an R object"), packed.unpacked(path) as plain, warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".* names are not unique|Tag not implemented")
        root = Value(parser.parse(plain))
        members = root.entries or {str(number): item for number, item in enumerate(root.items, 1)}
        found = {
            name: (kind, value)
            for name, value in {"": root, **members}.items()
            for kind in (seurat, bioconductor)
            if kind.claims(value)
        }
        if not found:
            raise StrataError(
                f"{path} holds no Seurat object of version 3 or later, SingleCellExperiment or SpatialExperiment; "
                "save one with saveRDS()."
            )
        name = choose(path, "objects", "sample", wanted if len(found) > 1 else None, list(found))
        kind, value = found[name]
        try:
            table: AnnData = kind.table_of(value, path, None if wanted == name else wanted)
        except OnDisk as error:
            raise StrataError(
                f"{path} does not hold its counts, which are kept on disk or not yet computed ({error}); in R, "
                'replace them with as(counts, "dgCMatrix"), and save the object again.'
            ) from error
        limits.check_matrix(path, table.n_obs, table.n_vars, table.X.nnz)
        table.obs_names_make_unique()  # a SpatialExperiment's samples share their barcodes
        if placed:
            kind.place(table, value, path)
            slots.record(table, "r", name=name, is_seurat=kind is seurat)
    return table


def way_back(section: AnnData, table: PathLike) -> str:
    """How to add an exported table to the R object that the section came from; empty for any other section."""
    if not (record := slots.recorded(section, "r")):
        return ""
    name = record["name"] if re.fullmatch(r"[A-Za-z][\w.]*", record["name"]) else "object"
    columns = f'read.csv({json.dumps(Path(table).name, ensure_ascii=False)}, row.names = 1, na.strings = "")'
    if record["is_seurat"]:
        return f" In R: {name} <- AddMetaData({name}, {columns})"
    return f" In R: colData({name}) <- cbind(colData({name}), {columns})"
