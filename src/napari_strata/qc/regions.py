"""Domains to and from QuPath's GeoJSON, whose coordinates are the full-resolution picture's pixels; and to Loupe."""

from __future__ import annotations

import json
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import shapely

from napari_strata import slots
from napari_strata.errors import StrataError, choose
from napari_strata.io.files import PathLike, existing, reading, writing
from napari_strata.io.tables import read_text, write_table
from napari_strata.qc.agreement import labels_of
from napari_strata.render.areas import areas
from napari_strata.render.colouring import column_colouring

if TYPE_CHECKING:
    from anndata import AnnData


def add_geojson(section: AnnData, path: PathLike, *, key_added: str | None = None, library: str | None = None) -> str:
    """Label the spots by the regions that hold them, and return the new column's name.

    A region's label is its class, or else its name. Where regions overlap, the smaller wins.
    """
    file = existing(path)
    xy = _in_pixels(section, library)
    with reading(file, "GeoJSON"):
        content = json.loads(read_text(file))
        features = content if isinstance(content, list) else content.get("features", [content])
        regions = [
            (shapely.make_valid(shapely.geometry.shape(each["geometry"])), _label(each))
            for each in features
            if each.get("geometry")
        ]
    labels, spots = np.full(section.n_obs, None), shapely.STRtree(shapely.points(np.nan_to_num(xy)))
    for region, label in sorted(regions, key=lambda found: -found[0].area):
        labels[spots.query(region, "intersects")] = label
    labels[np.isnan(xy[:, 0])] = None
    if pd.isna(labels).all():
        raise StrataError(f"No region of {file} holds a spot; draw them on this section's full-resolution picture.")
    key = key_added or file.stem
    while key_added is None and key in section.obs:
        key += "_regions"
    section.obs[key] = pd.Categorical(labels)
    return key


def write_geojson(section: AnnData, path: PathLike, key: str | None = None, *, library: str | None = None) -> None:
    """An annotation for each domain, which covers its spots and the gaps between them."""
    key = key or slots.domain_key(section)
    labels, xy, colours = (
        labels_of(section, key),
        _in_pixels(section, library),
        column_colouring(section, key).key or {},
    )
    placed = slots.complete(xy)
    features = []
    for code, area in areas(xy[placed], labels.codes[placed]).items():
        name = labels.categories[code]
        kind = {"name": name, "color": list(bytes.fromhex(colours.get(name, "#999999")[1:7]))}
        geometry = shapely.MultiPolygon([part for part in shapely.get_parts(area) if part.area])
        properties = {"objectType": "annotation", "classification": kind}
        features.append({"type": "Feature", "geometry": shapely.geometry.mapping(geometry), "properties": properties})
    with writing(path) as partial:
        partial.write_text(json.dumps({"type": "FeatureCollection", "features": features}))


def write_loupe(section: AnnData, path: PathLike, key: str | None = None) -> None:
    """The labelled spots as the CSV of barcodes that Loupe Browser imports as a category."""
    key = key or slots.domain_key(section)
    write_table(pd.DataFrame({key: labels_of(section, key)}, section.obs_names.rename("Barcode")).dropna(), path)


def _label(feature: dict[str, Any]) -> str:
    properties = feature.get("properties") or {}
    kind = properties.get("classification") or {}
    named = kind if isinstance(kind, str) else kind.get("name") or ": ".join(kind.get("names", []))
    return str(named or properties.get("name") or "unclassified")


def _in_pixels(section: AnnData, library: str | None) -> np.ndarray:
    """The spots in the pixels of their full-resolution picture; NaN for those of other sections."""
    xy, parts, libraries = slots.coordinates(section), slots.sections(section), section.uns.get(slots.SPATIAL, {})
    if parts is not None:
        library = choose("The file", "sections", "library", library, list(parts.categories))
        xy[parts != library] = np.nan
    entry = libraries.get(library or next(iter(libraries), ""), {})
    inverse = np.linalg.inv(entry.get("placement", np.eye(3)))[:2] * entry.get("scalefactors", {}).get(
        "tissue_source_scalef", 1
    )
    return np.asarray(xy @ inverse[:, :2].T + inverse[:, 2])
