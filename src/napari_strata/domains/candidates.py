"""The ranked candidates that domains are found in, or learnt from."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from napari_strata.core import slots
from napari_strata.core.errors import StrataError
from napari_strata.embeddings.pca_views import PcaViews
from napari_strata.embeddings.sample import sample_from
from napari_strata.embeddings.samplers import Source
from napari_strata.preprocess.counts import has_expression
from napari_strata.ranking.mp_mim import MpMim
from napari_strata.ranking.rank import candidate_keys
from napari_strata.ranking.scores import Scoring
from napari_strata.ranking.table import ranked
from napari_strata.spatial.spot_graph import SpotGraph

if TYPE_CHECKING:
    from anndata import AnnData

    from napari_strata.nn.training import Device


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
