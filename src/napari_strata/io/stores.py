"""A section as a SpatialData store: its table, spots or cell outlines, labelled regions and pictures."""

from __future__ import annotations

import warnings
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from napari_strata.core import slots
from napari_strata.core.errors import StrataError
from napari_strata.core.labelling import labels_of, worked_on
from napari_strata.core.progress import checkpoint, report
from napari_strata.io import edited
from napari_strata.io.histology import Histology, slide_sources
from napari_strata.io.images import PREVIEW_SIDE
from napari_strata.io.outlines import read_outlines
from napari_strata.io.scale import grid_of
from napari_strata.io.scene import scene_from
from napari_strata.io.writing import writing_store
from napari_strata.spatial.areas import areas
from napari_strata.spatial.sections import sections_of

if TYPE_CHECKING:
    from anndata import AnnData

RECORD, TABLE = "napari_strata", "table"  # in the store's attributes; its one table
ELEMENT, INSTANCE, LINKS = "strata_element", "strata_instance", "spatialdata_attrs"
KEYED = ("obsm", "varm", "obsp", "varp", "layers", "uns")


def write_store(section: AnnData, uns: dict[str, Any], path: Path) -> None:
    """Each of a study's sections has a coordinate system, and elements, of its own."""
    from spatialdata import SpatialData

    _require_replaceable(path)
    report(f"Writing {path.name}")
    sections = sections_of(section)
    names = ["global"] if sections is None else list(sections.categories)
    codes = np.zeros(section.n_obs, int) if sections is None else sections.codes
    regions: list[str] = []
    elements: dict[str, Any] = {}
    pictures: dict[str, str] = {}
    with warnings.catch_warnings(action="ignore"), writing_store(path) as partial:
        for code, (name, system) in enumerate(_valid(names).items()):
            library = name if name in slots.libraries(section) else slots.library_name(section) or ""
            prefix = "" if sections is None else f"{system}_"
            made = _elements(section, np.flatnonzero(codes == code), library, system)
            elements |= {prefix + role: element for role, element in made.items()}
            regions.append(f"{prefix}spots")
            pictures |= {library: f"{prefix}picture"} if "picture" in made else {}
        table, renamed = _table(section, uns, pd.Categorical.from_codes(codes.clip(0), regions))
        record = {"elements": [*elements, TABLE], "pictures": pictures, "renamed": renamed}
        checkpoint()
        SpatialData.init_from_elements({**elements, TABLE: table}, attrs={RECORD: record}).write(partial)


def as_it_was_written(table: AnnData, record: dict[str, Any], path: Path) -> AnnData:
    """The section from such a store's table. A slide that has gone is taken from the store."""
    table.obs = table.obs.drop(columns=[ELEMENT, INSTANCE])
    del table.uns[LINKS]
    _rename(table, record["renamed"])
    for name, library in slots.libraries(table).items():
        if name in record["pictures"] and not all(map(Path.exists, slide_sources(library))):
            library["metadata"] = {"source_image_path": str((path / "images" / record["pictures"][name]).resolve())}
    return table


def _require_replaceable(path: Path) -> None:
    """Only a store that holds nothing but what this wrote."""
    import zarr

    if not path.exists():
        return
    written: Any = {}
    with suppress(OSError, ValueError):
        written = zarr.open_group(path, mode="r").attrs.get(RECORD, {})
    held = {each.name for each in path.glob("*/*") if each.is_dir()}
    if edited.is_sparing() or not written or held - set(written["elements"]):
        raise StrataError(f"{path} exists, and may hold other work, so it is not replaced; choose another name.")


def _elements(section: AnnData, rows: np.ndarray, library: str, system: str) -> dict[str, Any]:
    import geopandas
    from spatialdata.models import ShapesModel
    from spatialdata.transformations import Identity

    xy, grid = slots.coordinates(section), grid_of(section)
    rows = rows[slots.complete(xy[rows])]
    scene = scene_from(
        xy[rows], slots.libraries(section).get(library, {}), None if grid is None else grid[rows], library
    )
    shapes = {"spots": geopandas.GeoDataFrame(_spots(section, rows, scene.spot_diameter / 2), rows)}
    if labelling := worked_on(section):
        labels = labels_of(section, labelling.key)
        if found := areas(xy[rows], labels.codes[rows]):
            names = pd.Categorical(labels.categories[list(found)])
            shapes["domains"] = geopandas.GeoDataFrame({"domain": names, "geometry": list(found.values())})
    made = {role: ShapesModel.parse(frame, transformations={system: Identity()}) for role, frame in shapes.items()}
    return made | ({"picture": _picture(scene.histologies[0], system)} if scene.histologies else {})


