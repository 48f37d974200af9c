"""A table of coordinates, as Slide-seq and Seurat give one, with counts and a picture if there are any."""

from __future__ import annotations

import re
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from napari_strata.core import slots
from napari_strata.core.errors import Ambiguous, StrataError
from napari_strata.io import count_files
from napari_strata.io.assemble import assemble, describe, sparing_the_section
from napari_strata.io.barcodes import SEQUENCE
from napari_strata.io.count_tables import TOTAL, without_controls
from napari_strata.io.formats import Options, spaceranger
from napari_strata.io.headers import BARCODE_HEADER, JUDGED_CELLS, UNNAMED
from napari_strata.io.histology import add_image
from napari_strata.io.images import is_image
from napari_strata.io.numbers import as_numbers
from napari_strata.io.regions import is_explorer_selection
from napari_strata.io.samples.listing import with_sheets
from napari_strata.io.samples.names import POSITIONS, Match, Wish, match_name
from napari_strata.io.samples.sample import Sample
from napari_strata.io.tables import peek, read_table, table_name

if TYPE_CHECKING:
    from anndata import AnnData

_MICRONS = r"um|[µμ]m|microns?"
_AROUND = rf"(spatial|coord(inate)?|pos(ition)?|pixel|px|pxl|cent(er|re|roid)|global|image|adj|{_MICRONS}|\W|_)*"
NAMED_PAIRS = [tuple(spaceranger.XY), ("imagecol", "imagerow"), ("spatial_1", "spatial_2"), ("spatial1", "spatial2")]
FEWEST_GENES = 20  # in the table of coordinates itself; fewer columns of whole numbers are likelier measurements


def recognise(file: Path, wish: Wish) -> Match | None:
    name = table_name(file)
    head = peek(file) if name else None
    has_xy = head is not None and (_xy_pairs(head.names) or (wish.x is not None and wish.x in head.names))
    if name and has_xy and not is_explorer_selection(file):
        return Match(POSITIONS, 0, count_files.sample_words(name))
    match = match_name(file, spaceranger.PICTURE_FILES) or count_files.recognise(file, whatever_its_name=True)
    if name and not match and file == wish.file:  # reading it will ask for its columns, or say what is wrong
        return Match(POSITIONS, 0, count_files.sample_words(name))
    return match


def has_coordinates(file: Path) -> bool:
    heads = map(peek, with_sheets([file]))
    return any(head and _xy_pairs(head.names) for head in heads) and not is_explorer_selection(file)


def read(sample: Sample, options: Options) -> AnnData:
    file, head = sample.positions, peek(sample.positions)
    cells = read_table(file, as_text=head is None or len(head.names) < JUDGED_CELLS)
    xy = _xy_columns(cells, file, options)
    cells = spaceranger.with_true_pixel_names(cells) if xy == spaceranger.XY else cells
    key = next((name for name in cells if BARCODE_HEADER.fullmatch(name)), cells.columns[0])
    if key in xy or key.lower() == "z":
        raise StrataError(
            f"{file} has no column of barcodes; put one first, so that other tables can be matched to it."
        )
    cells = cells.set_index(key).drop(columns=f"{UNNAMED}1", errors="ignore")
    cells = cells[~cells.index.astype(str).str.fullmatch(TOTAL)]
    cells = cells.assign(**as_numbers(cells[xy], file)).dropna(subset=xy, how="all")  # notes under the table
    if table := sample.counts(options.expression):
        counts = count_files.read_counts_of(cells.index, table)
    else:
        counts, cells = _counts_in_the_same_table(cells, xy)
    section = assemble(counts, cells, xy, file)
    is_used = np.isfinite(section.obsm[slots.SPATIAL]).any(axis=1) & ~slots.on_glass(section)
    section = section if is_used.all() else section[is_used].copy()

    is_visium = xy == spaceranger.XY and bool(set(spaceranger.PICTURE_FILES) & set(sample.files))
    microns = 1.0 if re.search(rf"(?i)(?<![a-z])({_MICRONS})(?![a-z])", xy[0]) else None
    describe(section, sample, spaceranger.library_of_run(sample, options) if is_visium else {}, microns)
    if not is_visium:
        sample.spare += [*sample.files.get("hires", ()), *sample.files.get("lowres", ())]
        _add_the_picture(section, sample, options)
    return section


def _xy_pairs(names: list[str]) -> list[list[str]]:
    lower = {name.lower(): name for name in (*names[:JUDGED_CELLS], *names[-JUDGED_CELLS:])}
    pairs = [pair for pair in NAMED_PAIRS if set(pair) <= set(lower)]
    for name in lower:
        if match := re.fullmatch(rf"(?P<before>{_AROUND})x(?P<after>{_AROUND})", name):
            pairs += [(name, other)] if (other := f"{match['before']}y{match['after']}") in lower else []
    return [[lower[x], lower[y]] for x, y in pairs]


def _xy_columns(cells: pd.DataFrame, file: Path, options: Options) -> list[str]:
    if options.x in cells and options.y in cells:
        return [str(options.x), str(options.y)]
    pairs = _xy_pairs(list(cells))
    if options.x or options.y:
        either_way = [*pairs, *(pair[::-1] for pair in pairs)]
        pairs = [pair for pair in either_way if options.x in (None, pair[0]) and options.y in (None, pair[1])]
    elif pairs == [["x", "y"]] and "cell" in cells and SEQUENCE.search(str(cells["cell"].iloc[0]).lower()):
        question = f"{file} looks like Seurat's, whose x runs across the picture since version 5.4 and down it before"
        raise Ambiguous(question, "x", ["x", "y"])
    if len(pairs) == 1:
        return pairs[0]
    option = "y" if options.x in cells else "x"
    raise Ambiguous(
        f"{file} does not make plain which column is {option}", option, [x for x, _ in pairs] or list(cells)[:50]
    )


def _counts_in_the_same_table(cells: pd.DataFrame, xy: list[str]) -> tuple[AnnData | None, pd.DataFrame]:
    """Many columns of whole numbers, with zeros in most, are genes. Returns them, and the other columns."""
    from anndata import AnnData
    from scipy import sparse

    others = cells.drop(columns=[*xy, *spaceranger.POSITION_COLUMNS, "fov", "z"], errors="ignore")
    if others.shape[1] < FEWEST_GENES:
        return None, cells
    numbers = others.apply(pd.to_numeric, errors="coerce")
    genes = numbers.loc[:, ((numbers >= 0) & (numbers % 1 == 0)).all()]
    if genes.shape[1] < FEWEST_GENES or (genes == 0).any().mean() < 0.5:
        return None, cells
    obs, var = pd.DataFrame(index=cells.index.astype(str).rename(None)), pd.DataFrame(index=genes.columns)
    counts = AnnData(sparse.csr_matrix(genes.to_numpy(np.float32)), obs, var)
    return without_controls(counts), cells.drop(columns=genes.columns)


def _add_the_picture(section: AnnData, sample: Sample, options: Options) -> None:
    """The folder's only picture. A table that was opened by itself gets none, since it may lie among anything."""
    images = [file for file in sample.spare if is_image(file) and file.parent == sample.root]
    if options.image is not None or not images or sample.was_opened_by_file:
        return
    if len(images) > 1:
        raise Ambiguous(f"{sample.root} holds {len(images)} pictures", "image", sample.relative(images))
    sample.use(images[0])
    with sparing_the_section():
        add_image(section, images[0], image_scale=options.image_scale)
