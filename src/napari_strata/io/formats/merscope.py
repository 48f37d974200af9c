"""MERSCOPE region folders. Coordinates are in µm."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from napari_strata.io.assemble import assemble, cell_table, describe, find, read_affine
from napari_strata.io.count_tables import read_counts, without_controls
from napari_strata.io.files import reading
from napari_strata.io.formats import Options
from napari_strata.io.histology import library_of
from napari_strata.io.images import read_slide
from napari_strata.io.tables import read_json

if TYPE_CHECKING:
    from anndata import AnnData

CELLS, COUNTS = r"cell_metadata.*\.csv(\.gz)?", r"cell_by_gene.*\.csv(\.gz)?"
XY = ["center_x", "center_y"]


def claims(path: Path) -> bool:
    return bool(find(path, CELLS) and (find(path, COUNTS) or find(path, r"detected_transcripts.*")))


def read(path: Path, options: Options) -> AnnData:
    file, counts = find(path, CELLS), find(path, COUNTS)
    assert file is not None
    cells = cell_table(file, *XY)
    section = assemble(counts and without_controls(read_counts(counts)), cells.set_index(cells.columns[0]), XY, file)
    outlines = find(path, r"(cell_boundaries|micron_space)\.parquet")
    return describe(section, path, _library(path / "images" if (path / "images").is_dir() else path), 1.0, outlines)


def _library(folder: Path) -> dict[str, Any] | None:
    """The middle DAPI plane, placed by the transform file or else by the manifest's bounding box."""
    planes = sorted(folder.glob("*mosaic_DAPI_z*.tif"))
    transform, manifest = find(folder, r"micron_to_mosaic_pixel_transform\.csv"), find(folder, r"manifest\.json")
    if not planes or not (transform or manifest):
        return None
    image = planes[len(planes) // 2]
    slide = read_slide(image)
    if transform is not None:
        return library_of(slide, image, placement=np.linalg.inv(read_affine(transform)))
    assert manifest is not None
    with reading(manifest, "a MERSCOPE manifest"):
        left, top, right, bottom = read_json(manifest)["bbox_microns"]
    height, width = slide.levels[0].shape[:2]
    placement = np.array([[(right - left) / width, 0, left], [0, (bottom - top) / height, top], [0, 0, 1]])
    return library_of(slide, image, placement=placement)
