"""An AnnData's counts, wherever it keeps them. The user's matrices are never changed."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy import sparse

from napari_strata.core import slots
from napari_strata.core.errors import StrataError
from napari_strata.preprocess.expression import Expression, scale_rows
from napari_strata.preprocess.matrices import RAW, Matrix, X, counts_among, matrices_of, raw_beyond
from napari_strata.preprocess.recovery import LOG_BASES, as_given, smallest_in_rows, unlogged

if TYPE_CHECKING:
    from anndata import AnnData


def has_expression(table: AnnData) -> bool:
    return bool(matrices_of(table))


def expression_of(
    table: AnnData, name: str = "The section", *, all_genes: bool = True, unshared: bool = False
) -> Expression:
    """The counts that ``X`` was made from; failing that, its transformed values.

    ``all_genes`` adds the genes that are only in ``raw``, where scanpy leaves those that are not highly variable.
    ``unshared`` adds those that only some of a study's sections measured.
    """
    if not (matrices := matrices_of(table)):
        raise StrataError(f"{name} has no counts; open it with its count matrix, or add embeddings.")
    counts = counts_among(matrices)
    values, var = (counts.recovery or as_given)(counts.load(name)), counts.var
    if not unshared and counts.layer != RAW and not (is_shared := measured_in(table).all(axis=1).to_numpy()).all():
        values, var = values[:, np.flatnonzero(is_shared)], var[is_shared]
    if all_genes and (raw := raw_beyond(counts, matrices)):
        only_in_raw = ~raw.var.index.isin(var.index)
        others = _on_the_scale_of(counts, values, raw, name) if counts.gives_counts else raw.load(name)
        values = sparse.hstack([values, others[:, only_in_raw]], format="csr")
        var = pd.concat([var, raw.var[only_in_raw]], join="inner")
    return Expression(values, var, counts.source, counts.gives_counts)


def measured_in(table: AnnData) -> pd.DataFrame:
    """Genes × sections. It has no columns unless a study's sections measured different genes."""
    names = list(map(str, slots.recorded(table, "measured").get("sections", ())))
    if np.shape(table.varm.get(slots.MEASURED, ()))[1:] != (len(names),):
        return pd.DataFrame(index=table.var_names, dtype=bool)
    measured = pd.DataFrame(np.asarray(table.varm[slots.MEASURED], bool), table.var_names, names)
    return measured.filter(list(pd.unique(table.obs[slots.SECTION]))) if slots.SECTION in table.obs else measured


def counts_of(table: AnnData, name: str) -> Expression:
    """For models of counts. Logged values from which no counts can be recovered are made linear again."""
    found = expression_of(table, name)
    if found.values.data.min() < 0:
        raise StrataError(f"{name} has negative values, as scaled data do; put its raw counts in X, a layer or raw.")
    if found.are_counts:
        return found
    return Expression(found.values.expm1(), found.var, found.source, are_counts=True)


def describe_counts(table: AnnData) -> str:
    """A sentence on where the counts come from; empty if there is nothing but counts in ``X``, or nothing at all."""
    if not (matrices := matrices_of(table)):
        return ""
    counts = counts_among(matrices)
    if raw := raw_beyond(counts, matrices):
        return f"{counts.description}, with {(~raw.var.index.isin(counts.var.index)).sum():,} more genes from raw."
    return "" if counts.source == X and counts.recovery is as_given else f"{counts.description}."


def _on_the_scale_of(counts: Matrix, values: sparse.csr_array, raw: Matrix, owner: str) -> sparse.csr_array:
    """``raw`` as counts. The genes that both have tell its logarithm's base, and each spot's factor."""
    if raw.recovery is as_given:
        return raw.load(owner)
    shared = counts.var.index.intersection(raw.var.index)
    in_counts, in_raw = counts.var.index.get_indexer(shared), raw.var.index.get_indexer(shared)
    known = (counts.recovery or as_given)(counts.probe)[:, in_counts]

    def error(base: float | None) -> float:
        linear = unlogged(raw.probe[:, in_raw], base)
        return float(abs(scale_rows(linear, known.sum(axis=1) / np.maximum(linear.sum(axis=1), 1e-9)) - known).sum())

    linear = unlogged(raw.load(owner), min(LOG_BASES, key=error))
    ours, theirs = values[:, in_counts].sum(axis=1), linear[:, in_raw].sum(axis=1)
    factors = np.divide(ours, theirs, out=1 / smallest_in_rows(linear), where=(ours > 0) & (theirs > 0))
    scaled = scale_rows(linear, factors)
    if counts.recovery:
        np.maximum(np.rint(scaled.data), 1, out=scaled.data)
    return scaled
