"""Stereo-seq's GEM, which lists counts by gene and nanoball. Coordinates are in nanoballs, as the file has them."""

from __future__ import annotations

import re
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from napari_strata.core import slots
from napari_strata.core.errors import StrataError, require_at_least
from napari_strata.core.notes import note
from napari_strata.io import limits
from napari_strata.io.assemble import describe
from napari_strata.io.formats import Options
from napari_strata.io.headers import unique_names
from napari_strata.io.numbers import as_numbers
from napari_strata.io.samples.names import BOTH, Match, Wish, match_name
from napari_strata.io.samples.sample import Sample
from napari_strata.io.tables import peek, read_blocks, table_name
from napari_strata.io.text import read_start

if TYPE_CHECKING:
    from anndata import AnnData

FILES = {BOTH: [(r"[._]tissue(?=\.gem)", "gem"), (r"([._]raw)?(?=\.gem)", "gem")]}
COLUMNS = {"gene": "geneid|gene", "symbol": "genename", "x": "x", "y": "y", "count": "(mid|umi)counts?"}
CELL_COLUMN = "cellid|cell|label"
PITCH = 0.5  # µm from one nanoball to the next
USUAL_BIN = 50  # nanoballs, or 25 µm: deep enough to cluster, and the size that most studies use


def recognise(file: Path, wish: Wish) -> Match | None:
    """By its suffix or, since archives rename it, by its columns."""
    name = table_name(file)
    may_be_renamed = name is not None and (file == wish.file or re.search(r"(?i)gem|bin\d|stereo", name))
    if name and may_be_renamed and (head := peek(file)) and {"gene", "x", "y", "count"} <= set(_roles(head.names)):
        return Match(BOTH, 0, name)
    return match_name(file, FILES)


def read(sample: Sample, options: Options) -> AnnData:
    file = sample.positions
    stated = dict(re.findall(r"^#(\w+)=(\w+)", read_start(file), re.MULTILINE))
    own_bin = int(stated["BinSize"]) if stated.get("BinSize", "").isdigit() else 1
    size = max(USUAL_BIN // own_bin, 1) * own_bin if options.bin_size is None else options.bin_size
    require_at_least("bin_size", size, 1)
    if size % own_bin:
        raise StrataError(f"{file} is in bins of {own_bin} nanoballs already; set bin_size= to a multiple of that.")

    totals, step = _Totals(file), None
    for block in read_blocks(file, has_header=True, row_for_each_spot=False):
        rows = _checked(block, file)
        xy = rows[["x", "y"]].to_numpy(np.int64)
        # A binned file counts either in nanoballs or in its own bins.
        step = step or (own_bin if ((xy - xy[:1]) % own_bin).any() else 1)
        by_cell = "cell" in rows and options.bin_size is None
        if by_cell and stated.get("BinType") != "CellBin":
            rows, xy = rows[rows["cell"] != 0], xy[rows["cell"] != 0]  # 0 labels what lies between the cells
        bins = xy * step // size
        totals.add(rows, rows["cell"].to_numpy(np.int64) if by_cell else (bins[:, 1] << 32) + bins[:, 0], xy * step)
    if step is None:
        raise StrataError(f"{file} has a header but no rows; export it again.")

    section = totals.section()
    if not by_cell:
        corners = (section.obsm[slots.SPATIAL] + 1e-6) // size * size
        section.obs_names = [f"{x}_{y}" for x, y in corners.astype(np.int64).tolist()]
        section.obsm[slots.SPATIAL] = corners + size / 2
        if options.bin_size is None:
            note(f"The counts are summed in bins of {size} nanoballs ({size * PITCH:g} µm); bin_size= sets another.")
    return describe(section, sample, {}, PITCH)


def _roles(names: list[str]) -> dict[str, str]:
    patterns = COLUMNS | {"cell": CELL_COLUMN}
    return {role: name for role in patterns for name in names[::-1] if re.fullmatch(patterns[role], name.lower())}


def _checked(block: pd.DataFrame, file: Path) -> pd.DataFrame:
    roles = _roles(list(block))
    if block.empty or not {"gene", "x", "y", "count"} <= set(roles):
        raise StrataError(f"{file} is not a GEM; it needs rows under the columns geneID, x, y and MIDCount.")
    rows = block[list(roles.values())].set_axis(list(roles), axis=1)
    numbers = as_numbers(rows.filter(["x", "y", "count", "cell"]).set_axis(rows["gene"]), file)
    if (is_broken := numbers.isna().any(axis=1)).any():
        raise StrataError(f"{file} lacks a number in a row of {is_broken.idxmax()!r}; copy the file again.")
    return rows.assign(**{name: numbers[name].to_numpy() for name in numbers})


class _Totals:
    """Sums a block at a time, so that memory follows the binned counts and not the file."""

    def __init__(self, file: Path) -> None:
        self._file = file
        self._spots, self._genes = pd.Index([], np.int64), pd.Index([], object)
        self._symbols: dict[str, str] = {}
        self._blocks: list[tuple[np.ndarray, np.ndarray, np.ndarray]] = []
        self._places = np.zeros((0, 3))  # for each spot, the sums of x and y over its rows, and their number

    def add(self, rows: pd.DataFrame, spots: np.ndarray, xy: np.ndarray) -> None:
        from scipy import sparse

        self._spots, spot = _numbered(self._spots, spots)
        self._genes, gene = _numbered(self._genes, rows["gene"].to_numpy(object))
        limits.check_matrix(self._file, len(self._spots), len(self._genes), 0)
        if "symbol" in rows:
            self._symbols |= dict(rows[["gene", "symbol"]].drop_duplicates("gene").dropna().to_numpy())
        shape = len(self._spots), len(self._genes)
        summed = sparse.csr_array((rows["count"].to_numpy(np.float32), (spot, gene)), shape).tocoo()
        self._blocks.append((summed.data, summed.row, summed.col))
        sums = np.column_stack([np.bincount(spot, weights, shape[0]) for weights in (*xy.T, None)]).astype(float)
        sums[: len(self._places)] += self._places
        self._places = sums

    def section(self) -> AnnData:
        """In order of bin or cell, each at the middle of its rows."""
        from anndata import AnnData
        from scipy import sparse

        counts, spot, gene = map(np.concatenate, zip(*self._blocks, strict=True))
        order = np.argsort(self._spots)
        matrix = sparse.csr_matrix((counts, (np.argsort(order).astype(np.int32)[spot], gene)))
        var = pd.DataFrame(index=unique_names([str(self._symbols.get(name, name)) for name in self._genes]))
        if self._symbols:
            var["gene_ids"] = self._genes.to_numpy()
        places = self._places[order]
        obs = pd.DataFrame(index=self._spots[order].astype(str))
        return AnnData(matrix, obs, var, obsm={slots.SPATIAL: places[:, :2] / places[:, 2:]})


def _numbered(known: pd.Index, values: np.ndarray) -> tuple[pd.Index, np.ndarray]:
    """The known values with the new ones after them, and the number of each value."""
    codes, distinct = pd.factorize(values)
    new = pd.Index(distinct, known.dtype)
    known = known.append(new[~new.isin(known)])
    return known, known.get_indexer(new).astype(np.int32)[codes]
