"""Domains for other programs: QuPath's GeoJSON, in the full-resolution picture's pixels, and Loupe's CSV."""

from __future__ import annotations

import json
from typing import TYPE_CHECKING

import pandas as pd
import shapely

from napari_strata import slots
from napari_strata.io.files import PathLike
from napari_strata.io.regions import in_pixels
from napari_strata.io.writing import write_table, writing
from napari_strata.qc.agreement import labels_of
from napari_strata.render.areas import areas
from napari_strata.render.colouring import column_colouring

if TYPE_CHECKING:
    from anndata import AnnData


def write_geojson(section: AnnData, path: PathLike, key: str | None = None, *, library: str | None = None) -> None:
    """An annotation for each domain, which covers its spots and the gaps between them."""
    key = key or slots.domain_key(section)
    labels, xy, colours = (
        labels_of(section, key),
        in_pixels(section, library),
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
    table = pd.DataFrame({key: labels_of(section, key)}, section.obs_names.rename("Barcode"))
    write_table(table.dropna(), path, keep_signs=True)
