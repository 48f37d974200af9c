"""Spatially variable genes."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy.special import ndtr

from napari_strata.core import slots
from napari_strata.core.errors import StrataError
from napari_strata.core.log import logged
from napari_strata.core.progress import report
from napari_strata.preprocess.counts import expression_of
from napari_strata.preprocess.expression import Expression
from napari_strata.spatial.autocorrelation import moran_z, sparse_moments
from napari_strata.spatial.spot_graph import SpotGraph

if TYPE_CHECKING:
    from anndata import AnnData

LEAST_DETECTED = 10  # with fewer spots, two that touch by chance give a high I


@logged
def spatially_variable_genes(section: AnnData, *, key_added: str = "genes") -> pd.DataFrame:
    """Rank the genes by Moran's I of their log-normalised expression.

    Parameters
    ----------
    section
        With counts and positions. Among several sections, only differences within each count.
    key_added
        The table also goes to ``uns["strata"][key_added]``.

    Returns
    -------
    By gene, highest first: ``moran``; a one-sided ``p_value``, from the moments of I over all shuffles of the
    spots; and Benjamini and Hochberg's ``p_adjusted``. A gene that is constant, or seen in fewer than ten spots,
    gets NaN and comes last.

    Examples
    --------
    >>> section = strata.simulate_section(n_spots=200)
    >>> bool(strata.spatially_variable_genes(section)["p_adjusted"].iloc[0] < 0.001)
    True
    """
    from scipy.stats import false_discovery_control

    slots.require_own_record(key_added, "genes")
    report("Scoring genes")
    spot_graph = SpotGraph.of(section)
    expression = expression_of(section)
    parts = [_within(part, expression) for part in spot_graph.parts() if part.connectivities.nnz]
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


def _within(spot_graph: SpotGraph, expression: Expression) -> pd.DataFrame:
    """One section's terms, weighted so that those of several can be added (the z-scores by Stouffer's method)."""
    moments = sparse_moments(spot_graph.connectivities, expression.of_rows(spot_graph.rows).normalised())
    z = moran_z(spot_graph.connectivities, moments["moran"].to_numpy(), moments["kurtosis"].to_numpy())
    variance, weight = len(spot_graph) * moments["variance"], len(spot_graph) * moments["variance"].notna()
    terms = {"variance": variance, "covariance": variance * moments["moran"], "weight": weight, "z": z * weight**0.5}
    return moments[["detected"]].assign(**terms)
