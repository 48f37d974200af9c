"""Space Ranger output: Visium's spots, and Visium HD's bins or cells. Coordinates are full-resolution pixels."""

from __future__ import annotations

import re
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from napari_strata.core import slots
from napari_strata.core.errors import StrataError, choose
from napari_strata.core.notes import note
from napari_strata.io import count_files, packed
from napari_strata.io.assemble import assemble, cell_table, describe, sparing_the_section
from napari_strata.io.files import reading
from napari_strata.io.formats import Options
from napari_strata.io.images import read_slide
from napari_strata.io.labels import typed
from napari_strata.io.numbers import as_numbers
from napari_strata.io.outlines import read_segmentation
from napari_strata.io.samples.names import POSITIONS, Match, Wish, match_name
from napari_strata.io.samples.sample import Sample
from napari_strata.io.scene import Scene, scene_from
from napari_strata.io.tables import read_table
from napari_strata.io.text import read_json

if TYPE_CHECKING:
    from anndata import AnnData

PICTURE_FILES = {
    "hires": [("tissue_hires_image", "png|jpe?g|tiff?")],
    "lowres": [("tissue_lowres_image", "png|jpe?g|tiff?")],
    "factors": [("scalefactors(_json)?", "json")],
}
FILES = PICTURE_FILES | {
    POSITIONS: [
        ("tissue_positions(?!_list)", "parquet|csv|tsv|txt"),
        ("tissue_positions_list", "parquet|csv|tsv|txt"),
        ("(?<!annotated_)cell_segmentations", "geojson"),
        ("graphclust_annotated_cell_segmentations", "geojson"),
    ]
}
POSITION_COLUMNS = ("barcode", "in_tissue", *slots.GRID, "pxl_row_in_fullres", "pxl_col_in_fullres")
XY = ["pxl_col_in_fullres", "pxl_row_in_fullres"]
LIBRARY, RUN_FILES = "library_id", ("molecule_h5", "cloupe_file", "spatial_folder")  # columns of aggregation.csv
USUAL_BIN = 8  # µm, as 10x recommends
CELLS = 0  # in place of a bin size
MOST_MISMATCHED = 0.1  # of the spots; a filtered matrix holds exactly those in the tissue


def recognise(file: Path, _: Wish) -> Match | None:
    return match_name(file, FILES) or count_files.recognise(file)


def scene(sample: Sample, options: Options) -> Scene | None:
    sample = _at_one_resolution(sample, options)
    if _resolution(sample, sample.positions) == CELLS or _aggregation(sample):
        return None
    sample.counts(options.expression)  # any question comes before the picture
    spots = _positions(sample.positions).query("in_tissue != 0")
    grid = spots[list(slots.GRID)].to_numpy()
    return scene_from(spots[XY].to_numpy(), library_of_run(sample, options), grid, sample.library)


def read(sample: Sample, options: Options) -> AnnData:
    sample = _at_one_resolution(sample, options)
    matrix, is_segmented = sample.counts(options.expression), _resolution(sample, sample.positions) == CELLS
    spots = _centres(sample.positions) if is_segmented else _positions(sample.positions)
    section = assemble(matrix and count_files.read_counts_of(spots.index, matrix), spots, XY, sample.positions)
    if is_segmented:
        sample.files["outlines"] = [sample.positions]
    elif (is_off := slots.is_off_tissue(section.obs["in_tissue"])).any():
        if matrix and options.expression is None and "filtered" in sample.relative([matrix])[0].lower():
            _refuse_another_tissue(section, spots, matrix, sample.positions)
        section = section[~is_off].copy()
    if runs := _aggregation(sample):
        _tell_libraries_apart(section, runs, sample, options)
        return section
    return describe(section, sample, library_of_run(sample, options), None)


def library_of_run(sample: Sample, options: Options) -> dict[str, Any]:
    """The images and scale factors as scanpy keeps them."""
    factors, images = {}, {}
    pictures = {name: files for name in ("hires", "lowres") if (files := sample.files.get(name)) and not options.image}
    with sparing_the_section():
        if file := sample.file("factors"):
            with reading(file, "scale factors"):
                factors = {key: value for key, value in read_json(file).items() if isinstance(value, int | float)}
        for name, files in pictures.items():
            if not factors.get(f"tissue_{name}_scalef", 0) > 0:
                fault = f"{file} gives no tissue_{name}_scalef" if file else "scalefactors_json.json is missing"
                note(f"{files[0]} is left out, because {fault}. To place it, set image= and image_scale=.")
                continue
            with sparing_the_section():
                images[name] = _first_readable(files)
    return {"images": images, "scalefactors": factors}


def with_true_pixel_names(table: pd.DataFrame) -> pd.DataFrame:
    """Early versions of scanpy wrote each pixel column under the other's name.

    Such a table names the column first, where Space Ranger has the row, and that column follows the grid's rows.
    """
    names = [*XY, *slots.GRID]
    if not set(names) <= set(table) or list(table).index(XY[0]) > list(table).index(XY[1]):
        return table
    follows = table[names].apply(pd.to_numeric, errors="coerce").corr()
    is_swapped = follows.loc[XY[0], "array_row"] > 0.9 and follows.loc[XY[1], "array_col"] > 0.9
    return table.rename(columns=dict(zip(XY, XY[::-1], strict=True))) if is_swapped else table


