"""Spatially variable genes."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy.special import ndtr

from napari_strata import slots
from napari_strata.errors import StrataError
from napari_strata.preprocess.counts import expression_of
from napari_strata.preprocess.expression import Expression
from napari_strata.progress import report
from napari_strata.spatial.autocorrelation import moran_z, sparse_moments
from napari_strata.spatial.layout import Layout

if TYPE_CHECKING:
    from anndata import AnnData

LEAST_DETECTED = 10


def spatially_variable_genes(section: AnnData, *, key_added: str = "genes") -> pd.DataFrame:
    """Genes by Moran's I of their log-normalised expression, highest first.

    ``p_value`` is one-sided, from the moments of I over all shuffles of the spots, and ``p_adjusted`` is
    Benjamini and Hochberg's. A gene that is constant, or seen in fewer than ten spots, gets NaN and comes
    last. Among several sections, only differences within each count. The table also goes
    to ``uns["strata"][key_added]``.
    """
    from scipy.stats import false_discovery_control

    report("Scoring genes")
    layout = Layout.of(section)
    expression = expression_of(section)
    parts = [_within(part, expression) for part in layout.parts() if part.graph.nnz]
    if not parts:
        raise StrataError("No two spots of a section are neighbours; check the column of sections.")
    total = pd.concat(parts).groupby(level=0).sum().set_axis(expression.var.index.rename("gene"))
    table = pd.DataFrame(
        {"moran": (total["covariance"] / total["variance"]).where(total["detected"] >= LEAST_DETECTED)}
    )
    table["p_value"] = pd.Series(ndtr(-total["z"] / total["weight"] ** 0.5)).where(table["moran"].notna().to_numpy())
    tested = table["p_value"].notna().to_numpy()
    table["p_adjusted"] = np.nan
    table.loc[tested, "p_adjusted"] = false_discovery_control(table["p_value"][tested])
    table["spots"] = total["detected"].to_numpy(np.int64)
    table = table.sort_values("moran", ascending=False, kind="stable")
    slots.record(section, key_added, table=table.copy())
    return table


def _within(layout: Layout, expression: Expression) -> pd.DataFrame:
    """One section's terms, weighted so that those of several can be added (the z-scores by Stouffer's method)."""
    moments = sparse_moments(layout.graph, expression.of_rows(layout.rows).normalised())
    z = moran_z(layout.graph, moments["moran"].to_numpy(), moments["kurtosis"].to_numpy())
    variance, weight = len(layout) * moments["variance"], len(layout) * moments["variance"].notna()
    terms = {"variance": variance, "covariance": variance * moments["moran"], "weight": weight, "z": z * weight**0.5}
    return moments[["detected"]].assign(**terms)
