"""Genes that differ between groups of spots."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from napari_strata.core import slots
from napari_strata.core.errors import StrataError
from napari_strata.core.notes import note
from napari_strata.numerics.kernel import kernel
from napari_strata.numerics.parallel import over_rows
from napari_strata.preprocess.counts import expression_of
from napari_strata.preprocess.expression import ROWS_PER_BLOCK, Expression
from napari_strata.study.compare import WHOLE_SECTIONS, sets_sections_apart

if TYPE_CHECKING:
    from anndata import AnnData


def differential_genes(section: AnnData, first: ArrayLike, second: ArrayLike) -> pd.DataFrame:
    """Find the markers between two groups of spots, by Welch's t-test on log-normalised expression.

    Neighbouring spots are not independent, so the p-values order the genes but overstate the evidence. These are
    markers; for a difference between sections or conditions, use `compare_conditions`.

    Parameters
    ----------
    section
        It is not changed.
    first, second
        Masks of spots. One that is in both, or excluded, counts for neither.

    Returns
    -------
    By gene: ``t``, ``log2_fold``, ``p_value`` and ``p_adjusted``, highest in the first group on top.

    Examples
    --------
    >>> section = strata.simulate_section(n_spots=200)
    >>> tumour = section.obs["domain"] == "Tumour"
    >>> bool(strata.differential_genes(section, tumour, ~tumour)["log2_fold"].iloc[0] > 1)
    True
    """
    from scipy.stats import false_discovery_control, ttest_ind_from_stats

    ours, theirs = np.asarray(first, dtype=bool), np.asarray(second, dtype=bool)
    groups = np.where((ours == theirs) | slots.left_out(section), 2, theirs.astype(int))  # 2 is on neither side
    if min((groups == 0).sum(), (groups == 1).sum()) < 2:
        raise StrataError("Each side needs at least two spots that are not on the other; choose other groups.")
    if sets_sections_apart(section, groups == 0, groups == 1):
        note(f"{WHOLE_SECTIONS} Use compare_conditions.")
    expression = expression_of(section)
    sums, squares, sizes, _ = (part[:2] for part in _sums(expression, groups, slots.left_out(section)))
    means, variances = _moments(sums, squares, sizes)
    t, p = ttest_ind_from_stats(means[0], variances[0] ** 0.5, sizes[0], means[1], variances[1] ** 0.5, sizes[1], False)
    table = pd.DataFrame({"t": t, "log2_fold": np.log2(np.divide(*(np.expm1(means.clip(0)) + 1e-3))), "p_value": p})
    table["p_adjusted"] = false_discovery_control(p)
    return table.set_axis(expression.var.index.rename("gene")).sort_values("t", ascending=False, kind="stable")


@dataclass(frozen=True)
class Markers:
    """Each table is labels × genes."""

    genes: pd.Index
    means: np.ndarray  # of the log-normalised expression
    errors: np.ndarray  # the means' standard errors
    detected: np.ndarray  # the share of spots that have the gene
    t: np.ndarray  # Welch's, against all other labelled spots

    def best(self, n: int) -> list[np.ndarray]:
        """For each label, the positions of its top genes."""
        return [order[row[order] > 0] for row in self.t for order in [np.argsort(-row)[:n]]]

    def names(self, n: int) -> list[list[str]]:
        return [list(map(str, self.genes[positions])) for positions in self.best(n)]


def markers_of(section: AnnData, codes: np.ndarray) -> Markers:
    """Of labels numbered from 0. Spots with -1 take no part."""
    expression = expression_of(section)
    *inside, detected = (part[1:] for part in _sums(expression, codes + 1, slots.left_out(section)))
    outside = [part.sum(axis=0) - part for part in inside]
    (ours, our_variance), (theirs, their_variance) = _moments(*inside), _moments(*outside)
    t = (ours - theirs) / np.sqrt(our_variance / np.maximum(inside[2], 1) + their_variance / np.maximum(outside[2], 1))
    return Markers(
        expression.var.index,
        ours,
        np.sqrt(our_variance / np.maximum(inside[2], 1)),
        detected / np.maximum(inside[2], 1),
        t,
    )


def _sums(expression: Expression, groups: np.ndarray, left_out: np.ndarray) -> list[np.ndarray]:
    """For each group: the sums of its log-normalised values and their squares, its size, and how many are positive."""
    depths = expression.depth[~left_out]
    sizes, depth = np.bincount(groups), float(np.median(depths[depths > 0]))

    def of_block(start: int, stop: int) -> np.ndarray:
        values = expression.of_rows(slice(start, stop)).normalised(depth=depth)
        totals = np.zeros((len(sizes), values.shape[1], 3))
        _add_up(values.indptr, values.indices, values.data, groups[start:stop].astype(np.int32), totals)
        return totals

    sums, squares, positive = np.moveaxis(np.sum(over_rows(of_block, len(groups), ROWS_PER_BLOCK), axis=0), 2, 0)
    return [sums, squares, sizes[:, None], positive]


@kernel
def _add_up(starts: np.ndarray, genes: np.ndarray, values: np.ndarray, groups: np.ndarray, totals: np.ndarray) -> None:
    for spot in range(len(groups)):
        of_group = totals[groups[spot]]
        for entry in range(starts[spot], starts[spot + 1]):
            gene, value = genes[entry], np.float64(values[entry])
            of_group[gene, 0] += value
            of_group[gene, 1] += value * value
            of_group[gene, 2] += value > 0


def _moments(sums: np.ndarray, squares: np.ndarray, sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    means = sums / np.maximum(sizes, 1)
    return means, np.maximum((squares - sums * means) / np.maximum(sizes - 1, 1), 1e-12)
