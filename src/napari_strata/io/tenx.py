"""Count matrices as 10x Genomics writes them, in HDF5 or Matrix Market."""

from __future__ import annotations

import csv
import re
from pathlib import Path
from typing import TYPE_CHECKING

import h5py
import numpy as np
import pandas as pd

from napari_strata.core.errors import StrataError
from napari_strata.io import limits, packed
from napari_strata.io.files import reading
from napari_strata.io.headers import separator_of, unique_names
from napari_strata.io.samples.names import COUNTS, Match, SampleName, match_name
from napari_strata.io.text import open_text

if TYPE_CHECKING:
    from anndata import AnnData
    from scipy.sparse import csr_matrix

GENES = "Gene Expression"
_STEM = r"(?:(?:filtered|raw)[-_.])?(?:cell_feature|feature_bc|feature_cell|gene_bc)_matri(?:x|ces_h5|ces)"
NAMES = {COUNTS: [(_STEM, "h5"), (rf"(?:{_STEM}[-_.]|(?:filtered|raw)[-_.])?matrix", "mtx")]}
LISTS = {"barcodes": "barcodes?|cells|spots", "features": "features?|genes?"}


def recognise(file: Path) -> Match | None:
    """Filtered counts rank before raw ones, and then HDF5 before Matrix Market."""
    if (match := match_name(file, NAMES)) is None:
        return None
    is_raw = re.search(r"(?i)(?<![a-z])raw[-_.](feature|gene|matrix)", f"{file.parent.name}/{file.name}")
    return match._replace(rank=match.rank + 2 * bool(is_raw))


def is_matrix(path: Path) -> bool:
    return packed.plain_name(path).lower().endswith((".h5", ".mtx"))


def read_matrix(path: Path) -> AnnData:
    """Counts of genes, from an ``.h5`` file or an ``.mtx`` with its two lists beside it."""
    with reading(path, "a 10x count matrix"):
        is_hdf5 = packed.plain_name(path).lower().endswith(".h5")
        counts, barcodes, features = _hdf5(path) if is_hdf5 else _matrix_market(path)
        if counts.shape != (len(barcodes), len(features)):
            raise StrataError(
                f"{path} has {counts.shape[0]} barcodes and {counts.shape[1]} features, but its lists name "
                f"{len(barcodes)} and {len(features)}; use the files of one run."
            )
        from anndata import AnnData

        is_gene = (features.pop("type") == GENES).to_numpy()
        if not is_gene.any():
            raise StrataError(f"{path} has no feature of the type {GENES!r}; choose the matrix of genes.")
        genes = features[is_gene]
        names = unique_names(list(genes.pop("name")))
        counts = counts if is_gene.all() else counts[:, is_gene]
        return AnnData(counts.astype(np.float32), obs=pd.DataFrame(index=barcodes), var=genes.set_axis(names))


def _hdf5(path: Path) -> tuple[csr_matrix, list[str], pd.DataFrame]:
    from scipy.sparse import csr_matrix

    with packed.unpacked(path) as plain, h5py.File(plain) as file:
        group = file["matrix"] if "matrix" in file else next(iter(file.values()))  # Cell Ranger 2 names it by genome
        limits.check_matrix(path, group["shape"][1], group["shape"][0], len(group["data"]))
        limits.check_store(path, group)
        counts = csr_matrix((group["data"][:], group["indices"][:], group["indptr"][:]), tuple(group["shape"])[::-1])
        counts.check_format()
        if "features" in group:
            fields = {"gene_ids": "features/id", "name": "features/name", "type": "features/feature_type"}
        else:
            fields = {"gene_ids": "genes", "name": "gene_names"}
        features = {"type": GENES} | {column: group[field].asstr("utf-8")[:] for column, field in fields.items()}
        return counts, list(group["barcodes"].asstr("utf-8")[:]), pd.DataFrame(features)


def _matrix_market(path: Path) -> tuple[csr_matrix, list[str], pd.DataFrame]:
    from scipy.io import mminfo, mmread
    from scipy.sparse import csr_matrix

    with packed.unpacked(path) as plain:
        n_genes, n_spots, stored = mminfo(plain)[:3]
        limits.check_matrix(path, max(n_spots, n_genes), min(n_spots, n_genes), stored)
        spots, genes = (_rows_of(_list_beside(path, kind), (n_spots, n_genes)) for kind in LISTS)
        matrix = mmread(plain, spmatrix=False)
    is_by_spot = (len(spots), len(genes)) == matrix.shape and n_spots != n_genes  # as scanpy writes it
    features = [(row[0], row[min(len(row), 2) - 1], row[2] if row[2:] else GENES) for row in genes]
    return (
        csr_matrix(matrix if is_by_spot else matrix.T),
        [row[0] for row in spots],
        pd.DataFrame(features, columns=["gene_ids", "name", "type"]),
    )


def _list_beside(matrix: Path, kind: str) -> Path:
    """The list that is named as the matrix is, or else the only one whose name could be the same sample's."""
    own = SampleName.of(re.sub(r"(?i)(.*)matrix", r"\1", packed.plain_name(matrix)[:-4]))
    lists = {}
    for file in packed.children(matrix.parent):
        if found := re.fullmatch(
            rf"(?i)(.*)(?:{LISTS[kind]})((?:[-_. ].*)?)\.(?:tsv|txt|csv)", packed.plain_name(file)
        ):
            lists[file] = SampleName.of(found[1] + found[2])
    possible = [file for file, name in lists.items() if name == own]
    alone = sum(packed.plain_name(file).lower().endswith(".mtx") for file in packed.children(matrix.parent)) == 1
    possible = possible or [file for file, name in lists.items() if name.could_be(own) and (alone or name.words)]
    if not possible:
        raise StrataError(f"{matrix} has no {kind}.tsv of its own name beside it; put that list there.")
    return min(possible, key=lambda file: (kind not in file.name.lower(), ".tsv" not in file.name.lower()))


def _rows_of(path: Path, sizes: tuple[int, int]) -> list[list[str]]:
    """Without the quotes, header and row numbers that R adds."""
    with open_text(path, row_for_each_spot=True) as text:
        lines = [line for line in text if line.strip()]
    is_plain = not lines or "\t" in lines[-1] or not re.search(r'[,;"]', lines[-1])
    reader = csv.reader(lines, delimiter="\t" if is_plain else separator_of(lines[:20]))
    rows = [[cell.strip() for cell in row] for row in reader]
    has_header = len(rows) - 1 in sizes and (len(rows) not in sizes or rows[0][-1] == "x")
    rows = rows[1:] if has_header else rows
    are_numbered = all(row[1:] and row[0] == str(number) for number, row in enumerate(rows, 1))
    return [row[1:] for row in rows] if are_numbered else rows
