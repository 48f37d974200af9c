"""scRNA-seq references."""

from __future__ import annotations

from typing import TYPE_CHECKING

from napari_strata.errors import StrataError
from napari_strata.io.files import PathLike, existing
from napari_strata.io.formats import h5ad
from napari_strata.io.matrices import find_matrix, read_matrix
from napari_strata.progress import report

if TYPE_CHECKING:
    from anndata import AnnData


def read_reference(path: PathLike) -> AnnData:
    """Read cells from an ``.h5ad``, a 10x ``.h5``, a Matrix Market file, or a folder that holds either."""
    found = existing(path)
    report(f"Reading {found.name}")
    if h5ad.claims(found):
        return h5ad.read_anndata(found)
    matrix = find_matrix(found) if found.is_dir() else found
    if matrix is None or not matrix.name.lower().endswith((".h5", "matrix.mtx", "matrix.mtx.gz")):
        raise StrataError(f"{found} is not a reference; choose an .h5ad, a 10x .h5 or a matrix.mtx with its lists.")
    return read_matrix(matrix)
