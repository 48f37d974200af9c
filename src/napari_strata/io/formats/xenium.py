"""Xenium output folders. Coordinates are in µm."""

from __future__ import annotations

import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from napari_strata.core import slots
from napari_strata.io import tenx
from napari_strata.io.assemble import (
    assemble,
    cell_table,
    describe,
    read_affine,
    sparing_the_section,
    unless_it_lacks,
    with_microns,
)
from napari_strata.io.count_files import read_counts_of
from napari_strata.io.files import reading
from napari_strata.io.formats import Options
from napari_strata.io.histology import library_of
from napari_strata.io.images import is_image, read_slide
from napari_strata.io.numbers import as_numbers
from napari_strata.io.samples.names import COUNTS, POSITIONS, Match, SampleName, Wish, match_name
from napari_strata.io.samples.sample import ALIGNMENT, Sample
from napari_strata.io.scene import Scene, scene_from
from napari_strata.io.text import read_json

if TYPE_CHECKING:
    from anndata import AnnData

FILES = {
    POSITIONS: [("(?<![a-z])cells", "parquet"), ("(?<![a-z])cells", "csv")],
    "experiment": [("experiment", "xenium")],
    "outlines": [("cell_boundaries", "parquet"), ("cell_boundaries", "csv")],
    "morphology": [(r"morphology_(focus(_\d+)?|mip)(\.ome)?", "tiff?"), (r"morphology(\.ome)?", "tiff?")],
}
XY = ["x_centroid", "y_centroid"]
PIXEL_SIZE = 0.2125  # µm, where experiment.xenium is missing
_NOT_THE_PICTURES_NAME = re.compile(r"alignment|matrix|(?<![a-z])(files|ome|tiff?|csv|zip|gz)(?![a-z])", re.IGNORECASE)


def recognise(file: Path, _: Wish) -> Match | None:
    if file.parent.name.endswith("morphology_focus") and is_image(file):  # named after their stains, DAPI first
        return Match("morphology", 0, "")
    return unless_it_lacks(XY, file, match_name(file, FILES)) or tenx.recognise(file)


def confirms(sample: Sample) -> bool:
    return bool({COUNTS, "experiment", "morphology", "outlines"} & set(sample.files) or sample.stray_counts)


def scene(sample: Sample, options: Options) -> Scene:
    sample.counts(options.expression)  # any question comes before the picture
    xy = slots.as_xy(as_numbers(_cells(sample)[XY], sample.positions), f"The coordinates in {sample.positions}")
    return scene_from(xy, with_microns(_library(sample, options), 1.0), name=sample.library)


def read(sample: Sample, options: Options) -> AnnData:
    cells, matrix = _cells(sample), sample.counts(options.expression)
    section = assemble(matrix and read_counts_of(cells.index, matrix), cells, XY, sample.positions)
    return describe(section, sample, _library(sample, options), 1.0)


def _cells(sample: Sample) -> pd.DataFrame:
    cells = cell_table(sample.positions, "cell_id", *XY)
    return cells.set_axis(cells.pop("cell_id").map(lambda name: name.decode() if isinstance(name, bytes) else name))


def _library(sample: Sample, options: Options) -> dict[str, Any]:
    """An aligned H&E or immunofluorescence image if there is one, and otherwise the morphology image."""
    for image, alignment in _aligned_pictures(sample, options):
        sample.use(image, alignment)
        with sparing_the_section():
            pixel_size = _pixel_size(sample)  # the matrix leads to the morphology image's pixels
            placement = np.diag([pixel_size, pixel_size, 1]) @ read_affine(alignment)
            library = library_of(read_slide(image), image, placement=placement)
            sample.shows = image
            return library
    if (morphology := sample.file("morphology")) and options.image is None:
        with sparing_the_section():
            return library_of(read_slide(morphology), morphology, scale=1 / _pixel_size(sample))
    return {}


def _aligned_pictures(sample: Sample, options: Options) -> list[tuple[Path, Path]]:
    """Each picture with its alignment, H&E first. Xenium Explorer names an alignment after its picture."""

    def words(file: Path) -> set[str]:
        name = f"{file.parent.name} {file.name}" if "alignment" in file.parent.name else file.name
        return set(SampleName.of(_NOT_THE_PICTURES_NAME.sub("", name)).words)

    chosen = None if options.image is None else sample.locate(options.image)
    images, pairs = list(dict.fromkeys(filter(is_image, [*filter(None, [chosen]), *sample.spare]))), []
    for alignment in filter(lambda file: ALIGNMENT.search(file.name), sample.spare):
        equal = [image for image in images if words(image) == words(alignment)]
        if len(fitting := equal[:1] or [image for image in images if words(image) >= words(alignment)]) == 1:
            pairs.append((fitting[0], alignment))
    if chosen is not None:
        return [pair for pair in pairs if pair[0] == chosen and options.image_scale is None]
    return sorted(pairs, key=lambda pair: "he" not in words(pair[0]))


def _pixel_size(sample: Sample) -> float:
    if (experiment := sample.file("experiment")) is None:
        return PIXEL_SIZE
    with reading(experiment, "a Xenium manifest"):
        return float(read_json(experiment).get("pixel_size", PIXEL_SIZE))