def _spots(section: AnnData, rows: np.ndarray, radius: float) -> dict[str, Any]:
    """Circles, or the instrument's outlines where its file is still there."""
    import shapely

    centres = shapely.points(slots.coordinates(section)[rows])
    try:
        vertices = read_outlines(section)
    except StrataError:
        return {"geometry": centres, "radius": radius}
    vertices = vertices[vertices.groupby(level=0).transform("size") >= 3]
    cell, names = pd.factorize(vertices.index)
    order = np.argsort(cell, kind="stable")
    polygons = shapely.polygons(shapely.linearrings(vertices.to_numpy()[order], indices=cell[order]))
    shapes = np.array([*polygons, None])[names.get_indexer(section.obs_names[rows])]
    shapes[pd.isna(shapes)] = shapely.buffer(centres[pd.isna(shapes)], radius, 3)
    return {"geometry": shapes}


def _picture(histology: Histology, system: str) -> Any:
    """At its full resolution, which is copied a tile at a time."""
    import dask.array as da
    from spatialdata.models import Image2DModel
    from spatialdata.transformations import Affine

    finest = (*histology.levels, histology.pixels)[0]
    pixels = finest if isinstance(finest, da.Array) else da.from_array(finest, PREVIEW_SIDE, name=False)
    step = histology.pixels.shape[1] / finest.shape[1] / histology.scale
    n_halvings = max(int(np.ceil(np.log2(max(finest.shape) / PREVIEW_SIDE))), 0)
    return Image2DModel.parse(
        da.atleast_3d(pixels).transpose(2, 0, 1).rechunk((-1, PREVIEW_SIDE, PREVIEW_SIDE)),
        dims=("c", "y", "x"),
        c_coords=["r", "g", "b"] if finest.shape[2:] == (3,) else None,
        transformations={system: Affine(histology.placement @ np.diag([step, step, 1]), ("x", "y"), ("x", "y"))},
        scale_factors=[2] * n_halvings or None,
    )


def _table(section: AnnData, uns: dict[str, Any], regions: pd.Categorical) -> tuple[AnnData, dict[str, dict[str, str]]]:
    """It shares the section's arrays. Also the names that it had to change, by slot and new name."""
    from anndata import AnnData
    from spatialdata.models import TableModel

    keyed = {slot: {key: value for key, value in getattr(section, slot).items() if key is not None} for slot in KEYED}
    keyed["uns"] = {key: value for key, value in uns.items() if key != LINKS}
    obs = section.obs.assign(**{ELEMENT: regions, INSTANCE: np.arange(section.n_obs)})
    table = AnnData(section.X, obs, section.var.copy(), raw=section.raw, **keyed)
    changes = {
        slot: {old: new for old, new in _valid(getattr(table, slot).keys()).items() if old != new}
        for slot in ("obs", "var", *KEYED)
    }
    _rename(table, changes)
    table.obs[ELEMENT] = table.obs[ELEMENT].cat.remove_unused_categories()
    table = TableModel.parse(table, list(table.obs[ELEMENT].cat.categories), ELEMENT, INSTANCE)
    return table, {slot: {new: old for old, new in names.items()} for slot, names in changes.items() if names}


def _rename(table: AnnData, changes: dict[str, dict[str, str]]) -> None:
    for slot, names in changes.items():
        if isinstance(held := getattr(table, slot), pd.DataFrame):
            setattr(table, slot, held.rename(columns=names))
        else:
            held.update({new: held.pop(old) for old, new in names.items()})


def _valid(names: Iterable[str | None]) -> dict[str, str]:
    """SpatialData takes few characters, and no two names that differ only in letter case."""
    from spatialdata import sanitize_name

    valid: dict[str, str] = {}
    taken: set[str] = set()
    for name in filter(None, names):
        valid[name] = sanitize_name(name, is_dataframe_column=True)
        while valid[name].lower() in taken:
            valid[name] += "_"
        taken.add(valid[name].lower())
    return valid
