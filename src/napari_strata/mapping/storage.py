"""A mapping as one HDF5 file in AnnData's element format: arrays, tables and text, and nothing that runs."""

from __future__ import annotations

from functools import reduce
from operator import attrgetter, getitem
from typing import Any

import h5py
import pandas as pd
from anndata.io import read_elem
from scipy import sparse

from napari_strata.core.errors import StrataError
from napari_strata.io.files import PathLike, existing, reading
from napari_strata.io.hdf5 import write_elements
from napari_strata.mapping.features import Platform
from napari_strata.mapping.placement import Regions
from napari_strata.mapping.spots import Spots
from napari_strata.mapping.trust import Presence
from napari_strata.nn.networks import Encoder, Logits, Network
from napari_strata.preprocess.expression import Expression

FORMAT, VERSION = "strata_mapping_format", 2

# The file's schema. Each element: the attribute of a `Mapping` that it holds, and its name in a file of version 1.
SCHEMA = {
    "cells/counts": ("_reference.values", "_reference/values"),
    "cells/counts_source": ("_reference.source", "_reference/source"),
    "cells/var": ("_reference.var", "_reference/var"),
    "cells/obs": ("_obs", "_obs"),
    "cells/latent": ("cell_latent", "cell_latent"),
    "cells/log": ("_reference_log", None),
    "shared_genes/positions": ("_shared", "_shared"),
    "shared_genes/weights": ("_platform.weights", "_platform/weights"),
    "shared_genes/mean": ("_platform.mean", "_platform/mean"),
    "shared_genes/std": ("_platform.spread", "_platform/spread"),
    "encoder": ("_encoder", "_encoder"),
    "cell_states/latent": ("_presence.states", "_presence/states"),
    "cell_states/strength": ("_presence.strength", "_presence/strength"),
    "cell_states/absent_below": ("_presence.absent_below", "_presence/absent_below"),
    "spots/names": ("_spots.names", "_spots/names"),
    "spots/rows": ("_spots.rows", "_spots/rows"),
    "spots/xy": ("_spots.xy", "_spots/xy"),
    "spots/counts": ("_spots.counts", "_spots/counts"),
    "spots/latent": ("_spots.latent", "_spots/latent"),
    "spots/pca": ("_spots.spot_pca", "_spots/own"),
    "spots/presence": ("_spots.presence", "_spots/presence"),
    "spots/hold_several_cells": ("_spots.mixed", "_spots/mixed"),
    "spots/sections": ("_spots.sections", "_spots/sections"),
    "regions/network": ("_regions.network", "_regions/network"),
    "regions/division_starts": ("_regions.firsts", "_regions/firsts"),
    "regions/niche_of_spot": ("_regions.niche_of_spot", "_regions/niche_of_spot"),
    "regions/niches": ("_regions.niches", "_regions/niches"),
    "check": ("check", "check"),
    "mixing": ("mixing", "mixing"),
    "settings": ("settings", "settings"),
}
TABLES = ("cells/var", "cells/obs", "check")
NETWORKS: dict[str, type[Network]] = {"encoder": Encoder, "regions/network": Logits}
PARTS = {"_reference": Expression, "_platform": Platform, "_presence": Presence, "_spots": Spots, "_regions": Regions}


def save(mapping: Any, path: PathLike) -> None:
    groups: dict[str, Any] = {}
    for element, (attribute, _) in SCHEMA.items():
        value, (group, _, name) = attrgetter(attribute)(mapping), element.rpartition("/")
        stored = _flattened(value) if element in TABLES else value.arrays() if element in NETWORKS else value
        (groups.setdefault(group, {}) if group else groups)[name] = stored
    write_elements(path, {"mapping": groups}, {FORMAT: VERSION})


def load(path: PathLike) -> dict[str, Any]:
    """The arguments of `Mapping`."""
    with reading(found := existing(path), "a saved mapping"), h5py.File(found) as file:
        if FORMAT not in file.attrs:
            raise StrataError(f"{found} is not a saved mapping; choose a file written by Mapping.save.")
        if (version := file.attrs[FORMAT]) > VERSION:
            raise StrataError(f"{found} was saved by a newer napari-strata; upgrade to open it.")
        groups = read_elem(file["mapping"])
        fields: dict[str, Any] = {"_reference": {"are_counts": True}}
        for element, (attribute, in_version_1) in SCHEMA.items():
            stored_as = in_version_1 if version == 1 else element
            value = _restored(element, reduce(getitem, stored_as.split("/"), groups)) if stored_as else []
            part, _, name = attribute.rpartition(".")
            (fields.setdefault(part, {}) if part else fields)[name] = value
        return fields | {part: kind(**fields[part]) for part, kind in PARTS.items()}


def _flattened(table: pd.DataFrame) -> dict[str, Any]:
    """With its columns by position and their names apart, because HDF5 cannot hold every name."""
    flat = table.reset_index(allow_duplicates=True)
    flat = flat.set_axis([f"column{at}" for at in range(flat.shape[1])], axis=1).rename(index=str)
    texts = flat.select_dtypes(["object", "string", "datetime"])
    categories = {name: column.map(str, na_action="ignore").astype("category") for name, column in texts.items()}
    return {"names": [str(table.index.name or ""), *map(str, table.columns)], "columns": flat.assign(**categories)}


def _restored(element: str, stored: Any) -> Any:
    if element in NETWORKS:
        return NETWORKS[element].from_arrays(stored)
    if element in TABLES:
        flat, (index_name, *names) = stored["columns"], stored["names"]
        index = pd.Index(flat.iloc[:, 0].to_numpy(), name=index_name or None)
        return flat.iloc[:, 1:].set_axis(names, axis=1).set_axis(index)
    return sparse.csr_array(stored) if sparse.issparse(stored) else stored
