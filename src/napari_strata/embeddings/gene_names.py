"""Finds a gene across letter case, punctuation, symbols and ids."""

from __future__ import annotations

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd

NAME_COLUMN = re.compile(
    r"(gene|feature|ensembl)?[ _.]?(gene)?[ _.]?(id|name|symbol)s?|gene|ensembl|accession", re.IGNORECASE
)


def spelling(names: Iterable[object]) -> pd.Index:
    """Names in upper case with ``-`` for ``.``, and Ensembl ids without their version."""
    text = pd.Index(list(map(str, names)), dtype=object).str.strip().str.upper()
    return text.str.replace(r"^(ENS[A-Z]*\d+)\.\d+$", r"\1", regex=True).str.replace(".", "-")


def aliases(var: pd.DataFrame) -> list[pd.Index]:
    """Each gene's name, then its ids and symbols from ``var``."""
    return [spelling(var.index), *(spelling(var[name]) for name in var if NAME_COLUMN.fullmatch(str(name)))]


def find_genes(wanted: pd.DataFrame, var: pd.DataFrame) -> np.ndarray:
    """For each row of ``wanted``, the position of the same gene in ``var``, or -1."""
    found = np.full(len(wanted), -1)
    pairs = [(wanted.index, var.index), *((ours, theirs) for ours in aliases(wanted) for theirs in aliases(var))]
    for ours, theirs in pairs:
        usable = np.flatnonzero(~theirs.duplicated() & ~theirs.isin(["", "NAN", "NONE", "<NA>"]))
        found = np.where(found < 0, np.append(usable, -1)[theirs[usable].get_indexer(ours)], found)
    return found
