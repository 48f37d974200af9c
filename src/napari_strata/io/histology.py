"""A section's pictures and where they lie, kept in ``uns["spatial"]`` as scanpy and squidpy keep them.

Three entries are ours. ``placement`` is a 3 × 3 matrix from full-resolution (x, y) to the coordinates, ``original``
the images and scale factors that it applies to once `libraries_for_scanpy` has replaced them, and
``tissue_source_scalef`` the scale factor of the file at ``metadata["source_image_path"]``. Fields of
view have ``source_field_paths`` and ``source_field_boxes`` there instead.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from napari_strata.core import slots
from napari_strata.core.errors import Ambiguous, StrataError
from napari_strata.core.log import logged
from napari_strata.core.notes import note
from napari_strata.io import packed
from napari_strata.io.colour_modes import on_white
from napari_strata.io.files import PathLike
from napari_strata.io.images import Slide, displayable, read_slide
from napari_strata.io.mosaic import read_mosaic
from napari_strata.io.scale import TOLERANCE, grid_of, microns_per_unit, scale_factor
from napari_strata.spatial.sections import sections_of

if TYPE_CHECKING:
    from anndata import AnnData

ORIGINAL = "original"
FINEST_READ = 4  # a slide with few levels is not read at more than this many times the detail that is wanted
FITS = 0.95  # the share of the spots that must lie in a picture whose scale is not given
LEAST_REACH = 0.25  # of the way across it; less suggests a picture of finer pixels


@dataclass(frozen=True)
class Histology:
    library: str
    pixels: np.ndarray
    scale: float  # its pixels for each one at full resolution
    placement: np.ndarray = field(default_factory=lambda: np.eye(3))
    levels: tuple[Any, ...] = ()  # larger, lazy versions of the same picture

    @property
    def pixel_size(self) -> float:
        return float(abs(np.linalg.det(self.placement)) ** 0.5 / self.scale)

    def as_fine_as(self, pixel_size: float) -> Histology:
        """With the smallest of its levels that has such detail. Its pixels may then be lazy."""
        chosen = self
        for level in reversed(self.levels):
            finer = replace(self, pixels=level, scale=self.scale * level.shape[1] / self.pixels.shape[1])
            if chosen.pixel_size > pixel_size and finer.pixel_size > pixel_size / FINEST_READ:
                chosen = finer
        return chosen

    def pixel_under(self, xy: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each position's (row, column), and whether it lies in the picture."""
        inverse = np.linalg.inv(self.placement)[1::-1] * self.scale
        at = np.floor(np.nan_to_num(xy @ inverse[:, :2].T + inverse[:, 2], nan=-1)).astype(np.int64)
        return at, ((at >= 0) & (at < self.pixels.shape[:2])).all(axis=-1)


