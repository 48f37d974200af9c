"""Regions drawn in QuPath or Xenium Explorer, as labels of the spots that they hold."""

from __future__ import annotations

import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from napari_strata.core import slots
from napari_strata.core.errors import StrataError, choose
from napari_strata.core.log import logged
from napari_strata.core.notes import note
from napari_strata.io import packed
from napari_strata.io.files import PathLike, reading
from napari_strata.io.numbers import as_numbers
from napari_strata.io.tables import peek, read_table, table_name
from napari_strata.io.text import read_json, read_start
from napari_strata.spatial.sections import sections_of

if TYPE_CHECKING:
    from anndata import AnnData

Region = tuple[Any, str]  # a shapely geometry, and its label
UNCLASSIFIED = "unclassified"
_DETECTED = re.compile(r"cell|detection|tile", re.IGNORECASE)  # QuPath's kinds of object that nobody drew


@logged
def add_geojson(section: AnnData, path: PathLike, *, key_added: str | None = None, library: str | None = None) -> str:
    """Label the spots by the regions that hold them.

    A region's label is its class, or else its name. Where regions overlap, the smaller wins. Detected cells and
    tiles count only in a file that has no drawn regions.

    Parameters
    ----------
    section
        The labels go to ``obs[key_added]``.
    path
        QuPath's GeoJSON, packed or not, in the full-resolution picture's pixels; or the CSV of a selection's
        coordinates from Xenium Explorer, in µm.
    key_added
        By default the file's name.
    library
        Which of several sections the regions were drawn on.

    Returns
    -------
    The new column's name.

    Examples
    --------
    >>> section = strata.simulate_section(n_spots=300)
    >>> strata.write_geojson(section, "drawn.geojson", "domain")
    >>> strata.add_geojson(section, "drawn.geojson")
    'drawn'
    """
    import shapely

    file = packed.found(path)
    is_selection = is_explorer_selection(file)
    xy = in_pixels(section, library) if not is_selection else _of_one_section(section, library)[0]
    regions = _selections(file) if is_selection else [each for part in _geojson_in(file) for each in _regions(part)]
    labels, spots = np.full(section.n_obs, None), shapely.STRtree(shapely.points(np.nan_to_num(xy)))
    for region, label in sorted(regions, key=lambda found: -found[0].area):
        labels[spots.query(region, "intersects")] = label
    labels[np.isnan(xy[:, 0])] = None
    if pd.isna(labels).all():
        raise StrataError(f"No region of {file} holds a spot; draw them on this section's full-resolution picture.")
    key = key_added or Path(packed.plain_name(file)).stem.removesuffix(".geojson")
    while key_added is None and key in section.obs:
        key += "_regions"
    section.obs[key] = pd.Categorical(labels)
    return key


def holds_regions(path: Path) -> bool:
    files = packed.contents(path) if packed.is_archive(path) else [path]
    return any(map(_is_geojson, files)) or is_explorer_selection(path)


def is_explorer_selection(path: Path) -> bool:
    """Its tables of cells start the same way, but have no corners."""
    if not packed.plain_name(path).lower().endswith(".csv") or not (head := peek(path)):
        return False
    return {"X", "Y"} <= set(head.names) and ("Selection" in head.names or "#Selection" in read_start(path)[:20])


def in_pixels(section: AnnData, library: str | None) -> np.ndarray:
    """The spots in the pixels of their full-resolution picture; NaN for those of other sections."""
    xy, entry = _of_one_section(section, library)
    scale = entry.get("scalefactors", {}).get("tissue_source_scalef", 1)
    inverse = scale * np.linalg.inv(entry.get("placement", np.eye(3)))[:2]
    return np.asarray(xy @ inverse[:, :2].T + inverse[:, 2])


def _of_one_section(section: AnnData, library: str | None) -> tuple[np.ndarray, dict[str, Any]]:
    xy, parts = slots.coordinates(section), sections_of(section)
    if parts is not None:
        library = choose("The file", "sections", "library", library, list(parts.categories))
        xy[parts != library] = np.nan
    return xy, slots.libraries(section).get(library or slots.library_name(section) or "", {})


def _is_geojson(path: Path) -> bool:
    return packed.plain_name(path).lower().endswith((".geojson", ".json"))


def _geojson_in(path: Path) -> list[Path]:
    if not packed.is_folder(path):
        if table_name(path):
            raise StrataError(f"{path} is a table, not GeoJSON; add it as annotations.")
        return [path]
    if len(files := list(filter(_is_geojson, packed.contents(path)))) != 1:
        example = f", such as {files[0]}" if files else ""
        raise StrataError(f"{path} holds {len(files)} GeoJSON files; name the one of this section{example}.")
    return files


def _regions(file: Path) -> list[Region]:
    import shapely

    with reading(file, "GeoJSON"):
        content = read_json(file)
        found = content if isinstance(content, list) else content.get("features", [content])
        # QuPath can export bare shapes too.
        features = [{"geometry": each} if "coordinates" in each else each for each in found]
        features = [each for each in features if each.get("geometry")]
        drawn = [each for each in features if not _is_detected(each)]
        if 0 < len(drawn) < len(features):
            note(f"The {len(features) - len(drawn):,} detected objects in {file} are left out; its regions are used.")
        return [
            (shapely.make_valid(shapely.geometry.shape(each["geometry"])), _label(each)) for each in drawn or features
        ]


def _is_detected(feature: dict[str, Any]) -> bool:
    properties = feature.get("properties") or {}
    older = feature["id"] if re.fullmatch(r"Path\w+Object", str(feature.get("id"))) else ""  # before QuPath 0.3
    return bool(_DETECTED.search(str(properties.get("objectType") or properties.get("object_type") or older)))


def _label(feature: dict[str, Any]) -> str:
    properties = feature.get("properties") or {}
    kind = properties.get("classification") or {}
    named = kind if isinstance(kind, str) else kind.get("name") or ": ".join(kind.get("names", []))
    return str(named or properties.get("name") or UNCLASSIFIED)


def _selections(file: Path) -> list[Region]:
    """A single selection is named above the table, and several in a column."""
    import shapely

    table, title = (
        read_table(file, as_text=True),
        re.search(r"#Selection names?:[ ,]*(.*?)[,\s]*$", read_start(file), re.M),
    )
    names = table["Selection"] if "Selection" in table else pd.Series(title[1] if title else "Selection", table.index)
    corners, regions = as_numbers(table[["X", "Y"]], file).dropna(), []
    with reading(file, "a selection from Xenium Explorer"):
        for name, part in corners.groupby(names, sort=False):
            kind = table.loc[part.index[0], "Class"] if "Class" in table else UNCLASSIFIED
            label = name if pd.isna(kind) or kind.lower() == UNCLASSIFIED else kind
            regions.append((shapely.make_valid(shapely.Polygon(part.to_numpy())), str(label)))
    return regions
