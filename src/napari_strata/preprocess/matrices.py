"""The matrices of an AnnData, and which of them holds the counts. Every decision is made on a few hundred spots."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy import sparse

from napari_strata.core import slots
from napari_strata.core.errors import StrataError, choose
from napari_strata.preprocess.expression import Expression
from napari_strata.preprocess.gene_names import with_gene_names
from napari_strata.preprocess.recovery import LARGEST_LOG, Recovery, as_given, recovery_for

if TYPE_CHECKING:
    from anndata import AnnData

X, RAW = "X", "raw"
PROBED_SPOTS, COMPARED_GENES = 500, 1000  # enough to tell correlations apart, in milliseconds
LEAST_AGREEMENT = 0.2  # unrelated matrices reach about 0, and counts beside a denoised X more than this
SAME = 0.999  # agreements within this factor differ by rounding alone
PART_OF_THE_COUNTS = re.compile(r"spliced|ambiguous|nascent|mature|spanning|intron|velocity|^M[su]$", re.IGNORECASE)


@dataclass(frozen=True)
class Matrix:
    layer: str  # "X", "raw" or a layer's name, as `read` takes it
    source: str  # as messages name it
    values: Any
    stored_var: pd.DataFrame
    is_named: bool = False  # by the user, as the counts

    @cached_property
    def var(self) -> pd.DataFrame:
        return with_gene_names(self.stored_var)

    @cached_property
    def probe(self) -> sparse.csr_array:
        """Evenly spread rows, the same in every matrix."""
        rows = sparse.csr_array(self.values[:: self.values.shape[0] // PROBED_SPOTS + 1], dtype=np.float32, copy=True)
        rows.data = np.nan_to_num(rows.data)
        rows.eliminate_zeros()
        return rows

    @cached_property
    def recovery(self) -> Recovery | None:
        return recovery_for(self.probe)

    @property
    def is_scaled(self) -> bool:
        return bool(self.probe.data.min() < 0)

    @property
    def gives_counts(self) -> bool:
        """Values too large for logs pass for counts, as those corrected for ambient RNA should."""
        return self.recovery is not None or (not self.is_scaled and bool(self.probe.data.max() > LARGEST_LOG))

    @property
    def description(self) -> str:
        if not self.gives_counts:
            return f"No counts were found, so the transformed values in {self.source} are used as they are"
        if self.recovery in (None, as_given):
            return f"The counts are those in {self.source}"
        return f"The counts are recovered from the normalised values in {self.source}"

    def load(self, owner: str) -> sparse.csr_array:
        """All its values, which must not be changed."""
        stored = self.values.to_memory() if hasattr(self.values, "to_memory") else self.values
        values = sparse.csr_array(stored, dtype=np.float32)
        if not np.isfinite(values.data).all():
            raise StrataError(
                f"{owner}'s {self.source} holds NaN or infinite values; replace them or remove those genes."
            )
        if not (values.has_canonical_format and values.data.all()):
            values = values.copy()  # SciPy would tidy the user's own arrays in place
            values.sum_duplicates()
            values.eliminate_zeros()
        return values

    def agreement(self, other: Matrix) -> float:
        """The mean correlation, over the spots, of the genes that both have."""
        shared = self.var.index.intersection(other.var.index)
        ours, theirs = self._standardised(shared), other._standardised(shared)
        varies = ours.any(axis=0) | theirs.any(axis=0)
        return float((ours * theirs)[:, varies].mean()) if varies.any() else 0.0

    def _standardised(self, genes: pd.Index) -> np.ndarray:
        values = (self.recovery or as_given)(self.probe)[:, self.var.index.get_indexer(genes)]
        # A fixed depth, so that matrices which differ by a factor for each spot come out the same.
        logs = Expression(values, self.var, self.source, self.gives_counts).normalised(depth=10_000)
        compared = logs[:, :: len(genes) // COMPARED_GENES + 1].toarray().astype(np.float64)
        return np.asarray((compared - compared.mean(axis=0)) / np.maximum(compared.std(axis=0), 1e-6))


def matrices_of(table: AnnData) -> list[Matrix]:
    """Those that are not empty. The first is the one that the user named, or else what the others must agree with."""
    layers = sorted(filter(None, table.layers), key=_likeliest_first)
    found = [Matrix(X, X, table.X, table.var)]
    found += [Matrix(name, f"layers[{name!r}]", table.layers[name], table.var) for name in layers]
    if table.raw is not None:
        found.append(Matrix(RAW, RAW, table.raw.X, table.raw.var))
    found = [matrix for matrix in found if matrix.values is not None and matrix.values.shape[1] and matrix.probe.nnz]
    named = slots.recorded(table, "counts").get("layer")
    return [replace(matrix, is_named=True) for matrix in found if matrix.layer == named][:1] + found


def _likeliest_first(layer: str) -> tuple[bool, bool, bool]:
    return bool(PART_OF_THE_COUNTS.search(layer)), "count" not in layer.lower(), layer != "spliced"


def name_counts(table: AnnData, layer: str, owner: object) -> None:
    """Record which matrix the user says holds the counts."""
    slots.record(table, "counts")
    if not (choices := [matrix.layer for matrix in matrices_of(table)]):
        raise StrataError(f"{owner} has no counts; leave out layer=.")
    slots.record(table, "counts", layer=choose(owner, "matrices", "layer", layer, choices))


def counts_among(matrices: list[Matrix]) -> Matrix:
    """The matrix that ``X`` was made from, or the nearest thing to it."""
    first, *others = matrices
    if first.is_named or first.recovery is as_given or not others:
        return first
    agreeing = [(first, 1.0)]
    for matrix in others:
        is_part = PART_OF_THE_COUNTS.search(matrix.layer)
        is_mask = (matrix.probe.data == 1).all()
        if not is_mask and (agreement := first.agreement(matrix)) >= (SAME if is_part else LEAST_AGREEMENT):
            agreeing.append((matrix, agreement))
    if whole := [(matrix, agreement) for matrix, agreement in agreeing if matrix.recovery]:
        best = max(agreement for _, agreement in whole)
        equals = [matrix for matrix, agreement in whole if agreement >= SAME * best]
        return next((matrix for matrix in equals if matrix.recovery is as_given), equals[0])
    return min((matrix for matrix, _ in agreeing), key=lambda matrix: (not matrix.gives_counts, matrix.is_scaled))


def raw_beyond(counts: Matrix, matrices: list[Matrix]) -> Matrix | None:
    """``raw``, where it has genes that the counts lack and agrees with them on the rest."""
    raw = matrices[-1]
    if raw.source != RAW or raw.is_scaled or raw.var.index.isin(counts.var.index).all():
        return None
    return raw if counts.agreement(raw) >= LEAST_AGREEMENT else None
