"""Two labelings side by side, and where an embedding or gene is locally smooth."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment
from scipy.special import entr

from napari_strata import slots
from napari_strata.clustering.agreement import adjusted_rand, contingency
from napari_strata.errors import StrataError
from napari_strata.spatial.layout import Layout

if TYPE_CHECKING:
    from anndata import AnnData


@dataclass(frozen=True)
class Comparison:
    ari: float
    nmi: float
    confusion: pd.DataFrame  # the first labeling's labels down, each opposite its match among the second's
    disagreement: pd.Series  # by spot: "agree" or "disagree", missing where either label is


def labels_of(section: AnnData, key: str) -> pd.Categorical:
    """A column as categories with text for names, without the unused ones."""
    labels = slots.column(section.obs, key).astype("category").cat.remove_unused_categories()
    if not 0 < len(labels.cat.categories) <= slots.MOST_TYPES:
        raise StrataError(f"obs[{key!r}] has {len(labels.cat.categories)} values; choose a column of labels.")
    return labels.cat.rename_categories(str).array


def compare_labels(section: AnnData, first: str, second: str) -> Comparison:
    """ARI, NMI and confusion over the spots that have both labels, after matching the labels one to one."""
    ours, theirs = labels_of(section, first), labels_of(section, second)
    table = contingency(ours.codes, theirs.codes)
    if not table.any():
        raise StrataError(f"No spot has both a {first!r} and a {second!r}; choose other columns.")
    rows, columns = linear_sum_assignment(table, maximize=True)
    match = np.full(len(table), -1)
    match[rows] = columns
    codes = np.where((ours.codes < 0) | (theirs.codes < 0), -1, match[ours.codes] != theirs.codes)
    joint, *margins = (entr(counts / table.sum()).sum() for counts in (table, table.sum(axis=0), table.sum(axis=1)))
    confusion = pd.DataFrame(table.astype(np.int64), ours.categories.rename(first), theirs.categories.rename(second))
    return Comparison(
        ari=adjusted_rand(ours.codes, theirs.codes),
        nmi=float(2 - 2 * joint / sum(margins)) if sum(margins) else 1.0,
        confusion=confusion.iloc[
            list(dict.fromkeys([*rows, *range(len(table))])), list(dict.fromkeys([*columns, *range(table.shape[1])]))
        ],
        disagreement=pd.Series(pd.Categorical.from_codes(codes, ["agree", "disagree"]), section.obs_names),
    )


def local_morans_i(section: AnnData, values: np.ndarray) -> np.ndarray:
    """Each spot's centred values times its neighbours' mean, over the variance: low at borders and in noise.

    ``values`` has a number or a row for each spot; the columns of a table count by their variance.
    """
    values = np.asarray(values, dtype=np.float64).reshape(section.n_obs, -1)
    layout = Layout.of(section, np.where(slots.complete(values)[:, None], slots.coordinates(section), np.nan))
    z = values[layout.rows] - values[layout.rows].mean(axis=0)
    return layout.spread((len(z) - 1) * (z * (layout.average @ z)).sum(axis=1) / (np.square(z).sum() or np.nan))
