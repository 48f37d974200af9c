"""A reference and a section, side by side on their shared genes. Nothing here is trained."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from napari_strata.core import slots
from napari_strata.core.errors import StrataError
from napari_strata.mapping.rows import batches_of
from napari_strata.mapping.spots import Spots
from napari_strata.preprocess.expression import Expression


@dataclass(frozen=True)
class Pair:
    reference: Expression
    obs: pd.DataFrame
    shared: np.ndarray  # positions among the reference's genes
    spots: Spots
    settings: dict[str, Any]
    reference_log: list[str]

    @cached_property
    def cell_counts(self) -> sparse.csr_array:
        return self.reference.values[:, self.shared]

    @cached_property
    def batch(self) -> np.ndarray | None:
        return batches_of(self.obs, self.settings["batch_key"] or None)

    def batches_among(self, obs: pd.DataFrame) -> np.ndarray:
        """For other cells: the number of each one's batch in the reference, or -1."""
        if (key := self.settings["batch_key"]) not in obs or self.batch is None:
            return np.full(len(obs), -1)
        return np.asarray(pd.Index(pd.unique(self.obs[key].astype(str))).get_indexer(obs[key].astype(str)))

    @property
    def shared_genes(self) -> pd.Index:
        return self.reference.var.index[self.shared]

    def types(self, key: str) -> pd.Categorical:
        labels = pd.Categorical(slots.column(self.obs, key, "The reference")).remove_unused_categories()
        if not 0 < len(labels.categories) <= slots.MOST_TYPES:
            raise StrataError(f"obs[{key!r}] has {len(labels.categories)} values; choose a column of cell types.")
        return labels
