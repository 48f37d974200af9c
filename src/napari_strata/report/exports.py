"""Domains for other programs: QuPath's GeoJSON, in the full-resolution picture's pixels, and Loupe's CSV."""

from __future__ import annotations

import json
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import shapely

from napari_strata.core import slots
from napari_strata.core.labelling import colours_of, labels_of, shown_key
from napari_strata.histology.following import outline_raster
from napari_strata.histology.pictured import Pictured
from napari_strata.io.files import PathLike
from napari_strata.io.regions import in_pixels
from napari_strata.io.writing import write_table, writing
from napari_strata.spatial.areas import areas

if TYPE_CHECKING:
    from anndata import AnnData


def write_geojson(
    section: AnnData,
    path: PathLike,
    key: str | None = None,
    *,
    library: str | None = None,
    follow_histology: bool = False,
) -> None:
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
    follow_histology
        Let the outlines follow edges in the picture between the spots. Every spot stays in its own region.

    Examples
    --------
    >>> strata.write_geojson(strata.simulate_section(n_spots=200), "domains.geojson", "domain")
    """
    labels, xy = labels_of(section, key), in_pixels(section, library)
    colours = colours_of(section, shown_key(section, key))
    placed = slots.complete(xy)
    features, raster = [], None
    if follow_histology:  # in the picture's own pixels, where it needs no placing
        scene = Pictured.of(section, library, with_excluded=True).scene
        histology = replace(
            scene.histologies[0],
            placement=_matrix_between(scene.xy[placed], xy[placed]) @ scene.histologies[0].placement,
        )
        raster = outline_raster(replace(scene, xy=xy[placed], histologies=(histology,)), follows_histology=True)
    for code, area in areas(xy[placed], labels.codes[placed], raster).items():
        name = labels.categories[code]
        kind = {"name": name, "color": list(bytes.fromhex(colours.get(name, "#999999")[1:7]))}
        geometry = shapely.MultiPolygon([part for part in shapely.get_parts(area) if part.area])
        properties = {"objectType": "annotation", "classification": kind}
        features.append({"type": "Feature", "geometry": shapely.geometry.mapping(geometry), "properties": properties})
    with writing(path) as partial:
        partial.write_text(json.dumps({"type": "FeatureCollection", "features": features}))


def _matrix_between(here: np.ndarray, there: np.ndarray) -> np.ndarray:
    return np.vstack([np.linalg.lstsq(np.column_stack([here, np.ones(len(here))]), there)[0].T, [0, 0, 1]])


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
