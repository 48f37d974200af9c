"""From counts, or from embeddings, to tissue domains."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import asdict
from typing import TYPE_CHECKING, get_args

import numpy as np
import pandas as pd

from napari_strata import slots
from napari_strata.clustering.consensus import consensus, support
from napari_strata.clustering.discriminant import extended
from napari_strata.domains.candidates import Candidates
from napari_strata.domains.members import Clusterer, cluster_candidates
from napari_strata.domains.naming import numbered
from napari_strata.domains.number import candidate_counts, stability_curve, suggest
from napari_strata.embeddings.sample import DEFAULT_SAMPLERS
from napari_strata.embeddings.sections import without_section_effects
from napari_strata.errors import StrataError, require_at_least, require_choice
from napari_strata.parallel import parallel_map, serial_blas
from napari_strata.progress import report, track
from napari_strata.qc.edits import apply_edits
from napari_strata.ranking.mp_mim import MpMim
from napari_strata.render.colouring import column_colouring
from napari_strata.render.colours import palette_keeping
from napari_strata.spatial.layout import Layout

if TYPE_CHECKING:
    from anndata import AnnData

NEAR_BEST = 0.5
MOST_TOP = 24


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
    key_added: str = slots.DOMAIN,
) -> pd.Series:
    """Sample candidate embeddings, rank them, and return the consensus of the best ones' clusters.

    Parameters
    ----------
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

    Writes ``obs[key_added]`` (categories "1", "2", ...), ``obs["strata_confidence"]`` (from 0 to 1; under
    another ``key_added``, ``{key_added}_confidence``), the colours in ``uns[f"{key_added}_colors"]``, and in
    ``uns["strata"]`` the ``ranking`` and the ``domains`` record. That holds the settings, the ``stability``
    curve if the number was suggested, and ``structured``, which is False where no spatial structure was
    found and the domains mean nothing.
    """
    require_choice("clusterer", clusterer, get_args(Clusterer))
    if top is not None:
        require_at_least("top", top, 1)
    report("Finding neighbours")
    layout = Layout.of(section)
    if n_domains is not None and n_domains not in range(2, (most := min(slots.MOST_LABELS, len(layout))) + 1):
        raise StrataError(f"n_domains={n_domains} is out of range; use a whole number from 2 to {most}.")

    found = Candidates(section, layout, keys, DEFAULT_SAMPLERS, seed)
    basis, scores, sampled = found.basis, found.scores, found.sampled
    best = list(scores.index[: top or np.clip((scores >= NEAR_BEST * scores.max()).sum(), 1, MOST_TOP)])

    # Votes for one domain fewer and one more settle near-ties; the mixture passes through them anyway.
    slack = int(clusterer == "mixture")
    counts = candidate_counts(len(layout)) if n_domains is None else _around(int(n_domains), slack)

    def embedding(key: str, spots: Layout) -> np.ndarray:
        values = slots.embedding(section, key, spots.rows)
        return values if sampled else without_section_effects(values, spots)

    members = cluster_candidates([embedding(key, layout.sample) for key in best], basis, counts, clusterer, seed)
    report("Taking the consensus")
    curve = stability_curve(members) if n_domains is None else None
    k = int(n_domains or suggest(curve))
    labels = consensus([labels for near in _around(k, slack) for labels in members.get(near, [])], k, seed)
    shares = support(members[k], labels)
    places = np.bincount(labels, basis.leading) / np.bincount(labels)
    if layout.sample is not layout:
        votes = parallel_map(lambda key: extended(embedding(key, layout), layout.sampled, labels), best)
        shares = np.asarray(sum(track(votes, "Labelling every spot", len(best)))) / len(best)
        labels = shares.argmax(axis=1)
    if refine:
        labels = ((layout.graph @ np.eye(shares.shape[1], dtype=np.float32)[labels]) + 1.5 * shares).argmax(axis=1)
    confidence = shares[np.arange(len(labels)), labels]

    earlier = section.obs[key_added].iloc[layout.rows] if key_added in section.obs else None
    colours = (
        {}
        if f"{key_added}_colors" not in section.uns or earlier is None
        else column_colouring(section, key_added).key or {}
    )
    codes, names = numbered(labels, places, earlier)
    section.obs[key_added] = pd.Categorical.from_codes(layout.spread(codes, -1), names)
    section.obs[slots.confidence_key(key_added)] = layout.spread(confidence)
    section.uns[f"{key_added}_colors"] = palette_keeping(names, colours)
    apply_edits(section)
    slots.record(section, "ranking", table=found.table, method="strata", **asdict(MpMim()), seed=seed)
    slots.record(
        section, "domains", structured=basis.is_structured(), n_domains=len(names), suggested=curve is not None,
        stability=None if curve is None else curve.reset_index().rename(index=str), keys=best, sampled=sampled,
        clusterer=clusterer, top=top, refine=refine, seed=seed, key_added=key_added,
        candidates=sorted(found.table.index),
        excluded=section.obs_names[slots.excluded(section)].to_numpy(str),
    )  # fmt: skip
    return section.obs[key_added]


def _around(k: int, slack: int) -> list[int]:
    return list(range(max(k - slack, 2), k + slack + 1))
