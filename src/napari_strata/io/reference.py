"""scRNA-seq references."""

from __future__ import annotations

import re
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import pandas as pd

from napari_strata.core.errors import Ambiguous, StrataError, choose, require_choice
from napari_strata.core.log import logged
from napari_strata.core.progress import report
from napari_strata.io import count_files, packed, refusals, tenx
from napari_strata.io.count_tables import read_counts, transposed
from napari_strata.io.files import PathLike
from napari_strata.io.formats import h5ad, r_objects
from napari_strata.io.headers import BARCODE_HEADER, GENE_HEADER
from napari_strata.io.read import settle_counts
from napari_strata.io.samples.listing import files_of
from napari_strata.io.samples.names import SampleName, named
from napari_strata.io.tables import peek, table_name

if TYPE_CHECKING:
    from anndata import AnnData

_CELL = re.compile(r".*[ACGT]{8}|(cell|spot|bead|srr|gsm|sample)[-_. ]?\d", re.IGNORECASE)
# Ids, and the families that any list of human or mouse genes has several of.
_GENE = re.compile(
    r"ens[a-z]*g\d|gene[-_. ]?\d|(mt-|rp[ls]\d|slc\d|cd\d|col\d|kcn|znf\d|zfp\d|tmem\d|krt\d|sox\d|il\d|gm\d)"
    r"|(actb|gapdh|b2m|vim|gfap|mbp|epcam|ptprc|snap25|gad[12]|pecam1)$",
    re.IGNORECASE,
)


@logged
def read_reference(
    path: PathLike,
    *,
    sample: str | None = None,
    layer: str | None = None,
    genes_in: Literal["rows", "columns"] | None = None,
) -> AnnData:
    """Read the cells to map onto a section.

    Parameters
    ----------
    path
        An ``.h5ad``, a Seurat object or SingleCellExperiment, a 10x ``.h5``, a Matrix Market file, a table of counts,
        or a folder or archive with one.
    sample
        Which of a folder's samples, or of an R file's objects or assays.
    layer
        The matrix that holds the counts, as in `read`.
    genes_in
        Which way round a table is, where its names do not say. Its columns of text become columns of ``obs``.

    Returns
    -------
    Cells × genes.

    Examples
    --------
    >>> strata.simulate_reference(n_cells=30, n_genes=20).to_df().T.to_csv("cells.csv")
    >>> strata.read_reference("cells.csv").shape
    (30, 20)
    """
    require_choice("genes_in", genes_in, ("rows", "columns", None))
    file = packed.found(path)
    report(f"Reading {file.name}")
    if packed.is_folder(file) and not h5ad.claims(file):
        file = _counts_in(file, sample)
    if h5ad.claims(file):
        cells = h5ad.read_anndata(file)
    elif r_objects.claims(file):
        cells = r_objects.read_object(file, sample if file == packed.found(path) else None)
    elif tenx.is_matrix(file):
        cells = tenx.read_matrix(file)
    elif table_name(file):
        table = read_counts(file)
        cells = transposed(table) if (genes_in or _where_the_genes_are(table, file)) == "rows" else table
    else:
        raise _not_a_reference(file)
    settle_counts(cells, layer, file)
    return cells


def _counts_in(folder: Path, sample: str | None) -> Path:
    """The best file of the one sample, or of the one that is named."""
    files = files_of(folder, depth=1)
    matches = {file: match for file in files if (match := count_files.recognise(file, whatever_its_name=True))}
    matrices = [file for file in matches if not table_name(file)]  # beside these, tables are lists and results
    best: dict[str, Path] = {}
    for file in sorted(matrices or matches, key=lambda file: matches[file].rank):
        best.setdefault(SampleName.of_file(file, matches[file].rest, folder).text or folder.name, file)
    if not (best := best or {file.name: file for file in files if h5ad.claims(file) or r_objects.claims(file)}):
        raise _not_a_reference(folder)
    return best[choose(folder, "samples", "sample", sample and (named(sample, best) or sample), list(best))]


def _where_the_genes_are(table: AnnData, file: Path) -> str:
    def likeness_to_genes(names: pd.Index) -> float:
        return float(names.str.match(_GENE).mean() - names.str.match(_CELL).mean())

    corner = head.names[0] if (head := peek(file)) else ""
    evidence = likeness_to_genes(table.obs_names) - likeness_to_genes(table.var_names)
    evidence = evidence or bool(GENE_HEADER.fullmatch(corner)) - bool(BARCODE_HEADER.fullmatch(corner))
    if not evidence:
        raise Ambiguous(f"{file} does not make plain whether its genes are its rows", "genes_in", ["rows", "columns"])
    return "rows" if evidence > 0 else "columns"


def _not_a_reference(path: Path) -> StrataError:
    if refusals.is_foreign(path):
        return refusals.not_a_section(path)
    return StrataError(
        f"{path} is not a reference; choose an .h5ad, an .rds, a 10x .h5, a matrix.mtx or a table of counts."
    )
