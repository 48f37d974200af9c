"""Domains for other programs: QuPath's GeoJSON, in the full-resolution picture's pixels, and Loupe's CSV."""

from __future__ import annotations

import json
from typing import TYPE_CHECKING

import pandas as pd
import shapely

from napari_strata.core import slots
from napari_strata.core.labelling import colours_of, labels_of, shown_key
from napari_strata.io.files import PathLike
from napari_strata.io.regions import in_pixels
from napari_strata.io.writing import write_table, writing
from napari_strata.spatial.areas import areas

if TYPE_CHECKING:
    from anndata import AnnData


def write_geojson(section: AnnData, path: PathLike, key: str | None = None, *, library: str | None = None) -> None:
    """Save an annotation for each domain, which covers its spots and the gaps between them.

    Parameters
    ----------
    section
        It is not changed.
    path
        The file, for QuPath. Its coordinates are pixels of the full-resolution image.
    key
        The labelling, with its corrections; by default the domains.
    library
        Which section, if the AnnData holds several.

    Examples
    --------
    >>> strata.write_geojson(strata.simulate_section(n_spots=200), "domains.geojson", "domain")
    """
    labels, xy = labels_of(section, key), in_pixels(section, library)
    colours = colours_of(section, shown_key(section, key))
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
    """Save the labelled spots as the barcodes that Loupe Browser imports as a category.

    Parameters
    ----------
    section
        It is not changed.
    path
        The CSV file.
    key
        The labelling, with its corrections; by default the domains.

    Examples
    --------
    >>> strata.write_loupe(strata.simulate_section(n_spots=200), "domains.csv", "domain")
    """
    table = pd.DataFrame({key or shown_key(section): labels_of(section, key)}, section.obs_names.rename("Barcode"))
    write_table(table.dropna(), path, keep_signs=True)
