"""MERSCOPE region folders. Coordinates are in µm."""

from __future__ import annotations

import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from napari_strata.core.errors import StrataError
from napari_strata.io.assemble import assemble, cell_table, describe, read_affine, sparing_the_section, unless_it_lacks
from napari_strata.io.count_files import read_counts_of
from napari_strata.io.files import reading
from napari_strata.io.formats import Options
from napari_strata.io.histology import library_of
from napari_strata.io.images import read_slide
from napari_strata.io.samples.names import COUNTS, POSITIONS, Match, Wish, match_name
from napari_strata.io.samples.sample import Sample
from napari_strata.io.text import read_json

if TYPE_CHECKING:
    from anndata import AnnData

FILES = {
    POSITIONS: [("cell_metadata", "csv|parquet")],
    COUNTS: [("cell_by_gene", "csv|parquet")],
    "transcripts": [("detected_transcripts", "csv|parquet")],
    "outlines": [("cell_boundaries|micron_space", "parquet")],
    "mosaic": [(r"mosaic_[^_]+_z\d+", "tiff?")],
    "transform": [("micron_to_mosaic_pixel_transform", "csv")],
    "manifest": [("manifest", "json")],
}
XY = ["center_x", "center_y"]


def recognise(file: Path, _: Wish) -> Match | None:
    return unless_it_lacks(XY, file, match_name(file, FILES))


def confirms(sample: Sample) -> bool:
    return bool({COUNTS, "transcripts", "mosaic", "outlines"} & set(sample.files) or sample.stray_counts)


def read(sample: Sample, options: Options) -> AnnData:
    cells, table = cell_table(sample.positions, *XY), sample.counts(options.expression)
    cells = cells.set_index("EntityID" if "EntityID" in cells else cells.columns[0])
    section = assemble(table and read_counts_of(cells.index, table), cells, XY, sample.positions)
    library = {}
    with sparing_the_section():
        library = _library(sample) if "mosaic" in sample.files and options.image is None else {}
    return describe(section, sample, library, 1.0)


def _library(sample: Sample) -> dict[str, Any]:
    """The middle DAPI plane, placed by the transform file or else by the manifest's bounding box."""
    mosaics = [file for file in sample.files["mosaic"] if "dapi" in file.name.lower()] or sample.files["mosaic"]
    planes = sorted(mosaics, key=lambda file: int(re.findall(r"(?i)_z(\d+)", file.name)[-1]))
    image, transform, manifest = planes[len(planes) // 2], sample.file("transform"), sample.file("manifest")
    if transform is not None:
        return library_of(read_slide(image), image, placement=np.linalg.inv(read_affine(transform)))
    if manifest is None:
        raise StrataError(f"{image} cannot be placed without micron_to_mosaic_pixel_transform.csv; put that beside it.")
    with reading(manifest, "a MERSCOPE manifest"):
        left, top, right, bottom = read_json(manifest)["bbox_microns"]
    height, width = (slide := read_slide(image)).shape
    placement = np.array([[(right - left) / width, 0, left], [0, (bottom - top) / height, top], [0, 0, 1]])
    return library_of(slide, image, placement=placement)
