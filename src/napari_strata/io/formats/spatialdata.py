"""SpatialData stores. Spots and picture are taken into a coordinate system that they share."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from napari_strata import slots
from napari_strata.errors import StrataError, choose
from napari_strata.io.files import reading
from napari_strata.io.formats import Options
from napari_strata.io.histology import library_of
from napari_strata.io.images import as_slide

if TYPE_CHECKING:
    from anndata import AnnData

AXES = ("x", "y")


def claims(path: Path) -> bool:
    is_zarr = any((path / name).exists() for name in ("zarr.json", ".zgroup"))
    return is_zarr and any((path / name).is_dir() for name in ("tables", "images", "shapes", "labels", "points"))


def read(path: Path, options: Options) -> AnnData:
    import spatialdata
    from spatialdata.models import get_table_keys
    from spatialdata.transformations import get_transformation

    with reading(path, "SpatialData"):
        store = spatialdata.read_zarr(path)
        if not store.tables:
            raise StrataError(f"{path} has no table; Strata needs one that annotates its spots or cells.")
        section = store.tables[choose(path, "tables", "sample", options.sample, list(store.tables))]
        regions, region_key, instance_key = get_table_keys(section)
        xy, libraries = np.full((section.n_obs, 2), np.nan), {}
        for region in [regions] if isinstance(regions, str) else regions:
            element, rows = store[region], (section.obs[region_key] == region).to_numpy()
            systems = get_transformation(element, get_all=True)
            pictures = [
                (image, system)
                for image in store.images.values()
                for system in get_transformation(image, get_all=True)
                if system in systems
            ]
            image, system = max(
                pictures, key=lambda found: _levels(found[0])[0].size, default=(None, next(iter(systems)))
            )
            centres = spatialdata.get_centroids(element, system).compute()[list(AXES)]
            xy[rows] = centres.set_axis(centres.index.astype(str)).reindex(section.obs[instance_key][rows].astype(str))
            libraries[region] = (
                {}
                if image is None
                else library_of(as_slide(_levels(image)), None, placement=_matrix(get_transformation(image, system)))
            )
            if "radius" in getattr(element, "columns", ()):
                stretch = abs(np.linalg.det(_matrix(systems[system]))) ** 0.5
                libraries[region].setdefault("scalefactors", {})["spot_diameter_fullres"] = (
                    2 * float(element["radius"].median()) * stretch
                )
    section.obsm[slots.SPATIAL], section.uns[slots.SPATIAL] = xy, libraries
    section.obs[region_key] = pd.Categorical(section.obs[region_key])
    return section


def _matrix(transformation: Any) -> np.ndarray:
    return np.asarray(transformation.to_affine_matrix(AXES, AXES))


def _levels(image: Any) -> list[Any]:
    scales = [scale["image"] for scale in image.values()] if hasattr(image, "children") else [image]
    return [scale.transpose("y", "x", "c").data[..., :3] for scale in scales]
