"""SpatialData stores. Spots and picture are taken into a coordinate system that they share."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from napari_strata.core import slots
from napari_strata.core.errors import StrataError, choose
from napari_strata.core.notes import listed, note
from napari_strata.io import limits, stores
from napari_strata.io.assemble import sparing_the_section
from napari_strata.io.files import reading
from napari_strata.io.formats import Options, h5ad
from napari_strata.io.histology import library_of
from napari_strata.io.images import Slide, as_slide, mosaic_of
from napari_strata.io.samples.names import BOTH, Match, Wish
from napari_strata.io.samples.sample import Sample

if TYPE_CHECKING:
    from anndata import AnnData

AXES = ("x", "y")
MOST_OVERLAP = 0.25  # of the smaller one; fields of view overlap by a few percent, and samples almost wholly


def claims(path: Path) -> bool:
    is_zarr = any((path / name).exists() for name in ("zarr.json", ".zgroup"))
    return is_zarr and any((path / name).is_dir() for name in ("tables", "images", "shapes", "labels", "points"))


def recognise(file: Path, _: Wish) -> Match | None:
    return Match(BOTH, 0, file.stem) if claims(file) else None


def read(sample: Sample, options: Options) -> AnnData:
    import spatialdata
    import zarr

    path = sample.positions
    with reading(path, "SpatialData"):
        for table in path.glob("tables/*/obs"):
            limits.check_store(path, zarr.open_group(table.parent, mode="r"))
        store = spatialdata.read_zarr(path)
        section = _table(store, path, options)
        links = section.uns.get("spatialdata_attrs", {})
        if stores.RECORD in store.attrs and links.get("region_key") == stores.ELEMENT:
            return stores.as_it_was_written(section, store.attrs[stores.RECORD], path)
        named = np.atleast_1d(links.get("region") if links.get("region") is not None else [])
        elements = {str(name): store[name] for name in named if name in store}
        used = _place(section, elements, store, path) if elements else []
        if not elements:
            h5ad.find_coordinates(section, path, options)
    if unused := [name for name in store.images if name not in used]:
        note(f"Not used: the images {listed(unused)} of {path}.")
    return section


def _table(store: Any, path: Path, options: Options) -> AnnData:
    """The chosen table; in a store without any, one that only lists the shapes or labels."""
    from anndata import AnnData
    from spatialdata import get_element_instances

    if store.tables:
        table: AnnData = store.tables[choose(path, "tables", "sample", options.sample, list(store.tables))]
        return table
    if not (names := [*store.shapes, *store.labels]):
        raise StrataError(f"{path} has no table, shapes or labels; segment or bin it first, so that it has spots.")
    name = choose(path, "sets of shapes and labels", "sample", options.sample, names)
    instances = get_element_instances(store[name])
    obs = pd.DataFrame({"region": name, "instance": instances.to_numpy()}, instances.astype(str).rename(None))
    links = {"region": name, "region_key": "region", "instance_key": "instance"}
    return AnnData(obs=obs, uns={"spatialdata_attrs": links})


def _place(section: AnnData, elements: dict[str, Any], store: Any, path: Path) -> list[str]:
    """Set the positions and pictures, and return the names of the images that were used.

    Regions that lie side by side in one coordinate system, as fields of view do, are one section. Otherwise each
    is a section of its own.
    """
    links = section.uns["spatialdata_attrs"]
    section.obs[links["region_key"]] = regions = pd.Categorical(section.obs[links["region_key"]])
    instances = section.obs[links["instance_key"]].astype(str)
    shared = set.intersection(*(set(_systems(element)) for element in elements.values()))
    groups = {name: {name: element} for name, element in elements.items()}
    if len(elements) > 1 and shared and _lie_apart(elements, _best_system(shared, store)):
        groups = {path.stem: elements}

    xy = np.full((section.n_obs, 2), np.nan)
    libraries: dict[str, Any] = {}
    used: list[str] = []
    for library, members in groups.items():
        system = _best_system(shared if len(members) > 1 else set(_systems(members[library])), store)
        for name, element in members.items():
            xy[regions == name] = _centres(element, system).reindex(instances[regions == name])
        images = _images_under(xy[regions.isin(members)], store, system, len(groups) > 1)
        libraries[library] = {}
        with sparing_the_section(), reading(path, "an image"):
            libraries[library] = _library(images, system, path)
            used += images
        if "radius" in getattr(element, "columns", ()):
            stretch = abs(np.linalg.det(_matrix(element, system))) ** 0.5
            diameter = 2 * float(element["radius"].median()) * stretch
            libraries[library].setdefault("scalefactors", {})["spot_diameter_fullres"] = diameter
    if unplaced := np.isnan(xy[:, 0]).sum():
        note(f"{unplaced:,} of the table's rows have no shape or label in {path}, and take no part.")
    section.obsm[slots.SPATIAL], section.uns[slots.SPATIAL] = xy, libraries
    return used


def _systems(element: Any) -> dict[str, Any]:
    from spatialdata.transformations import get_transformation

    return dict(get_transformation(element, get_all=True))


def _best_system(systems: set[str], store: Any) -> str:
    """The one with the largest image; among equals, the one with the fewest, which is likeliest the spots' own."""

    def merit(system: str) -> tuple[int, int, bool]:
        sizes = [_levels(image)[0].size for image in store.images.values() if system in _systems(image)]
        return max(sizes, default=0), -len(sizes), system == "global"

    return max(sorted(systems), key=merit)


