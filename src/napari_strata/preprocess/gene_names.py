"""Finds a gene across letter case, punctuation, genome prefixes, symbols and ids."""

from __future__ import annotations

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd

NAME_COLUMN = re.compile(
    r"(gene|feature|ensembl)?[ _.]?(gene)?[ _.]?(id|name|symbol)s?|gene|ensembl|accession", re.IGNORECASE
)
FEWEST_SHARED = 10  # fewer genes in common mean another species, or another kind of gene name
SEURATDISK_COLUMNS = ("_index", "features")  # where it leaves the names of the genes that it numbers
# Cell Ranger joins a genome to a gene with underscores, which Seurat turns into dashes and R into points. A single
# dash or point is part of many symbols, so it counts only after the name of a known genome.
_KNOWN_GENOMES = r"GRC[a-z]\d+|(?:hg|mm|rn|dm|ce|danRer)\d+|Rnor\d*|mRatBN\d+|human|mouse"
_GENOME = re.compile(rf"^(?:(?:{_KNOWN_GENOMES})[-_.]+|.+?(?:_+|-{{2,}}|\.{{2,}}))(?=.*[a-z])", re.IGNORECASE)
_VERSION = re.compile(r"^(ENS[A-Z]*\d+)\.\d+$")


def with_gene_names(var: pd.DataFrame) -> pd.DataFrame:
    """``var``, with names in place of SeuratDisk's row numbers, and ``-1``, ``-2`` after symbols that repeat."""
    from anndata.utils import make_index_unique

    column = next((name for name in SEURATDISK_COLUMNS if name in var), None)
    if column and var.index.astype(str).str.isdigit().all():
        var = var.set_axis(pd.Index(var[column].astype(str).to_numpy()))
    if "_index" in var and (var["_index"] == var.index).all():
        var = var.drop(columns="_index")  # anndata reserves that name, and would refuse to save it
    return var if var.index.is_unique else var.set_axis(make_index_unique(var.index.astype(str)))


def spelling(names: Iterable[object]) -> pd.Index:
    """Names in upper case with ``-`` for ``.``, and Ensembl ids without their version."""
    upper = map(str.upper, _as_text(names).tolist())
    return pd.Index(
        [_VERSION.sub(r"\1", name).replace(".", "-") if "." in name else name for name in upper], dtype=object
    )


def exact_names(var: pd.DataFrame) -> list[pd.Index]:
    """Each gene's name, then the same without its genome. Letter case tells a mouse's gene from a human's."""
    return [_as_text(var.index), _without_genome(var.index)]


def aliases(var: pd.DataFrame) -> list[pd.Index]:
    """The spellings of each gene's name, then of its ids and symbols in ``var``, then of these without a genome."""
    names = [_as_text(var.index), *(_as_text(var[name]) for name in var if NAME_COLUMN.fullmatch(str(name)))]
    bare = [without for each in names if not (without := _without_genome(each)).equals(each)]
    return list(map(spelling, names + bare))


def find_genes(wanted: pd.DataFrame, var: pd.DataFrame, *, once: bool = False) -> np.ndarray:
    """For each row of ``wanted``, the position of the same gene in ``var``, or -1.

    With ``once``, a gene that was found by a closer spelling is not found again by a looser one.
    """
    found, known = np.full(len(wanted), -1), aliases(var)
    pairs = list(zip(exact_names(wanted), exact_names(var), strict=True))
    pairs += [(ours, theirs) for ours in aliases(wanted) for theirs in known]
    for ours, theirs in pairs:
        usable = np.flatnonzero(~theirs.duplicated() & ~theirs.isin(["", "NAN", "NONE", "<NA>"]))
        usable = np.setdiff1d(usable, found) if once else usable
        found = np.where(found < 0, np.append(usable, -1)[theirs[usable].get_indexer(ours)], found)
    return found


def _as_text(names: Iterable[object]) -> pd.Index:
    listed = names.tolist() if isinstance(names, pd.Index | pd.Series) else names  # pandas iterates slowly
    return pd.Index([str(name).strip() for name in listed], dtype=object)


def _without_genome(names: Iterable[object]) -> pd.Index:
    """Most names have no separator, and the pattern is slow."""
    return _as_text(name if name.isalnum() else _GENOME.sub("", name) for name in _as_text(names).tolist())
