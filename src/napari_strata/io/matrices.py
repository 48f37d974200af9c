"""10x Genomics count matrices, as HDF5 or Matrix Market."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import h5py
import numpy as np
import pandas as pd

from napari_strata.errors import StrataError
from napari_strata.io import limits
from napari_strata.io.files import reading
from napari_strata.io.tables import read_text

if TYPE_CHECKING:
    from anndata import AnnData
    from scipy.sparse import csr_matrix

GENES = "Gene Expression"


def find_matrix(folder: Path, prefix: str = "") -> Path | None:
    """The folder's count matrix: filtered before raw, and HDF5 before Matrix Market."""
    patterns = [f"*{kind}_feature_bc_matrix{form}" for kind in ("filtered", "raw") for form in (".h5", "/*matrix.mtx*")]
    files = (file for pattern in [*patterns, "*matrix.mtx*"] for file in sorted(folder.glob(pattern)))
    return next(
        (file for file in files if str(file.relative_to(folder)).startswith(prefix) and file.name[0] != "."), None
    )


def read_matrix(path: Path) -> AnnData:
    """Counts of genes, from an ``.h5`` file or a ``matrix.mtx`` with its two lists beside it."""
    with reading(path, "a 10x count matrix"):
        counts, barcodes, features = _hdf5(path) if path.suffix.lower() == ".h5" else _matrix_market(path)
        if counts.shape != (len(barcodes), len(features)):
            raise StrataError(
                f"{path} has {counts.shape[0]} barcodes and {counts.shape[1]} features, but its lists name "
                f"{len(barcodes)} and {len(features)}; use the files of one run."
            )
        from anndata import AnnData
        from anndata.utils import make_index_unique

        is_gene = (features.pop("type") == GENES).to_numpy()
        genes = features[is_gene]
        names = make_index_unique(pd.Index(genes.pop("name").to_numpy()))
        counts = counts if is_gene.all() else counts[:, is_gene]
        return AnnData(counts.astype(np.float32), obs=pd.DataFrame(index=barcodes), var=genes.set_axis(names))


def _hdf5(path: Path) -> tuple[csr_matrix, list[str], pd.DataFrame]:
    from scipy.sparse import csr_matrix

    with h5py.File(path) as file:
        group = file["matrix"] if "matrix" in file else next(iter(file.values()))  # Cell Ranger 2 names it by genome
        limits.check_matrix(path, group["shape"][1], group["shape"][0], len(group["data"]))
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

    genes, spots, stored = mminfo(path)[:3]
    limits.check_matrix(path, spots, genes, stored)
    prefix = path.name[: path.name.lower().rindex("matrix.mtx")]

    def listed(*names: str) -> list[list[str]]:
        options = [path.with_name(f"{prefix}{name}.tsv{zipped}") for name in names for zipped in ("", ".gz")]
        file = next((option for option in options if option.exists()), None)
        if file is None:
            raise StrataError(f"{options[0]} is missing; it must lie beside {path.name}.")
        with reading(file, "a list"):
            return [line.strip().split("\t") for line in read_text(file).splitlines() if line.strip()]

    features = [
        (row[0], row[min(len(row), 2) - 1], row[2] if row[2:] else GENES) for row in listed("features", "genes")
    ]
    barcodes = [row[0] for row in listed("barcodes")]
    return (
        csr_matrix(mmread(path, spmatrix=False).T),
        barcodes,
        pd.DataFrame(features, columns=["gene_ids", "name", "type"]),
    )
