"""A section's pictures and where they lie, kept in ``uns["spatial"]`` as scanpy and squidpy keep them.

Three entries are ours. ``placement`` is a 3 × 3 matrix from full-resolution (x, y) to the coordinates, ``original``
the images and scale factors that it applies to once `set_upright` has replaced them, and ``tissue_source_scalef``
the scale factor of the file at ``metadata["source_image_path"]``.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from napari_strata import slots
from napari_strata.errors import Ambiguous, StrataError
from napari_strata.io.files import PathLike, existing
from napari_strata.io.images import Slide, displayable, read_slide

if TYPE_CHECKING:
    from anndata import AnnData

ORIGINAL = "original"
FITS = 0.95  # the share of the spots that must lie in a picture whose scale is not given


@dataclass(frozen=True)
class Histology:
    library: str
    pixels: np.ndarray
    scale: float  # its pixels for each one at full resolution
    placement: np.ndarray = field(default_factory=lambda: np.eye(3))
    levels: tuple[Any, ...] = ()  # larger, lazy versions of the same picture

    def pixel_under(self, xy: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each position's (row, column), and whether it lies in the picture."""
        inverse = np.linalg.inv(self.placement)[1::-1] * self.scale
        at = np.floor(np.nan_to_num(xy @ inverse[:, :2].T + inverse[:, 2], nan=-1)).astype(np.int64)
        return at, ((at >= 0) & (at < self.pixels.shape[:2])).all(axis=-1)


def histology_of(name: str, library: Mapping[str, Any], xy: np.ndarray) -> Histology | None:
    """The best of a library's images, in memory or still in its HDF5 file."""
    unmoved = library.get(ORIGINAL, library)
    factors = {key: np.asarray(value) for key, value in unmoved.get("scalefactors", {}).items()}
    placement = np.asarray(library.get("placement", np.eye(3)))
    images = [
        Histology(name, _as_bytes(np.asarray(pixels)), float(factors.get(f"tissue_{kind}_scalef", 1)), placement)
        for kind, pixels in unmoved.get("images", {}).items()
        if np.ndim(pixels) in (2, 3)
    ]

    def merit(image: Histology) -> tuple[bool, float, float]:
        coarse = image.pixels[::8, ::8]
        return (
            bool((coarse != coarse[0, 0]).any()),
            round(image.pixel_under(xy[:: len(xy) // 5000 + 1])[1].mean(), 1),
            image.scale,
        )

    best = max(images, key=merit, default=None)  # not blank, covers the spots, most detailed
    source = library.get("metadata", {}).get("source_image_path", "")
    source = Path(source.asstr()[()] if hasattr(source, "asstr") else str(source))
    if best is None or not source.is_file():
        return best
    scale = float(factors.get("tissue_source_scalef", 1))
    slide = read_slide(source, best.pixels if "tissue_source_scalef" in factors else None)
    return Histology(name, slide.preview, scale * slide.preview_scale, placement, tuple(slide.levels[:-1]))


def library_of(
    slide: Slide, source: Path | None, scale: float = 1, placement: np.ndarray | None = None
) -> dict[str, Any]:
    """A library with the slide's preview. The slide itself stays in its file."""
    library: dict[str, Any] = {
        "images": {"hires": slide.preview},
        "scalefactors": {"tissue_hires_scalef": scale * slide.preview_scale, "tissue_source_scalef": scale},
    }
    if source is not None and len(slide.levels) > 1:
        library["metadata"] = {"source_image_path": str(source.resolve())}
    if placement is not None:
        library["placement"] = placement
    return library


def add_image(
    section: AnnData, path: PathLike, *, image_scale: float | None = None, library: str | None = None
) -> None:
    """Lay a picture under the spots, in place of the present one.

    ``image_scale`` is its pixels for each unit of the coordinates. Without it the coordinates are taken for
    its pixels, if the spots then lie in it and fill a fair part of it. ``library`` says which of several
    sections it shows.
    """
    file, parts = existing(path), slots.sections(section)
    libraries = dict(section.uns.get(slots.SPATIAL, {}))
    xy = slots.coordinates(section)
    if parts is not None:
        if library not in parts.categories:
            raise Ambiguous(
                f"{file} could show any of {len(parts.categories)} sections", "library", list(parts.categories)
            )
        xy = xy[parts == library]
    name = library or next(iter(libraries), "section")
    slide = read_slide(file)
    if image_scale is None:
        height, width = slide.levels[0].shape[:2]
        inside = ((xy >= 0) & (xy < [width, height])).all(axis=1).mean()
        reach = float(np.nanmax(xy / [width, height]))
        if inside < FITS or reach < 0.25:
            raise Ambiguous(
                f"{file} is {width} × {height} pixels, but the spots reach {np.nanmax(xy):.0f}, so its "
                f"scale is unknown (about {1 / max(reach, 1e-9):.3g} would make them fill it)", "image_scale",
            )  # fmt: skip
    elif not image_scale > 0:
        raise StrataError(f"image_scale={image_scale} is not positive; give the picture's pixels for each unit.")
    new = library_of(slide, file, image_scale or 1)
    new["added"] = {"path": str(file.resolve()), "scale": image_scale or 1}
    old = libraries.get(name, {}).get("scalefactors", {})
    new["scalefactors"] |= {key: value for key, value in old.items() if not key.startswith("tissue_")}
    section.uns[slots.SPATIAL] = libraries | {name: new}


def place_image(section: AnnData, placement: np.ndarray, *, library: str | None = None) -> None:
    """Set the 3 × 3 matrix that takes the picture's full-resolution (x, y, 1) to the coordinates."""
    libraries, matrix = dict(section.uns.get(slots.SPATIAL, {})), np.array(placement, dtype=float)
    name = library or next(iter(libraries), "")
    if name not in libraries:
        raise StrataError(f"The section has no picture {name!r}; add one first.")
    if matrix.shape != (3, 3) or not abs(np.linalg.det(matrix)) > 0:
        raise StrataError("The placement is not an invertible 3 × 3 matrix; give one whose last row is 0, 0, 1.")
    section.uns[slots.SPATIAL] = libraries | {name: {**libraries[name], "placement": matrix}}


def _as_bytes(pixels: np.ndarray) -> np.ndarray:
    is_fraction = pixels.dtype.kind == "f" and np.nanmax(pixels) <= 1
    return displayable(pixels, np.array([0, 1 if is_fraction else max(np.nanmax(pixels[::4, ::4]), 255)]))
