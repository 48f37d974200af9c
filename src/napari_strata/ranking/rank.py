"""Ranks a section's embeddings."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import asdict
from typing import TYPE_CHECKING, Any, Literal, get_args

import numpy as np
import pandas as pd

from napari_strata.core import slots
from napari_strata.core.errors import StrataError, require_choice
from napari_strata.core.log import logged
from napari_strata.core.progress import report
from napari_strata.embeddings.pca_views import PcaViews
from napari_strata.numerics.parallel import serial_blas
from napari_strata.numerics.passing.layers import Weighting
from napari_strata.preprocess.counts import has_expression
from napari_strata.ranking import validation
from napari_strata.ranking.mp_mim import Filtering, MpMim, Statistic
from napari_strata.ranking.scores import Scoring
from napari_strata.ranking.table import ranked
from napari_strata.spatial.spot_graph import SpotGraph

if TYPE_CHECKING:
    from anndata import AnnData

Method = Literal["strata", "mp-mim"]
Coordinates = Literal["spatial", "grid"]


@logged
@serial_blas
def rank_embeddings(
    section: AnnData,
    keys: Iterable[str] | None = None,
    *,
    method: Method = "strata",
    k: int = 90,
    layers: int = 15,
    weighting: Weighting = "distance",
    statistic: Statistic = "moran",
    filtering: Filtering | int = "max",
    radius: float | None = None,
    n_neighbors: int | None = None,
    coordinates: Coordinates = "spatial",
    annotation: str | None = None,
    seed: int = 0,
    key_added: str = "ranking",
) -> pd.DataFrame:
    """Rank embeddings by how well they show the tissue's structure, without labels.

    Parameters
    ----------
    section
        With positions and embeddings. Excluded spots take no part.
    keys
        The ``obsm`` entries to rank; by default every embedding.
    method
        ``"strata"`` scores ``fidelity · √moran``. ``moran`` is MP-MIM on the embedding's first three
        principal components, and ``fidelity`` the agreement of its clusters with regions found in the
        counts or, without counts, in all the candidates together. ``"mp-mim"`` is the paper's score, which
        prefers the most blurred candidate.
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
    seed
        The same seed gives the same result.
    key_added
        The record's name.

    Returns
    -------
    A row for each key, best first, with ``score``, ``rank``, the parts of the score and, where it is NaN, the
    ``reason``. The table and settings go to ``uns["strata"][key_added]``, and with an annotation so does
    ``agreement``.

    Examples
    --------
    >>> section = strata.simulate_section(n_spots=200)
    >>> strata.rank_embeddings(section, ["shuffled", "noise_0.3"]).index[0]
    'noise_0.3'
    """
    slots.require_own_record(key_added, "ranking")
    require_choice("method", method, get_args(Method))
    settings = MpMim(k, layers, weighting, statistic, filtering)
    keys = candidate_keys(section, keys)
    truth = None if annotation is None else validation.annotation_codes(section, annotation)
    report("Finding neighbours")
    spot_graph = SpotGraph.of(section, _positions(section, coordinates), radius=radius, n_neighbors=n_neighbors)
    scoring = Scoring(section, keys, spot_graph, settings)
    if method == "mp-mim":
        scoring.by_mp_mim()
    else:
        scoring.by_fidelity(PcaViews.from_counts(section, spot_graph) if has_expression(section) else None, seed)

    if truth is not None:

        def aris(key: str) -> dict[str, Any]:
            values, known = scoring.embedding(key), truth[spot_graph.sample.rows]
            return {
                "ari": validation.kmeans_ari(values, known),
                "ari_passed": validation.kmeans_ari(settings.passed(values), known),
            }

        scoring.add(aris, "Comparing with the annotation", blank=["ari", "ari_passed"])
    table = ranked(scoring.rows)
    slots.record(
        section, key_added, table=table.copy(), agreement=None if truth is None else validation.agreement(table),
        method=method, **asdict(settings), radius=radius, n_neighbors=n_neighbors, coordinates=coordinates,
        annotation=annotation, seed=seed,
    )  # fmt: skip
    return table


@logged
def keep_message_passed(section: AnnData, key: str, *, key_added: str | None = None) -> str:
    """Keep an embedding as it is after message passing, with the last ranking's settings or else the defaults.

    Parameters
    ----------
    section
        The result goes to its ``obsm``.
    key
        The embedding.
    key_added
        By default ``{key}_passed``.

    Returns
    -------
    The new key.

    Examples
    --------
    >>> section = strata.simulate_section(n_spots=200)
    >>> strata.keep_message_passed(section, "noise_0.8")
    'noise_0.8_passed'
    """
    key_added = key_added or key + slots.PASSED_SUFFIX
    section.obsm[key_added] = message_passed(section, key)
    kept = {"of": key, **asdict(_last_settings(section))}
    slots.record(section, "passed", **slots.recorded(section, "passed") | {key_added: kept})
    return key_added


def message_passed(section: AnnData, key: str) -> np.ndarray:
    """The embedding after message passing with the last ranking's settings; NaN for the spots that take no part."""
    values = np.where(slots.left_out(section)[:, None], np.nan, slots.embedding(section, key))
    if (known := slots.complete(values)).any():
        values[known] = _last_settings(section).passed(values[known])
    return values


def _last_settings(section: AnnData) -> MpMim:
    last = slots.recorded(section, "ranking")
    return MpMim(**{name: last[name] for name in ("k", "layers", "weighting") if name in last})


def candidate_keys(section: AnnData, keys: Iterable[str] | None) -> list[str]:
    if keys is None:
        keys = slots.embedding_keys(section)
    if unique := [keys] if isinstance(keys, str) else list(dict.fromkeys(keys)):
        return unique
    raise StrataError("The section has no embeddings to rank; add some from files, or sample them from its counts.")


def _positions(section: AnnData, coordinates: Coordinates) -> np.ndarray:
    require_choice("coordinates", coordinates, get_args(Coordinates))
    if coordinates == "spatial":
        return slots.coordinates(section)
    if not set(slots.GRID) <= set(section.obs):
        raise StrataError("The section has no array_row and array_col in obs; use coordinates='spatial'.")
    return section.obs[list(slots.GRID)].to_numpy(dtype=float)
