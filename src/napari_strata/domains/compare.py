"""Two labellings side by side."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment
from scipy.special import entr

from napari_strata.core.errors import StrataError
from napari_strata.core.labelling import labels_of
from napari_strata.numerics.agreement import adjusted_rand, contingency

if TYPE_CHECKING:
    from anndata import AnnData


@dataclass(frozen=True)
class Comparison:
    ari: float
    nmi: float
    confusion: pd.DataFrame  # the first labelling's labels down, each opposite its match among the second's
    disagreement: pd.Series  # by spot: "agree" or "disagree", missing where either label is


def compare_labels(section: AnnData, first: str, second: str) -> Comparison:
    """Compare two labellings over the spots that have both.

    Parameters
    ----------
    section
        It is not changed.
    first, second
        Two labellings, each with its corrections.

    Returns
    -------
    ``ari`` and ``nmi``; the ``confusion`` table, with the labels matched one to one; and each spot's
    ``disagreement``.

    Examples
    --------
    >>> section = strata.simulate_section(n_spots=200)
    >>> strata.compare_labels(section, "domain", "domain").ari
    1.0
    """
    ours, theirs = labels_of(section, first), labels_of(section, second)
    table = contingency(ours.codes, theirs.codes)
    if not table.any():
        raise StrataError(f"No spot has both a {first!r} and a {second!r}; choose other columns.")
    rows, columns = linear_sum_assignment(table, maximize=True)
    match = np.full(len(table), -1)
    match[rows] = columns
    codes = np.where((ours.codes < 0) | (theirs.codes < 0), -1, match[ours.codes] != theirs.codes)
    shares = table / table.sum()
    joint_entropy = entr(shares).sum()
    own_entropies = entr(shares.sum(axis=0)).sum() + entr(shares.sum(axis=1)).sum()
    confusion = pd.DataFrame(table.astype(np.int64), ours.categories.rename(first), theirs.categories.rename(second))
    # The matched labels come first, so that agreement lies on the diagonal.
    row_order = list(dict.fromkeys([*rows, *range(table.shape[0])]))
    column_order = list(dict.fromkeys([*columns, *range(table.shape[1])]))
    return Comparison(
        ari=adjusted_rand(ours.codes, theirs.codes),
        nmi=float(2 - 2 * joint_entropy / own_entropies) if own_entropies else 1.0,
        confusion=confusion.iloc[row_order, column_order],
        disagreement=pd.Series(pd.Categorical.from_codes(codes, ["agree", "disagree"]), section.obs_names),
    )
