"""From counts, or from embeddings, to tissue domains."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import asdict
from typing import TYPE_CHECKING, get_args

import numpy as np
import pandas as pd

from napari_strata.core import slots
from napari_strata.core.errors import StrataError, require_at_least, require_choice
from napari_strata.core.labelling import (
    DOMAINS,
    Labelling,
    colours_of,
    column_or_empty,
    record_making,
    require_free,
    set_labels,
)
from napari_strata.core.log import logged
from napari_strata.core.progress import report, track
from napari_strata.domains.candidates import Candidates
from napari_strata.domains.corrections import carry_corrections
from napari_strata.domains.members import Clusterer, cluster_candidates
from napari_strata.domains.naming import numbered
from napari_strata.domains.number import candidate_counts, stability_curve, suggest
from napari_strata.embeddings.sample import DEFAULT_SAMPLERS
from napari_strata.numerics.consensus import consensus, support
from napari_strata.numerics.discriminant import extended
from napari_strata.numerics.parallel import parallel_map, serial_blas
from napari_strata.preprocess.section_effects import without_section_effects
from napari_strata.ranking.mp_mim import MpMim
from napari_strata.spatial.spot_graph import SpotGraph

if TYPE_CHECKING:
    from anndata import AnnData

VOTING_SHARE = 0.5  # of the best score; weaker candidates only blur the consensus
MOST_VOTERS = 24  # bounds the time when a user brings hundreds
OWN_VOTE = 1.5  # in neighbours, so that a sure spot wins a tie among them


@logged
@serial_blas
def find_domains(
    section: AnnData,
    n_domains: int | None = None,
    *,
    keys: Iterable[str] | None = None,
    clusterer: Clusterer = "mixture",
    top: int | None = None,
    refine: bool = False,
    seed: int = 0,
    key_added: str = DOMAINS,
) -> pd.Series:
    """Sample candidate embeddings, rank them, and return the consensus of the best ones' clusters.

    Parameters
    ----------
    section
        With counts, embeddings or both. Excluded spots take no part, and corrections stay with their spots.
    n_domains
        How many domains. Without it, a number is suggested from how stable each would be.
    keys
        The ``obsm`` entries to use in place of sampled ones. A section without counts uses all it has.
    clusterer
        ``"mixture"`` (Gaussian), ``"kmeans"`` or ``"leiden"``.
    top
        How many of the best candidates vote; by default up to 24 that reach half of the best score.
    refine
        Let each spot's neighbours vote too. This removes specks, and layers one spot thick with them.
    seed
        The same seed gives the same result.
    key_added
        The column to write. One of the user's own is refused.

    Returns
    -------
    Each spot's domain.

    Writes ``obs[key_added]`` (categories "1", "2", ...), ``obs["strata_confidence"]`` (from 0 to 1; under
    another ``key_added``, ``{key_added}_confidence``), the colours in ``uns[f"{key_added}_colors"]``, and in
    ``uns["strata"]`` the ``ranking`` and the ``domains`` record. That holds the settings, the ``stability``
    curve if the number was suggested, and ``structured``, which is False where no spatial structure was
    found and the domains mean nothing.

    Examples
    --------
    >>> section = strata.simulate_section(n_spots=200)
    >>> domains = strata.find_domains(section, 6)
    >>> strata.compare_labels(section, domains.name, "domain").ari > 0.6
    True
    """
    require_choice("clusterer", clusterer, get_args(Clusterer))
    require_free(section, key_added)
    if top is not None:
        require_at_least("top", top, 1)
    report("Finding neighbours")
    spot_graph = SpotGraph.of(section)
    if n_domains is not None and n_domains not in range(2, (most := min(slots.MOST_LABELS, len(spot_graph))) + 1):
        raise StrataError(f"n_domains={n_domains} is out of range; use a whole number from 2 to {most}.")

    candidates = Candidates(section, spot_graph, keys, DEFAULT_SAMPLERS, seed)
    pca, best = candidates.pca, list(candidates.scores.index[:top]) if top else voters(candidates.scores)

    def embedding(key: str, spots: SpotGraph) -> np.ndarray:
        values = slots.embedding(section, key, spots.rows)
        return values if candidates.sampled else without_section_effects(values, spots)

    # Votes for one domain fewer and one more settle near-ties; the mixture passes through them anyway.
    slack = int(clusterer == "mixture")
    counts = candidate_counts(len(spot_graph)) if n_domains is None else _around(int(n_domains), slack)
    members = cluster_candidates([embedding(key, spot_graph.sample) for key in best], pca, counts, clusterer, seed)

    report("Taking the consensus")
    curve = stability_curve(members) if n_domains is None else None
    k = int(n_domains or suggest(curve))
    labels = consensus([labels for near in _around(k, slack) for labels in members.get(near, [])], k, seed)
    shares = support(members[k], labels)
    axis_positions = np.bincount(labels, pca.leading) / np.bincount(labels)
    if spot_graph.sample is not spot_graph:
        votes = parallel_map(lambda key: extended(embedding(key, spot_graph), spot_graph.sampled, labels), best)
        shares = np.asarray(sum(track(votes, "Labelling every spot", len(best)))) / len(best)
        labels = shares.argmax(axis=1)
    if refine:
        neighbours_votes = spot_graph.connectivities @ np.eye(shares.shape[1], dtype=np.float32)[labels]
        labels = (neighbours_votes + OWN_VOTE * shares).argmax(axis=1)

    labelling, earlier = Labelling(key_added), column_or_empty(section, key_added)
    codes, names = numbered(labels, axis_positions, pd.Series(earlier[spot_graph.rows]))
    found = pd.Categorical.from_codes(spot_graph.spread(codes, -1), names)
    set_labels(section, key_added, found, colours_of(section, key_added))
    section.obs[labelling.confidence_key] = spot_graph.spread(shares[np.arange(len(labels)), labels])
    carry_corrections(section, labelling, earlier)
    if not slots.recorded(section, "ranking") or "made_by" in slots.recorded(section, "ranking"):  # not the user's
        slots.record(
            section, "ranking", table=candidates.table, method="strata", **asdict(MpMim()), seed=seed,
            made_by="find_domains",
        )  # fmt: skip
    record_making(
        section, "domains", key_added, structured=pca.is_structured(), n_domains=len(names),
        suggested=curve is not None, stability=None if curve is None else curve.reset_index().rename(index=str),
        ranking=candidates.table, keys=best, sampled=candidates.sampled, clusterer=clusterer, top=top, refine=refine,
        seed=seed,
    )  # fmt: skip
    return section.obs[key_added]


def voters(scores: pd.Series) -> list[str]:
    """The candidates that are good enough to vote, best first; the best one always is."""
    good = scores[scores >= VOTING_SHARE * scores.max()]
    return list(scores.index[: max(min(len(good), MOST_VOTERS), 1)])


def _around(k: int, slack: int) -> list[int]:
    return list(range(max(k - slack, 2), k + slack + 1))
