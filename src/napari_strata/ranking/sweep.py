"""The MP-MIM paper's validation: how well each of its settings ranks a section's embeddings."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import product
from typing import TYPE_CHECKING, Any, get_args

import numpy as np
import pandas as pd

from napari_strata.core import slots
from napari_strata.core.errors import StrataError, require_at_least
from napari_strata.core.log import logged
from napari_strata.core.progress import report
from napari_strata.numerics.parallel import serial_blas
from napari_strata.numerics.passing.layers import Weighting, after_layers, require_passing
from napari_strata.ranking.mp_mim import Filtering, MpMim, Statistic, alive_in, autocorrelation
from napari_strata.ranking.rank import candidate_keys
from napari_strata.ranking.scores import Scoring
from napari_strata.ranking.validation import annotation_codes, kmeans_ari, spearman
from napari_strata.spatial.spot_graph import SpotGraph

if TYPE_CHECKING:
    from anndata import AnnData

KS = range(10, 91, 10)
FILTERS = ("0", "1", "2", *get_args(Filtering))
SETTINGS = ["k", "layers", "statistic", "filtering"]


@logged
@serial_blas
def validate_ranking(
    section: AnnData,
    annotation: str,
    keys: Iterable[str] | None = None,
    *,
    ks: Iterable[int] = KS,
    layers: int = 15,
    weighting: Weighting = "distance",
) -> pd.DataFrame:
    """Correlate MP-MIM's scores with the embeddings' ARI against known labels, over a range of settings.

    Parameters
    ----------
    section
        The table also goes to its ``uns["strata"]["validation"]``.
    annotation
        A column of known labels.
    keys
        The embeddings; by default all.
    ks, layers, weighting
        See `message_passing`. Each k is tried with each number of layers up to this one.

    Returns
    -------
    ``spearman`` and ``p_value`` for each ``k``, ``layers``, ``statistic`` and ``filtering``: dimension "0", "1" or
    "2", or "max", "mean" or "min". The baselines without message passing have 0 for k and layers. See
    `plot_validation`.

    Examples
    --------
    >>> section = strata.simulate_section(n_spots=200)
    >>> bool(strata.validate_ranking(section, "domain", ks=[10], layers=2)["spearman"].max() > 0.8)
    True
    """
    ks = sorted(set(ks))
    require_passing(min(ks, default=0), layers, weighting)
    require_at_least("layers", layers, 1)
    truth = annotation_codes(section, annotation)
    report("Finding neighbours")
    scoring = Scoring(section, candidate_keys(section, keys), SpotGraph.of(section), MpMim())
    spot_graph, depths = scoring.sample, range(1, layers + 1)

    def sweep(key: str) -> dict[str, Any]:
        values = scoring.checked(key)
        scores: dict[tuple[int, int, str, str], float] = {}
        for k in (0, *ks):
            passed = np.hstack(list(after_layers(values, k, depths, weighting))) if k else values
            for statistic in get_args(Statistic):
                found = autocorrelation(statistic, values, passed, alive_in(values), spot_graph.connectivities).reshape(
                    -1, values.shape[1]
                )
                settings = product([k], depths if k else [0], [statistic], FILTERS)
                scores |= dict(zip(settings, _filtered(found).ravel(), strict=True))
        return {"ari": kmeans_ari(values, truth[spot_graph.rows]), "scores": scores}

    scoring.add(sweep, "Sweeping k and layers")
    if len(rows := [scoring.rows[key] for key in scoring.usable]) < 3:
        raise StrataError(f"Only {len(rows)} embeddings are usable, too few to correlate; add or sample some.")
    quality, scores = pd.Series([row["ari"] for row in rows]), pd.DataFrame([row["scores"] for row in rows])
    table = pd.DataFrame(
        [(*setting, *spearman(column, quality)) for setting, column in scores.items()],
        columns=[*SETTINGS, "spearman", "p_value"],
    )
    slots.record(section, "validation", table=table.rename(index=str), annotation=annotation, weighting=weighting)
    return table


def _filtered(values: np.ndarray) -> np.ndarray:
    """Layers × dimensions to layers × `FILTERS`."""
    table = pd.DataFrame(values)
    reduced = [getattr(table, name)(axis=1) for name in get_args(Filtering)]
    return np.column_stack([table.reindex(columns=range(3)), *reduced])
