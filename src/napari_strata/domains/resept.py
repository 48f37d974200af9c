"""RESEPT's segmentation: networks learn the user's annotations from pictures of the best embeddings."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from napari_strata.core import slots
from napari_strata.embeddings.rgb import embedding_colours
from napari_strata.io.scene import scene_of
from napari_strata.nn.segmenter import Segmenters
from napari_strata.nn.training import Device, Trainer, within_memory
from napari_strata.preprocess.section_effects import without_section_effects
from napari_strata.spatial.raster import Raster
from napari_strata.spatial.spot_graph import SpotGraph

if TYPE_CHECKING:
    from anndata import AnnData

LONGEST_SIDE = 1500  # pixels; bounds each candidate's picture at about 30 MB
CONTRAST = 3.0  # brings colours from 0 to 1 to about unit spread, where the network learns best


@within_memory()
def by_networks(
    section: AnnData,
    spot_graph: SpotGraph,
    keys: list[str],
    classes: np.ndarray,
    hidden: np.ndarray,
    seed: int,
    device: Device,
) -> tuple[np.ndarray, np.ndarray]:
    """Spots × classes: the mean probabilities from all ``keys`` but the last. All arrays are in the section's order.

    Also returns the ``hidden`` spots × keys: the class given by each one's network that did not see them.
    """
    pictures, at = _pictures(section, spot_graph, keys)
    n_best, known = len(keys) - 1, (classes >= 0)[spot_graph.rows]
    taught = np.column_stack([classes] * n_best + [np.where(hidden, -1, classes)] * len(keys))[spot_graph.rows]
    networks = Segmenters(np.concatenate([pictures[:-1], pictures]), classes.max() + 1, Trainer(seed, device))
    networks.learn(at[known], taught[known])
    chances = networks.probabilities(at, lambda each: each[..., :n_best].mean(dim=2))
    guesses = networks.probabilities(spot_graph.spread(at, 0)[hidden], lambda each: each[..., n_best:].argmax(dim=1))
    return spot_graph.spread(chances), guesses


def _pictures(section: AnnData, spot_graph: SpotGraph, keys: list[str]) -> tuple[np.ndarray, np.ndarray]:
    """A picture of each embedding, with about a pixel for each spot, and each spot's pixel."""
    xy = scene_of(section).xy[spot_graph.rows]
    raster = Raster(xy, min(int(np.ptp(xy, axis=0).max() / spot_graph.spacing) + 2, LONGEST_SIDE))
    embeddings = (without_section_effects(slots.embedding(section, key, spot_graph.rows), spot_graph) for key in keys)
    pictures = [raster.paint(CONTRAST * (embedding_colours(values)[:, :3] - 0.5)) for values in embeddings]
    return np.stack(pictures), raster.pixel_of(xy)
