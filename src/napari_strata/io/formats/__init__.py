"""One module for each kind of section, with ``claims(path)`` and ``read(path, options)``.

A module may add ``picture(path, options)`` for the spots and histology alone, where that is much quicker.
"""

from __future__ import annotations

from dataclasses import dataclass

from napari_strata.io.files import PathLike


@dataclass(frozen=True)
class Options:
    """See `napari_strata.read`."""

    bin_size: int | None = None
    sample: str | None = None
    expression: PathLike | None = None
    x: str | None = None
    y: str | None = None
    image: PathLike | None = None
    image_scale: float | None = None
    section_key: str | None = None
