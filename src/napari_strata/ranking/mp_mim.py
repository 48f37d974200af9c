"""The MP-MIM score of Lin et al. (2022): spatial autocorrelation after message passing."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np
from scipy import sparse

from napari_strata.core.errors import require_at_least, require_choice
from napari_strata.numerics.passing.layers import Weighting, message_passing
from napari_strata.spatial.autocorrelation import gearys_c, morans_i

Statistic = Literal["moran", "geary"]
Filtering = Literal["max", "mean", "min"]


class Rejected(Exception):  # noqa: N818 - reported in the table, never raised to the user
    """Why a candidate gets no score."""


@dataclass(frozen=True)
class MpMim:
    k: int = 90
    layers: int = 15
    weighting: Weighting = "distance"
    statistic: Statistic = "moran"
    filtering: Filtering | int = "max"

    def __post_init__(self) -> None:
        require_choice("statistic", self.statistic, get_args(Statistic))
        if isinstance(self.filtering, str):
            require_choice("filtering", self.filtering, get_args(Filtering))
        else:
            require_at_least("filtering", self.filtering, 0)

    def passed(self, embedding: np.ndarray) -> np.ndarray:
        return message_passing(embedding, k=self.k, layers=self.layers, weighting=self.weighting)

    def score(self, embedding: np.ndarray, alive: np.ndarray, graph: sparse.csr_array) -> float:
        """Moran's I, or 1 − Geary's C, of each dimension after message passing, reduced by the filter.

        Only the ``alive`` spots count. Where an embedding is all zero its model said nothing, yet those
        spots would pass for one perfectly smooth region.
        """
        values = autocorrelation(self.statistic, embedding, self.passed(embedding), alive, graph)
        if not isinstance(self.filtering, str):
            if self.filtering >= len(values):
                raise Rejected(f"has no dimension {self.filtering}")
            values = values[[self.filtering]]
        values = values[np.isfinite(values)]
        if not len(values):
            raise Rejected("is constant in what is scored")
        return float(getattr(values, self.filtering)() if isinstance(self.filtering, str) else values[0])


def alive_in(embedding: np.ndarray) -> np.ndarray:
    return np.asarray(embedding.any(axis=1))


def autocorrelation(
    statistic: Statistic, embedding: np.ndarray, passed: np.ndarray, alive: np.ndarray, graph: sparse.csr_array
) -> np.ndarray:
    """Of each column of ``passed``, which holds the embedding's dimensions after one layer or after several."""
    if not alive.all():
        embedding, passed, graph = embedding[alive], passed[alive], graph[alive][:, alive]
    if not graph.nnz:
        raise Rejected("is all zero at nearly every spot")
    values = morans_i(graph, passed) if statistic == "moran" else 1 - gearys_c(graph, passed)
    constant = (embedding == embedding[0]).all(axis=0)  # rounding must not revive it
    return np.where(np.resize(constant, len(values)), np.nan, values)