def _centres(element: Any, system: str) -> pd.DataFrame:
    from spatialdata import get_centroids

    centres = get_centroids(element, system).compute()[list(AXES)]
    return centres.set_axis(centres.index.astype(str))


def _box(element: Any, system: str) -> np.ndarray:
    from spatialdata import get_extent

    extent = get_extent(element, system)
    return np.array([extent[axis] for axis in AXES], dtype=float).T


def _are_apart(boxes: list[np.ndarray]) -> bool:
    low, high = np.transpose(boxes, (1, 0, 2))
    shared = (np.minimum(high[:, None], high) - np.maximum(low[:, None], low)).clip(0).prod(axis=2)
    smaller = np.minimum.outer(shared.diagonal(), shared.diagonal())
    return bool((np.triu(shared, 1) <= MOST_OVERLAP * smaller).all())


def _lie_apart(elements: dict[str, Any], system: str) -> bool:
    return _are_apart([_box(element, system) for element in elements.values()])


def _images_under(xy: np.ndarray, store: Any, system: str, is_one_of_several: bool) -> dict[str, Any]:
    """All the system's images if they are tiles, and else the largest of those that cover the most spots."""
    images = {name: image for name, image in store.images.items() if system in _systems(image)}
    boxes = {name: _box(image, system) for name, image in images.items()}
    if len(images) > 1 and not is_one_of_several and _are_apart(list(boxes.values())):
        return images
    cover = {name: ((xy >= low) & (xy <= high)).all(axis=1).mean().round(1) for name, (low, high) in boxes.items()}
    best = max(images, key=lambda name: (cover[name], _levels(images[name])[0].size), default=None)
    return {} if best is None else {best: images[best]}


def _library(images: dict[str, Any], system: str, store: Path) -> dict[str, Any]:
    slides: list[tuple[Slide, np.ndarray]] = [
        (as_slide(_levels(each)), _matrix(each, system)) for each in images.values()
    ]
    if not slides:
        return {}
    slide, placement = slides[0] if len(slides) == 1 else mosaic_of(slides)
    return library_of(slide, store / "images" / next(iter(images)) if len(slides) == 1 else None, placement=placement)


def _matrix(element: Any, system: str) -> np.ndarray:
    """The transformation's effect on x and y."""
    axes = ("x", "y", "z")
    return np.asarray(_systems(element)[system].to_affine_matrix(axes, axes))[np.ix_([0, 1, 3], [0, 1, 3])]


def _levels(image: Any) -> list[Any]:
    """Rows × columns × channels, largest first. Of a stack, the middle plane."""
    scales = [scale["image"] for scale in image.values()] if hasattr(image, "children") else [image]
    planes = [scale.isel(z=scale.sizes["z"] // 2) if "z" in scale.dims else scale for scale in scales]
    return [plane.transpose("y", "x", "c").data[..., :3] for plane in planes]
