"""Scores candidates, one part after another."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from napari_strata.core import slots
from napari_strata.core.progress import publish, track
from napari_strata.embeddings.pca_views import PcaViews
from napari_strata.numerics.parallel import parallel_map
from napari_strata.numerics.pca import principal_components
from napari_strata.numerics.points import standardised
from napari_strata.ranking.fidelity import Fidelity
from napari_strata.ranking.mp_mim import MpMim, Rejected, alive_in
from napari_strata.ranking.table import Scored
from napari_strata.spatial.spot_graph import SpotGraph

if TYPE_CHECKING:
    from anndata import AnnData

Row = dict[str, Any]


class Scoring:
    """Fills ``rows``, a row for each key, and publishes each as it grows."""

    def __init__(self, section: AnnData, keys: list[str], spot_graph: SpotGraph, settings: MpMim) -> None:
        self._section, self._spot_graph, self._settings = section, spot_graph, settings
        self.rows: dict[str, Row] = {key: {"score": np.nan, "reason": ""} for key in sorted(keys)}

    @property
    def sample(self) -> SpotGraph:
        return self._spot_graph.sample

    @property
    def usable(self) -> list[str]:
        return [key for key, row in self.rows.items() if not row["reason"]]

    def embedding(self, key: str, spots: SpotGraph | None = None) -> np.ndarray:
        """At these spots; by default those of the sample."""
        return slots.embedding(self._section, key, (spots or self.sample).rows)

    def checked(self, key: str, spots: SpotGraph | None = None) -> np.ndarray:
        _reject_unusable(self.embedding(key, self._spot_graph))
        return self.embedding(key, spots)

    def by_mp_mim(self) -> None:
        self.add(lambda key: {"score": self._moran(key, lambda values: values, self.sample)}, "Ranking")

    def by_fidelity(self, pca: PcaViews | None, seed: int) -> PcaViews | None:
        """Without a basis from counts the candidates make one, which is returned if any of them is usable."""

        def leading(values: np.ndarray) -> np.ndarray:
            return standardised(principal_components(standardised(values), 3))

        thinned = self._spot_graph.thinned_sample
        self.add(
            lambda key: {"moran": self._moran(key, leading, thinned)}, "Message passing", blank=["moran", "fidelity"]
        )
        if not (keys := self.usable):
            return None
        if pca is None:
            morans = np.array([self.rows[key]["moran"] for key in keys])
            pca = PcaViews.from_candidates(map(self.embedding, keys), morans, self.sample)
        fidelity = Fidelity(pca, seed)

        def score(key: str) -> Row:
            agreement = fidelity(self.embedding(key, thinned))
            return {"fidelity": agreement, "score": agreement * max(self.rows[key]["moran"], 0) ** 0.5}

        self.add(score, "Ranking")
        return pca

    def add(self, measure: Callable[[str], Row], stage: str, blank: Sequence[str] = ()) -> None:
        """Measure each usable candidate. The ``blank`` columns are there, as NaN, even for the others."""

        def attempt(key: str) -> Row:
            try:
                return measure(key)
            except Rejected as reason:
                return {"reason": str(reason)}

        self.rows = {key: row | dict.fromkeys(blank, np.nan) for key, row in self.rows.items()}
        keys = self.usable
        for key, parts in track(zip(keys, parallel_map(attempt, keys), strict=True), stage, len(keys)):
            self.rows[key] = self.rows[key] | parts
            publish(Scored(key, self.rows[key]))

    def _moran(self, key: str, reduce: Callable[[np.ndarray], np.ndarray], spots: SpotGraph) -> float:
        values = self.checked(key, spots)
        return self._settings.score(reduce(values), alive_in(values), spots.connectivities)


def _reject_unusable(embedding: np.ndarray) -> None:
    if not embedding.size:
        raise Rejected("has no dimensions")
    if not np.isfinite(embedding).all():
        missing, broken = np.isnan(embedding).all(axis=1).sum(), (~np.isfinite(embedding)).any(axis=1).sum()
        if missing == broken:
            raise Rejected(f"misses {missing:,} of {len(embedding):,} spots (no row, or all NaN)")
        raise Rejected(f"holds NaN or infinite values at {broken:,} of {len(embedding):,} spots")
    if (embedding == embedding[0]).all():
        raise Rejected("is constant")
