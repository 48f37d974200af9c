"""The best embeddings as one table, which guided domains are learnt on. A labelling keeps its own for next time."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd

from napari_strata.core import slots
from napari_strata.core.labelling import Labelling, record_of
from napari_strata.domains.candidates import Candidates
from napari_strata.embeddings.sample import DEFAULT_SAMPLERS
from napari_strata.spatial.spot_graph import SpotGraph

if TYPE_CHECKING:
    from anndata import AnnData

    from napari_strata.nn.training import Device


class Pool(NamedTuple):
    features: np.ndarray  # in the section's order; NaN for the spots that take no part
    ranking: pd.DataFrame
    is_sampled: bool


def pool_of(
    section: AnnData,
    keys: list[str] | None = None,
    samplers: tuple[str, ...] = DEFAULT_SAMPLERS,
    top: int | None = None,
    seed: int = 0,
    device: Device = None,
) -> Pool:
    """One that the section has kept, if that is what these settings would give."""
    if keys is None and (kept := _kept(section, {"sampled": True, "samplers": samplers, "top": top, "seed": seed})):
        return kept
    spot_graph = SpotGraph.of(section)
    candidates = Candidates(section, spot_graph, keys, samplers, seed, device)
    return Pool(spot_graph.spread(candidates.pooled(candidates.voters(top))), candidates.table, candidates.sampled)


def taking_part(section: AnnData) -> np.ndarray:
    return np.asarray(slots.complete(slots.coordinates(section)) & ~slots.left_out(section))


def _kept(section: AnnData, settings: dict[str, object]) -> Pool | None:
    for labelling in map(Labelling, map(str, section.obs)):
        if labelling.features_key in section.obsm:
            record = record_of(section, "domains", labelling.key) or record_of(section, "segmentation", labelling.key)
            made = {name: record.get(name) for name in settings} | {
                "samplers": tuple(record.get("samplers", DEFAULT_SAMPLERS))
            }
            features = np.asarray(section.obsm[labelling.features_key])
            is_current = np.array_equal(np.isfinite(features[:, 0]), taking_part(section))
            if made == settings and is_current and set(record["ranking"].index) <= set(section.obsm):
                return Pool(features, record["ranking"], is_sampled=True)
    return None
