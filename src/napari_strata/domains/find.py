"""From counts, or from embeddings, to tissue domains."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import asdict
from typing import TYPE_CHECKING, get_args

import numpy as np
import pandas as pd

from napari_strata.core import slots
from napari_strata.core.errors import require_at_least, require_choice
from napari_strata.core.labelling import (
    DOMAINS,
    Labelling,
    column_or_empty,
    require_free,
)
from napari_strata.core.log import logged
from napari_strata.core.progress import report
from napari_strata.domains.borders import with_sharp_borders
from napari_strata.domains.candidates import Candidates
from napari_strata.domains.corrections import carry_corrections
from napari_strata.domains.cut import require_count, write_cut
from napari_strata.domains.members import Clusterer, cluster_candidates
from napari_strata.domains.naming import numbered
from napari_strata.domains.number import suggest
from napari_strata.domains.structure import is_structured, signal_share
from napari_strata.domains.tree import grow_tree
from napari_strata.embeddings.sample import DEFAULT_SAMPLERS
from napari_strata.numerics.consensus import one_hot
from napari_strata.numerics.discriminant import extended
from napari_strata.numerics.parallel import serial_blas
from napari_strata.ranking.mp_mim import MpMim
from napari_strata.spatial.spot_graph import SpotGraph

if TYPE_CHECKING:
    from anndata import AnnData

OWN_VOTE = 1.5  # in neighbours, so that a spot wins a tie among them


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
    """Sample candidate embeddings, rank them, and cut a tree of domains that the best ones' clusters agree on.

    Parameters
    ----------
    section
        With counts, embeddings or both. Excluded spots take no part, and corrections stay with their spots.
    n_domains
        How many domains. Without it, a number is suggested from how stable each would be, and a section
        with no spatial structure is one domain. `set_domain_count` changes the number without fitting again.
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
    ``uns["strata"]`` the ``ranking`` and the ``domains`` record. That holds the settings, the ``tree``, the
    ``stability`` curve with its ``suggestion``, and ``structured``, which is False where no spatial structure was
    found and the domains mean nothing. What the tree needs of each spot is in ``obsm["strata_fitted_…"]``.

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
    if n_domains is not None:
        require_count(n_domains, min(slots.MOST_LABELS, len(spot_graph)))
    candidates = Candidates(section, spot_graph, keys, DEFAULT_SAMPLERS, seed)
    pca, best, thinned = candidates.pca, candidates.voters(top), spot_graph.thinned_sample
    embeddings = [candidates.embedding(key, thinned) for key in best]
    members = cluster_candidates(embeddings, thinned.edges, pca.diffusion_time, clusterer, seed)

    report("Growing the tree of domains")
    structured, own = is_structured(pca), pca.in_units_of_noise()[spot_graph.thinned]
    tree, fitted_leaves = grow_tree(members, seed)
    anchor, _ = suggest(tree, fitted_leaves, members, own, len(spot_graph))
    tree, fitted_leaves = with_sharp_borders(tree, fitted_leaves, members, anchor)
    suggestion, curve = suggest(tree, fitted_leaves, members, own, len(spot_graph))
    suggestion = suggestion if structured else 1
    if n_domains is not None:
        require_count(n_domains, len(tree))
    k, features = int(n_domains or suggestion), candidates.pooled(best)
    leaves = _for_every_spot(fitted_leaves, features, spot_graph)
    if refine:
        leaves = _refined(leaves, spot_graph)

    labelling, earlier, labels = Labelling(key_added), column_or_empty(section, key_added), tree.cut(k)[leaves]
    axis_positions = np.bincount(labels[spot_graph.sampled], pca.leading) / np.bincount(labels[spot_graph.sampled])
    numbers = [*numbered(labels, axis_positions, pd.Series(earlier[spot_graph.rows])), *range(k + 1, len(tree) + 1)]
    section.obsm[labelling.leaves_key] = spot_graph.spread(leaves.astype(np.int8), -1)[:, None]
    section.obsm[labelling.features_key] = spot_graph.spread(features)
    record = {
        "tree": {"parents": tree.parents, "likeness": tree.likeness, "numbers": np.array(numbers)},
        "structured": structured, "signal": signal_share(pca) * structured, "suggestion": suggestion,
        "stability": curve.reset_index().rename(index=str), "ranking": candidates.table, "keys": best,
        "sampled": candidates.sampled, "clusterer": clusterer, "top": top, "refine": refine, "seed": seed,
    }  # fmt: skip
    write_cut(section, labelling, k, record)
    carry_corrections(section, labelling, earlier)
    if not slots.recorded(section, "ranking") or "made_by" in slots.recorded(section, "ranking"):  # not the user's
        slots.record(
            section, "ranking", table=candidates.table, method="strata", **asdict(MpMim()), seed=seed,
            made_by="find_domains",
        )  # fmt: skip
    return section.obs[key_added]


def _for_every_spot(leaves: np.ndarray, features: np.ndarray, spot_graph: SpotGraph) -> np.ndarray:
    """The spots that were clustered keep their leaves, so that none is empty."""
    if len(leaves) == len(spot_graph):
        return leaves
    report("Labelling every spot")
    clustered = np.arange(len(spot_graph))[spot_graph.sampled][spot_graph.thinned]
    every_leaf = extended(features, clustered, leaves)
    every_leaf[clustered] = leaves
    return every_leaf


def _refined(leaves: np.ndarray, spot_graph: SpotGraph) -> np.ndarray:
    """Each spot takes the leaf of most of its neighbours. A leaf that would lose all its spots keeps them."""
    own = one_hot([leaves])[0]
    voted = np.asarray((spot_graph.connectivities @ own + OWN_VOTE * own).argmax(axis=1))
    while (is_lost := np.bincount(voted, minlength=own.shape[1]) == 0).any():
        voted = np.where(is_lost[leaves], leaves, voted)
    return voted
