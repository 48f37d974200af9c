"""A table of coordinates, with a table of expression and a picture if there are any."""

from __future__ import annotations

import re
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from napari_strata import slots
from napari_strata.errors import Ambiguous, StrataError, choose
from napari_strata.io.assemble import assemble
from napari_strata.io.barcodes import BARCODE_HEADER, Barcodes
from napari_strata.io.count_tables import read_counts, without_controls
from napari_strata.io.files import existing
from napari_strata.io.formats import Options, spaceranger
from napari_strata.io.histology import add_image
from napari_strata.io.images import is_image
from napari_strata.io.matrices import find_matrix, read_matrix
from napari_strata.io.tables import UNNAMED, as_numbers, read_header, read_table, table_name

if TYPE_CHECKING:
    from anndata import AnnData

_AROUND = r"(spatial|coord(inate)?|pos(ition)?|pixel|px|pxl|cent(er|re|roid)|global|image|adj|um|µm|microns?|\W|_)*"
NAMED_PAIRS = [tuple(spaceranger.XY), ("imagecol", "imagerow"), ("spatial_1", "spatial_2"), ("spatial1", "spatial2")]
EXPRESSION = re.compile(r"count|expr|matrix|gene|umi", re.IGNORECASE)
MOST_TABLES = 12


def claims(path: Path) -> bool:
    return bool(_coordinate_files(path))


def read(path: Path, options: Options) -> AnnData:
    files = {file.name: file for file in _coordinate_files(path) or [path]}
    file = files[choose(path, "tables of coordinates", "sample", options.sample, list(files))]
    cells = read_table(file)
    xy = _xy_columns(cells, file, options)
    cells = spaceranger.with_true_pixel_names(cells) if xy == spaceranger.XY else cells
    cells = cells[as_numbers(cells[xy], file).notna().any(axis=1)]  # notes under the table
    key = next((name for name in cells if BARCODE_HEADER.fullmatch(name)), cells.columns[0])
    if key in xy or key.lower() == "z":
        raise StrataError(
            f"{file} has no column of barcodes; put one first, so that other tables can be matched to it."
        )
    cells = cells.set_index(key).drop(columns=f"{UNNAMED}1", errors="ignore")
    cells = cells[~cells.index.astype(str).str.fullmatch(r"(?i)(grand )?total|sum")]
    if "in_tissue" in cells:
        cells = cells[cells["in_tissue"] != 0]
    section = assemble(_counts(path, file, cells.index, options), cells, xy, file)

    if options.image is None:
        if xy == spaceranger.XY and spaceranger.claims(file.parent):
            section.uns[slots.SPATIAL] = spaceranger.libraries(file.parent, options)
        elif images := [image.name for image in sorted(path.glob("*")) if is_image(image)]:
            add_image(section, path / choose(path, "pictures", "image", None, images), image_scale=options.image_scale)
    return section


def _coordinate_files(path: Path) -> list[Path]:
    tables = [file for file in (sorted(path.iterdir()) if path.is_dir() else [path]) if table_name(file)]
    return [file for file in tables if len(tables) <= MOST_TABLES and _xy_pairs(read_header(file))]


def _xy_pairs(names: list[str]) -> list[list[str]]:
    lower = {name.lower(): name for name in names[:200]}
    pairs = [pair for pair in NAMED_PAIRS if set(pair) <= set(lower)]
    for name in lower:
        if match := re.fullmatch(rf"(?P<before>{_AROUND})x(?P<after>{_AROUND})", name):
            pairs += [(name, other)] if (other := f"{match['before']}y{match['after']}") in lower else []
    return [[lower[x], lower[y]] for x, y in pairs]


def _xy_columns(cells: pd.DataFrame, file: Path, options: Options) -> list[str]:
    pairs = [pair for pair in _xy_pairs(list(cells)) if options.x in (None, pair[0])]
    if options.x in cells and options.y in cells:
        return [str(options.x), str(options.y)]
    if len(pairs) == 1:
        return pairs[0]
    option = "y" if options.x in cells else "x"
    raise Ambiguous(
        f"{file} does not make plain which column is {option}", option, [x for x, _ in pairs] or list(cells)[:50]
    )


def _counts(path: Path, coordinates: Path, names: pd.Index, options: Options) -> AnnData | None:
    if options.expression is not None:
        file = existing(path / options.expression if (path / options.expression).exists() else options.expression)
    elif path.is_dir() and (matrix := find_matrix(path)):
        file = matrix
    elif tables := [
        file.name
        for file in sorted(path.glob("*"))
        if file != coordinates and EXPRESSION.search(table_name(file) or "")
    ]:
        file = path / choose(path, "tables of expression", "expression", None, tables)
    else:
        return None
    if not table_name(file):
        return read_matrix(file)
    counts, barcodes = read_counts(file), Barcodes(names)
    by_row, by_column = (
        sum(name in barcodes for name in axis[:: len(axis) // 200 + 1]) / min(len(axis), 200)
        for axis in (counts.obs_names, counts.var_names)
    )
    if by_column > by_row:
        counts = counts.T.copy()
        counts.X = counts.X.tocsr()
    rows = barcodes.rows_in(counts.obs_names, file)
    return without_controls(counts[np.unique(rows[rows >= 0])].copy())
