"""One module for each kind of section.

``recognise(file, wish)`` gives a file's role in a sample, and ``read(sample, options)`` reads the files that were
grouped. A module may add ``confirms(sample)``, where its positions have a name that anyone might use, and
``scene(sample, options)`` for the spots and histology alone, where that is much quicker.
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
    layer: str | None = None
    x: str | None = None
    y: str | None = None
    image: PathLike | None = None
    image_scale: float | None = None
    section_key: str | None = None
