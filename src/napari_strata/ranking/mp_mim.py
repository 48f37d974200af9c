"""The MP-MIM score of Lin et al. (2022): spatial autocorrelation after message passing."""

from __future__ import annotations

from typing import Literal

import numpy as np
from scipy import sparse

from napari_strata.spatial.autocorrelation import gearys_c, morans_i

Statistic = Literal["moran", "geary"]
Filtering = Literal["max", "mean", "min"]


class Rejected(Exception):  # noqa: N818 - reported in the table, never raised to the user
    """Why a candidate gets no score."""


def mp_mim(
    embedding: np.ndarray,
    passed: np.ndarray,
    graph: sparse.csr_array,
    statistic: Statistic,
    filtering: Filtering | int,
) -> float:
    """Moran's I, or 1 − Geary's C, of each dimension of ``passed``, reduced by the filter.

    Spots whose embedding is all zero are left out: the model said nothing of them, yet they would
    count as one perfectly smooth region.
    """
    alive = embedding.any(axis=1) & (np.diff(graph.indptr) > 0)
    if not alive.all():
        embedding, passed, graph = embedding[alive], passed[alive], graph[alive][:, alive]
    if not graph.nnz:
        raise Rejected("is all zero at nearly every spot")
    dimensions = morans_i(graph, passed) if statistic == "moran" else 1 - gearys_c(graph, passed)
    dimensions[(embedding == embedding[0]).all(axis=0)] = np.nan  # rounding must not revive a constant dimension
    if not isinstance(filtering, str):
        if filtering >= len(dimensions):
            raise Rejected(f"has no dimension {filtering}")
        dimensions = dimensions[[filtering]]
    dimensions = dimensions[np.isfinite(dimensions)]
    if not len(dimensions):
        raise Rejected("is constant in what is scored")
    return float(getattr(dimensions, filtering)() if isinstance(filtering, str) else dimensions[0])