def _aggregation(sample: Sample) -> Path | None:
    """The list of runs that ``spaceranger aggr`` joined."""
    beside = (*sample.spare, *sample.unowned) if "aggr" in sample.positions.name.lower() else ()
    return next((file for file in beside if "aggregation.csv" in file.name.lower()), None)


def _tell_libraries_apart(section: AnnData, file: Path, sample: Sample, options: Options) -> None:
    """A barcode's suffix counts the rows of that list, and each run's pictures are in a folder of its name."""
    runs = cell_table(file, LIBRARY, as_text=True, has_header=True)
    rows = pd.to_numeric(section.obs_names.str.rpartition("-").get_level_values(2), errors="coerce") - 1
    if not rows.isin(range(len(runs))).all():
        raise StrataError(f"{file} lists {len(runs)} runs, but the barcodes count more; use the files of one aggr.")
    for name in runs.columns.drop(list(RUN_FILES), errors="ignore"):
        column = pd.Categorical(runs[name], runs[name].unique()) if name == LIBRARY else typed(runs[name], file).array
        section.obs[name.replace("/", "_")] = column.take(rows.astype(int))
    folders = {each.name: each for each in packed.children(file.parent) if each.name == "spatial"}
    folders = {each.name: each for folder in folders.values() for each in packed.children(folder)}
    for name in runs[LIBRARY]:
        held = packed.children(folders[name]) if name in folders else []
        files = {match.role: [each] for each in held if (match := match_name(each, PICTURE_FILES))}
        slots.set_library(section, name, library_of_run(replace(sample, files=files), options))
    sample.use(file)


def _first_readable(pictures: list[Path]) -> np.ndarray:
    """Visium HD's bins link to one picture, and a copy often turns a link into a line of text."""
    try:
        return np.asarray(read_slide(pictures[0]).levels[0])
    except StrataError:
        if len(pictures) == 1:
            raise
        return _first_readable(pictures[1:])


def _resolution(sample: Sample, file: Path) -> int | None:
    """The size of the bins that a file is about, `CELLS`, or None if it does not say."""
    (name,) = sample.relative([file])
    if re.search(r"segment|feature_cell_matrix", name.lower()):
        return CELLS
    return int(found[1]) if (found := re.search(r"(?<!\d)(0\d\d)um", name)) else None


def _at_one_resolution(sample: Sample, options: Options) -> Sample:
    """Bins, unless there are only cells. Pictures are the same for all, and so are kept."""
    present = {_resolution(sample, file): file for file in reversed(sample.files[POSITIONS])}
    size = next(iter(present))
    if bins := sorted(filter(None, present)):
        nearest = min(bins, key=lambda size: abs(np.log(size / USUAL_BIN)))
        size = choose(sample.root, "bin sizes", "bin_size", options.bin_size or nearest, bins)
        if CELLS in present:
            note(f"These are the {size} µm bins. For the cells, open {present[CELLS].parent}.")
    files = {}
    for role, found in sample.files.items():
        own, shared = ([file for file in found if _resolution(sample, file) == each] for each in (size, None))
        files[role] = list(dict.fromkeys([*own, *shared, *(found if role in ("hires", "lowres") else ())]))
    return replace(sample, files=files)


def _refuse_another_tissue(section: AnnData, spots: pd.DataFrame, matrix: Path, positions: Path) -> None:
    """All slides of a kind have the same barcodes, so only the tissue's outline tells two samples apart."""
    on_glass, in_tissue = slots.is_off_tissue(section.obs["in_tissue"]), (spots["in_tissue"] != 0).sum()
    if min(on_glass.mean(), 1 - (~on_glass).sum() / in_tissue) > MOST_MISMATCHED:
        raise StrataError(
            f"{matrix} and {positions} seem to be of different samples: {on_glass.sum():,} spots with counts lie off "
            "the tissue, and many on it have none; use the files of one run, or name the counts with expression=."
        )


def _centres(segmentation: Path) -> pd.DataFrame:
    import shapely

    outlines = read_segmentation(segmentation)
    return pd.DataFrame(shapely.get_coordinates(shapely.centroid(outlines.to_numpy())), outlines.index, XY)


def _positions(file: Path) -> pd.DataFrame:
    table = with_true_pixel_names(read_table(file).rename(columns=lambda name: name.lower().replace(" ", "_")))
    if not set(POSITION_COLUMNS[1:]) <= set(table.columns):
        if table.shape[1] != len(POSITION_COLUMNS):
            raise StrataError(f"{file} lacks Space Ranger's columns; it needs {', '.join(POSITION_COLUMNS)}.")
        table = table.set_axis(POSITION_COLUMNS, axis=1)
    table = table.set_axis(table.get("barcode", table.iloc[:, 0]))
    parts = [as_numbers(table[list(names)], file) for names in (POSITION_COLUMNS[1:4], POSITION_COLUMNS[4:])]
    positions = parts[0].assign(**{name: parts[1][name].to_numpy() for name in parts[1]})
    positions = positions[~(positions["in_tissue"] > 1)].dropna(how="all")  # totals and notes under the table
    if (broken := positions.isna().any(axis=1)).any():
        raise StrataError(f"{file} lacks a number in the row of {broken.idxmax()!r}; copy the file again.")
    if not positions["in_tissue"].any():
        raise StrataError(f"{file} has no spot with in_tissue = 1; align the tissue in Loupe Browser first.")
    return positions.astype(dict.fromkeys(POSITION_COLUMNS[1:4], np.int64))
