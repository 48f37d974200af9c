"""Counts summed over the spots of each domain in each replicate."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from napari_strata.core import slots
from napari_strata.core.labelling import labels_of
from napari_strata.numerics.agreement import cluster_sums
from napari_strata.preprocess.counts import counts_of, has_expression
from napari_strata.spatial.sections import sections_of
from napari_strata.study.table import require_sections

if TYPE_CHECKING:
    from anndata import AnnData


def domain_shares(study: AnnData, key: str | None = None) -> pd.DataFrame:
    """Tell how the domains are spread over a study's sections.

    Parameters
    ----------
    study
        It is not changed.
    key
        The labelling, with its corrections; by default the domains.

    Returns
    -------
    Sections × domains: the share of each section's labelled spots. It is 0 where a section lacks a domain.

    Examples
    --------
    >>> study = strata.join({name: strata.simulate_section(n_spots=100) for name in "ab"})
    >>> strata.domain_shares(study, "domain").sum(axis=1).round(6).tolist()
    [1.0, 1.0]
    """
    sections, labels = require_sections(study), labels_of(study, key)
    spots = spots_by(study, sections.codes, labels)
    return spots.div(spots.sum(axis=1).clip(lower=1), axis=0).set_axis(sections.categories.rename(slots.SECTION))


def spots_in_rows(table: AnnData) -> np.ndarray:
    """One for each row, unless the rows are sums already."""
    return np.asarray(table.obs.get(slots.SUMMED, np.ones(table.n_obs)), np.int64)


def spots_by(table: AnnData, groups: np.ndarray, labels: pd.Categorical) -> pd.DataFrame:
    """Groups × labels. Rows with a negative group or no label are left out."""
    k, is_used = len(labels.categories), (groups >= 0) & (labels.codes >= 0)
    pairs = groups[is_used].astype(np.int64) * k + labels.codes[is_used]
    sizes = np.bincount(pairs, spots_in_rows(table)[is_used], (int(groups.max()) + 1) * k)
    return pd.DataFrame(sizes.reshape(-1, k).astype(np.int64), columns=labels.categories.rename("domain"))


def counts_by(table: AnnData, groups: np.ndarray, labels: pd.Categorical) -> tuple[np.ndarray, pd.DataFrame]:
    """Groups × labels × genes, and those genes."""
    n, k = int(groups.max()) + 1, len(labels.categories)
    if not has_expression(table):
        return np.zeros((n, k, 0)), pd.DataFrame()
    expression = counts_of(table, "The study")
    pairs = np.where((groups >= 0) & (labels.codes >= 0), groups.astype(np.int64) * k + labels.codes, n * k)
    return cluster_sums(expression.values, pairs, n * k + 1)[0][:-1].reshape(n, k, -1), expression.var


def summed(section: AnnData) -> AnnData:
    """A row for each domain in each section. Joined, such tables can be compared like the sections themselves."""
    from anndata import AnnData
    from scipy import sparse

    labels, sections = labels_of(section), sections_of(section)
    groups = np.zeros(section.n_obs, int) if sections is None else sections.codes
    counts, var = counts_by(section, groups, labels)
    spots = spots_by(section, groups, labels).to_numpy()
    group, label = np.nonzero(spots)
    obs = pd.DataFrame({"domain": pd.Categorical(labels.categories[label]), slots.SUMMED: spots[group, label]})
    if sections is not None:
        obs[slots.SECTION] = pd.Categorical(sections.categories[group])
    places = np.column_stack([label, group]).astype(float)  # a table needs some to be opened
    return AnnData(
        sparse.csr_matrix(counts[group, label]), obs.rename(index=str), var.copy(), obsm={slots.SPATIAL: places}
    )