def histology_of(name: str, library: Mapping[str, Any], xy: np.ndarray) -> Histology | None:
    """The best of a library's images, in memory or still in its HDF5 file."""
    unmoved = library.get(ORIGINAL, library)
    placement = np.asarray(library.get("placement", np.eye(3)))
    images = [
        Histology(name, _as_bytes(np.asarray(pixels)), scale_factor(unmoved, f"tissue_{kind}_scalef") or 1, placement)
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
    metadata, scale = library.get("metadata", {}), scale_factor(unmoved, "tissue_source_scalef")
    if best is None or not (sources := slide_sources(library)) or not all(map(Path.exists, sources)):
        return best
    try:
        if "source_field_paths" in metadata:
            slide = read_mosaic(list(map(str, sources)), np.asarray(metadata["source_field_boxes"]), best.pixels)
        else:
            slide = read_slide(sources[0], best.pixels if scale else None)
    except StrataError as error:
        note(f"The picture is shown from its saved preview: {error}")
        return best
    return Histology(name, slide.preview, (scale or 1) * slide.preview_scale, placement, tuple(slide.levels[:-1]))


def slide_sources(library: Mapping[str, Any]) -> list[Path]:
    """The slide's file, or those of its fields of view, whether or not they are still there."""
    metadata = library.get("metadata", {})
    stored = metadata.get("source_field_paths", metadata.get("source_image_path", ""))
    names = np.atleast_1d(stored.asstr()[()] if hasattr(stored, "asstr") else stored)
    return [Path(name) for name in map(str, names) if name]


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


@logged
def add_image(
    section: AnnData, path: PathLike, *, image_scale: float | None = None, library: str | None = None
) -> None:
    """Lay a picture under the spots, in place of the present one.

    Parameters
    ----------
    section
        The picture's preview goes to ``uns["spatial"]``.
    path
        A PNG, JPEG, TIFF or SVS.
    image_scale
        Its pixels for each unit of the coordinates. By default that follows from the size of a pixel, if the file
        states one. Otherwise the coordinates are taken for its pixels, if the spots then lie in it and fill a fair
        part of it.
    library
        Which of several sections it shows.

    Examples
    --------
    >>> from PIL import Image
    >>> Image.new("RGB", (400, 400), "pink").save("stain.png")
    >>> strata.add_image(strata.simulate_section(n_spots=100), "stain.png", image_scale=0.25)
    """
    file, parts = packed.found(path), sections_of(section)
    if image_scale is not None and not image_scale > 0:
        raise StrataError(f"image_scale={image_scale} is not positive; give the picture's pixels for each unit.")
    if parts is not None and library not in parts.categories:
        raise Ambiguous(f"{file} could show any of {len(parts.categories)} sections", "library", list(parts.categories))
    name, rows = library or slots.library_name(section) or "section", slice(None) if parts is None else parts == library
    old, xy, grid = slots.libraries(section).get(name, {}), slots.coordinates(section)[rows], grid_of(section)
    slide, microns = read_slide(file), microns_per_unit(xy, old, None if grid is None else grid[rows])
    scale = image_scale or _fitting_scale(slide, file, xy, microns)
    width, height = slide.pixel_size or (0, 0)
    new = library_of(slide, file, scale, None if np.isclose(width, height, 1e-3) else np.diag([1, height / width, 1]))
    if microns is None and width:
        new["scalefactors"]["microns_per_pixel"] = width * scale
    kept = {key: value for key, value in old.get("scalefactors", {}).items() if not key.startswith("tissue_")}
    new["scalefactors"] |= kept
    slots.set_library(section, name, new)


@logged
def place_image(section: AnnData, placement: ArrayLike, *, library: str | None = None) -> None:
    """Move the picture under the spots.

    Parameters
    ----------
    section
        The matrix goes to the picture's ``placement`` in ``uns["spatial"]``.
    placement
        The 3 × 3 matrix that takes the picture's full-resolution (x, y, 1) to the coordinates.
    library
        Which of several pictures.

    Examples
    --------
    >>> strata.place_image(strata.simulate_section(n_spots=100), [[1, 0, 50], [0, 1, 0], [0, 0, 1]])  # to the right
    """
    libraries, matrix = slots.libraries(section), np.array(placement, dtype=float)
    name = library or slots.library_name(section) or ""
    if name not in libraries:
        raise StrataError(f"The section has no picture {name!r}; add one first.")
    if matrix.shape != (3, 3) or not abs(np.linalg.det(matrix)) > 0:
        raise StrataError("The placement is not an invertible 3 × 3 matrix; give one whose last row is 0, 0, 1.")
    slots.set_library(section, name, {**libraries[name], "placement": matrix})


def _fitting_scale(slide: Slide, file: Path, xy: np.ndarray, microns: float | None) -> float:
    """The only scale, of those that the files suggest, at which the spots lie in the picture."""
    height, width = slide.shape
    aspect = slide.pixel_size[0] / slide.pixel_size[1] if slide.pixel_size else 1
    at = xy[slots.complete(xy)] * [1, aspect] / [width, height]

    def fits(scale: float, least_reach: float = LEAST_REACH) -> bool:
        return bool(((at >= 0) & (at * scale < 1)).all(axis=1).mean() >= FITS and at.max() * scale >= least_reach)

    stated = (microns or 1) / slide.pixel_size[0] if slide.pixel_size else 1.0
    if np.isclose(stated, 1, TOLERANCE):  # the coordinates are its pixels, and their size in µm was only estimated
        if fits(1, 0 if microns and slide.pixel_size else LEAST_REACH):
            return 1.0
    elif microns:
        if fits(stated, 0):
            return stated
    elif fits(1):
        if fits(stated):
            raise Ambiguous(f"The spots fit {file} whether they are in its pixels or in µm", "image_scale", [1, stated])
        return 1.0
    in_microns = f", and {stated:.4g} is right if they are in µm" if stated != 1 and not microns else ""
    raise Ambiguous(
        f"{file} is {width} × {height} pixels, but the spots reach {np.nanmax(xy):.0f}, so its scale is unknown "
        f"(about {1 / max(at.max(), 1e-9):.3g} would make them fill it{in_microns})", "image_scale",
    )  # fmt: skip


def _as_bytes(pixels: np.ndarray) -> np.ndarray:
    is_fraction = pixels.dtype.kind == "f" and np.nanmax(pixels) <= 1
    limits = np.array([0, 1 if is_fraction else max(np.nanmax(pixels[::4, ::4]), 255)])
    shown = displayable(pixels, limits)
    if pixels.shape[2:] == (4,) and (opacity := displayable(pixels[..., 3], limits)).min() < opacity.max():
        return on_white(np.dstack([shown, opacity]))
    return shown
