"""Pictures as scanpy and squidpy need them, which know a scale factor but no placement."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from napari_strata.core import slots
from napari_strata.io.histology import ORIGINAL, histology_of
from napari_strata.io.images import PREVIEW_SIDE
from napari_strata.io.scale import spot_diameter
from napari_strata.spatial.sections import sections_of

if TYPE_CHECKING:
    from anndata import AnnData


def libraries_for_scanpy(section: AnnData) -> dict[str, Any]:
    """``uns["spatial"]`` with each moved picture resampled into ``images``, and with a size for the spots.

    Strata goes on using the original picture.
    """
    libraries = dict(section.uns[slots.SPATIAL])
    if slots.SPATIAL not in section.obsm:
        return libraries
    xy, sections = slots.coordinates(section), sections_of(section)
    for name, library in slots.libraries(section).items():
        own = xy if sections is None or name not in sections.categories else xy[sections == name]
        if "placement" in library and "images" in library:
            library = _upright(library, own)
        factors = {"spot_diameter_fullres": spot_diameter(own, library), **library.get("scalefactors", {})}
        libraries[name] = {**library, "scalefactors": factors}
    return libraries


def _upright(library: Mapping[str, Any], xy: np.ndarray) -> Mapping[str, Any]:
    from PIL import Image

    original = library.get(ORIGINAL) or {name: library.get(name, {}) for name in ("images", "scalefactors")}
    histology = histology_of("", {**original, "placement": library["placement"]}, xy)
    far = np.maximum(np.nanmax(xy, axis=0), 1e-9) * 1.05  # their pictures start at the origin
    if histology is None:
        return library
    scale = min(histology.scale / abs(np.linalg.det(histology.placement)) ** 0.5, PREVIEW_SIDE / far.max())
    to_source = histology.scale * np.linalg.inv(histology.placement)[:2] / [scale, scale, 1]
    size = int(far[0] * scale) + 1, int(far[1] * scale) + 1
    moved = Image.fromarray(histology.pixels).transform(
        size, Image.Transform.AFFINE, tuple(to_source.flat), fillcolor="white"
    )
    factors = {**library.get("scalefactors", {}), "tissue_hires_scalef": scale}
    factors.pop("tissue_lowres_scalef", None)
    return {**library, ORIGINAL: original, "images": {"hires": np.array(moved)}, "scalefactors": factors}
