"""Moved pictures for scanpy and squidpy, which know a scale factor but no placement."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from napari_strata import slots
from napari_strata.io.histology import ORIGINAL, histology_of
from napari_strata.io.images import PREVIEW_SIDE

if TYPE_CHECKING:
    from anndata import AnnData


def set_upright(section: AnnData) -> None:
    """Resample each moved picture into ``images``, where they look for it. Strata goes on using the original."""
    libraries = section.uns.get(slots.SPATIAL)
    if isinstance(libraries, Mapping) and any(map(_is_moved, libraries.values())):
        xy = slots.coordinates(section)
        section.uns[slots.SPATIAL] = {
            name: _upright(library, xy) if _is_moved(library) else library for name, library in libraries.items()
        }


def _is_moved(library: Any) -> bool:
    return isinstance(library, Mapping) and "placement" in library and "images" in library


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
