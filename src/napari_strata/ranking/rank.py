"""Ranks a section's embeddings."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, Literal, get_args

import numpy as np
import pandas as pd

from napari_strata import slots
from napari_strata.errors import StrataError, require_at_least, require_choice
from napari_strata.parallel import parallel_map
from napari_strata.progress import publish, report, track
from napari_strata.ranking import validation
from napari_strata.ranking.mp_mim import Filtering, Rejected, Statistic, mp_mim
from napari_strata.ranking.passing import Weighting, message_passing
from napari_strata.ranking.table import Scored, ranked
from napari_strata.spatial.graph import spatial_graph

if TYPE_CHECKING:
    from anndata import AnnData

Method = Literal["mp-mim"]
Coordinates = Literal["spatial", "grid"]


def rank_embeddings(
    section: AnnData,
    keys: Iterable[str] | None = None,
    *,
    method: Method = "mp-mim",
    k: int = 90,
    layers: int = 15,
    weighting: Weighting = "distance",
    statistic: Statistic = "moran",
    filtering: Filtering | int = "max",
    radius: float | None = None,
    n_neighbors: int | None = None,
    coordinates: Coordinates = "spatial",
    annotation: str | None = None,
    key_added: str = "ranking",
) -> pd.DataFrame:
    """Rank embeddings by how well they show the tissue's structure, without labels.

    Parameters
    ----------
    keys
        The ``obsm`` entries to rank; by default every embedding.
    k, layers, weighting
        See `message_passing`. ``layers=0`` gives the paper's baselines without it.
    statistic
        Moran's I, or 1 − Geary's C.
    filtering
        How the dimensions' values become one score, or the number (from 0) of the one to use.
    radius, n_neighbors
        Spatial weights by distance or by count. By default they follow the section's geometry.
    coordinates
        ``"grid"`` takes positions from Visium's ``array_row`` and ``array_col``. With ``radius=2**0.5``
        these are the paper's weights.
    annotation
        An ``obs`` column of known labels. It adds ``ari`` and ``ari_passed`` and changes no score.

    Returns
    -------
    A row for each key, best first, with ``score``, ``rank`` and, where the score is NaN, the ``reason``.
    The table and settings go to ``uns["strata"][key_added]``; with an annotation, so does ``agreement``.
    """
    require_choice("method", method, get_args(Method))
    require_choice("statistic", statistic, get_args(Statistic))
    if isinstance(filtering, str):
        require_choice("filtering", filtering, get_args(Filtering))
    else:
        require_at_least("filtering", filtering, 0)
    keys = _candidates(section, keys)
    truth = None if annotation is None else validation.annotation_codes(section, annotation)
    report("Finding neighbours")
    graph = spatial_graph(_positions(section, coordinates), radius=radius, n_neighbors=n_neighbors)
    passing: dict[str, Any] = {"k": k, "layers": layers, "weighting": weighting}

    def score(key: str) -> Scored:
        embedding = slots.embedding(section, key)
        try:
            _reject_unusable(embedding)
            passed = message_passing(embedding, **passing)
            return Scored(key, {"score": mp_mim(embedding, passed, graph, statistic, filtering), "reason": ""})
        except Rejected as reason:
            return Scored(key, {"score": np.nan, "reason": str(reason)})

    rows = {}
    for scored in track(parallel_map(score, keys), "Ranking", len(keys)):
        rows[scored.key] = scored.row
        publish(scored)
    table = ranked(rows)

    agreement = None
    if truth is not None:
        for key in track(table.index[table["score"].notna()], "Comparing with the annotation"):
            embedding = slots.embedding(section, key)
            rows[key] = rows[key] | {
                "ari": validation.kmeans_ari(embedding, truth),
                "ari_passed": validation.kmeans_ari(message_passing(embedding, **passing), truth),
            }
            publish(Scored(key, rows[key]))
        table = ranked({key: {"ari": np.nan, "ari_passed": np.nan} | row for key, row in rows.items()})
        agreement = validation.agreement(table)
    slots.record(
        section, key_added, table=table.copy(), agreement=agreement, method=method, **passing, statistic=statistic,
        filtering=filtering, radius=radius, n_neighbors=n_neighbors, coordinates=coordinates, annotation=annotation,
    )  # fmt: skip
    return table


def keep_message_passed(section: AnnData, key: str, *, key_added: str | None = None) -> str:
    """Store an embedding after message passing in ``obsm``, as ``{key}_passed``, and return that key.

    The settings are those of the last ranking, or the defaults if there was none.
    """
    key_added = key_added or key + slots.PASSED_SUFFIX
    section.obsm[key_added] = message_passed(section, key)
    return key_added


def message_passed(section: AnnData, key: str) -> np.ndarray:
    last = slots.recorded(section, "ranking")
    settings = {name: last[name] for name in ("k", "layers", "weighting") if name in last}
    return message_passing(slots.embedding(section, key), **settings)


def _candidates(section: AnnData, keys: Iterable[str] | None) -> list[str]:
    if keys is None:
        keys = slots.embedding_keys(section)
    if unique := [keys] if isinstance(keys, str) else list(dict.fromkeys(keys)):
        return unique
    raise StrataError("The section has no embeddings to rank; add a folder or files of them first.")


def _positions(section: AnnData, coordinates: Coordinates) -> np.ndarray:
    require_choice("coordinates", coordinates, get_args(Coordinates))
    if coordinates == "spatial":
        return slots.coordinates(section)
    if not set(slots.GRID) <= set(section.obs):
        raise StrataError("The section has no array_row and array_col in obs; use coordinates='spatial'.")
    return section.obs[list(slots.GRID)].to_numpy(dtype=float)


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
