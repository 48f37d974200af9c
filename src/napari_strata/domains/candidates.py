"""The ranked candidates that domains are found in, or learnt from."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from napari_strata.core import slots
from napari_strata.core.errors import StrataError
from napari_strata.core.progress import track
from napari_strata.embeddings.pca_views import PcaViews
from napari_strata.embeddings.sample import sample_from
from napari_strata.embeddings.samplers import Source
from napari_strata.numerics.parallel import parallel_map
from napari_strata.numerics.pca import principal_axes
from napari_strata.numerics.points import standardised
from napari_strata.preprocess.counts import has_expression
from napari_strata.preprocess.section_effects import without_section_effects
from napari_strata.ranking.mp_mim import MpMim
from napari_strata.ranking.rank import candidate_keys
from napari_strata.ranking.scores import Scoring
from napari_strata.ranking.table import ranked
from napari_strata.spatial.spot_graph import SpotGraph

if TYPE_CHECKING:
    from anndata import AnnData

    from napari_strata.nn.training import Device


VOTING_SHARE = 0.5  # of the best score; weaker candidates only blur the consensus
MOST_VOTERS = 24  # bounds the time when a user brings hundreds
POOLED_WIDTH = 30  # wider discriminants label no better


class Candidates:
    """Those named, else ones sampled from the counts, else all that the section has."""

    def __init__(
        self,
        section: AnnData,
        spot_graph: SpotGraph,
        keys: Iterable[str] | None,
        samplers: Sequence[str],
        seed: int,
        device: Device = None,
    ) -> None:
        pca = PcaViews.from_counts(section, spot_graph) if has_expression(section) else None
        if keys is None and pca is None and not slots.embedding_keys(section):
            raise StrataError(
                f"The section has too few genes with counts: none, in {section.n_obs:,} spots and {section.n_vars:,} "
                "genes; open it with its counts or in larger bins, or add embeddings."
            )
        self.sampled = keys is None and pca is not None
        if keys is None and pca is not None:
            keys = sample_from(Source(section, pca, seed, device), samplers, slots.UNS)
        scoring = Scoring(section, candidate_keys(section, keys), spot_graph, MpMim())
        pca = scoring.by_fidelity(pca, seed)
        self.table = table = ranked(scoring.rows)
        if pca is None:
            raise StrataError(f"No embedding is usable ({table.index[0]} {table['reason'].iloc[0]}); give other keys.")
        self.pca, self.scores = pca, table["score"].dropna()
        self._section, self._spot_graph = section, spot_graph

    def voters(self, top: int | None) -> list[str]:
        """The ``top`` best, or else those that are good enough to vote, of which the best always is one."""
        good = (self.scores >= VOTING_SHARE * self.scores.max()).sum()
        return list(self.scores.index[: top or max(min(good, MOST_VOTERS), 1)])

    def embedding(self, key: str, spots: SpotGraph) -> np.ndarray:
        values = slots.embedding(self._section, key, spots.rows)
        return values if self.sampled else without_section_effects(values, spots)

    def pooled(self, keys: Sequence[str]) -> np.ndarray:
        """Every spot's leading components of these embeddings side by side, each with the same total variance."""
        whole, thinned = self._spot_graph, self._spot_graph.thinned_sample
        parts = [self.embedding(key, thinned) for key in keys]
        spreads = [np.sqrt(part.var(axis=0).sum()) or 1 for part in parts]
        axes = principal_axes(np.hstack(list(map(standardised, parts))), POOLED_WIDTH)
        axes_of = np.split(axes, np.cumsum([part.shape[1] for part in parts])[:-1])

        def project(number: int) -> np.ndarray:
            centred = self.embedding(keys[number], whole) - parts[number].mean(axis=0)
            return np.asarray((centred / spreads[number]).astype(np.float32) @ axes_of[number])

        return standardised(np.asarray(sum(track(parallel_map(project, range(len(keys))), "Pooling", len(keys)))))
