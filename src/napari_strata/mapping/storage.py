"""A mapping as one HDF5 file in AnnData's element format: arrays, tables and text, and nothing that runs."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from functools import partial, reduce
from operator import attrgetter, getitem
from typing import Any

import h5py
import numpy as np
import pandas as pd
from anndata.io import read_elem
from scipy import sparse

from napari_strata.core.errors import StrataError
from napari_strata.io.files import PathLike, existing, reading
from napari_strata.io.hdf5 import write_elements
from napari_strata.mapping.aligning import Latents
from napari_strata.mapping.features import Platform
from napari_strata.mapping.fit import Fit
from napari_strata.mapping.pair import Pair
from napari_strata.mapping.placement import Regions
from napari_strata.mapping.positions import Placer
from napari_strata.mapping.spots import Spots
from napari_strata.mapping.trust import Presence
from napari_strata.nn.networks import Encoder, Logits, Network
from napari_strata.preprocess.expression import Expression

FORMAT, VERSION = "strata_mapping_format", 3

# The file's schema. Each element: the attribute of a `Fit` that it holds, and its name in a file of version 1.
SCHEMA = {
    "cells/counts": ("pair.reference.values", "_reference/values"),
    "cells/counts_source": ("pair.reference.source", "_reference/source"),
    "cells/var": ("pair.reference.var", "_reference/var"),
    "cells/obs": ("pair.obs", "_obs"),
    "cells/latent": ("latents.cells", "cell_latent"),
    "cells/log": ("pair.reference_log", None),
    "shared_genes/positions": ("pair.shared", "_shared"),
    "shared_genes/weights": ("latents.platform.weights", "_platform/weights"),
    "shared_genes/mean": ("latents.platform.mean", "_platform/mean"),
    "shared_genes/std": ("latents.platform.spread", "_platform/spread"),
    "encoder": ("latents.encoder", "_encoder"),
    "cell_states/latent": ("placer.presence.states", "_presence/states"),
    "cell_states/strength": ("placer.presence.strength", "_presence/strength"),
    "cell_states/absent_below": ("placer.presence.absent_below", "_presence/absent_below"),
    "spots/names": ("pair.spots.names", "_spots/names"),
    "spots/rows": ("pair.spots.rows", "_spots/rows"),
    "spots/xy": ("pair.spots.xy", "_spots/xy"),
    "spots/counts": ("pair.spots.counts", "_spots/counts"),
    "spots/latent": ("latents.spots", "_spots/latent"),
    "spots/pca": ("latents.spot_pca", "_spots/own"),
    "spots/presence": ("presence", "_spots/presence"),
    "spots/hold_several_cells": ("pair.spots.mixed", "_spots/mixed"),
    "spots/sections": ("pair.spots.sections", "_spots/sections"),
    "regions/network": ("placer.regions.network", "_regions/network"),
    "regions/division_starts": ("placer.regions.firsts", "_regions/firsts"),
    "regions/niche_of_spot": ("placer.regions.niche_of_spot", "_regions/niche_of_spot"),
    "regions/niches": ("placer.regions.niches", "_regions/niches"),
    "regions/hull": ("placer.regions.hull", None),
    "check": ("check", "check"),
    "mixing": ("latents.mixing", "mixing"),
    "learnt": ("latents.learnt", None),
    "settings": ("pair.settings", "settings"),
}
TABLES = ("cells/var", "cells/obs", "check")
NETWORKS: dict[str, type[Network]] = {"encoder": Encoder, "regions/network": Logits}
ADDED: dict[str, tuple[int, Any]] = {
    "cells/log": (2, []),
    "learnt": (3, np.nan),
    "regions/hull": (3, np.empty(0)),
}  # the version, and the value before it
PARTS: dict[str, Callable[..., Any]] = {  # the inner ones first
    "pair.reference": partial(Expression, are_counts=True), "pair.spots": Spots, "pair": Pair,
    "latents.platform": Platform, "latents": Latents, "placer.presence": Presence, "placer.regions": Regions,
    "placer": Placer,
}  # fmt: skip


def save(fit: Fit, path: PathLike) -> None:
    groups: dict[str, Any] = {}
    for element, (attribute, _) in SCHEMA.items():
        value, (group, _, name) = attrgetter(attribute)(fit), element.rpartition("/")
        stored = _flattened(value) if element in TABLES else value.arrays() if element in NETWORKS else value
        (groups.setdefault(group, {}) if group else groups)[name] = stored
    write_elements(path, {"mapping": groups}, {FORMAT: VERSION})


def load(path: PathLike) -> Fit:
    with reading(found := existing(path), "a saved mapping"), h5py.File(found) as file:
        if FORMAT not in file.attrs:
            raise StrataError(f"{found} is not a saved mapping; choose a file written by Mapping.save.")
        if (version := file.attrs[FORMAT]) > VERSION:
            raise StrataError(f"{found} was saved by a newer napari-strata; upgrade to open it.")
        groups = read_elem(file["mapping"])
        parts: dict[str, dict[str, Any]] = defaultdict(dict)
        for element, (attribute, in_version_1) in SCHEMA.items():
            since, value = ADDED.get(element, (1, None))
            if version >= since:
                value = _restored(
                    element, reduce(getitem, ((version == 1 and in_version_1) or element).split("/"), groups)
                )
            owner, _, name = attribute.rpartition(".")
            parts[owner][name] = value
        for part, kind in PARTS.items():
            owner, _, name = part.rpartition(".")
            parts[owner][name] = kind(**parts[part])
        return Fit(**parts[""])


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
