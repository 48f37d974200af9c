"""Step 4, and from a cell's latent vector to its position on the tissue."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from napari_strata.core.progress import report
from napari_strata.mapping import chain
from napari_strata.mapping.aligning import Latents
from napari_strata.mapping.features import Platform, centred_within
from napari_strata.mapping.pair import Pair
from napari_strata.mapping.placement import Regions
from napari_strata.mapping.rows import training_rows
from napari_strata.mapping.trust import Presence
from napari_strata.nn.training import Trainer
from napari_strata.numerics.pca import principal_components
from napari_strata.spatial.smoothing import smoothing_time

JITTER = 0.4  # of the distance to the next spot, so that the cells of one spot do not hide each other


@dataclass(frozen=True)
class Placer:
    regions: Regions
    presence: Presence  # of the cells

    @classmethod
    def learn(cls, pair: Pair, latents: Latents, trainer: Trainer) -> Self:
        graph, counts = pair.spots.graph, pair.spots.counts
        spots = counts[training_rows(pair.spots.depth, trainer.rng)].toarray()
        platform, sampled = Platform.of(spots), latents.spots[graph.sampled]
        diffusion_time = smoothing_time(graph.sample, principal_components(sampled, 10))
        features = platform.features(counts[graph.sampled])
        spatial = chain.spatial_space(latents.encoder, features, sampled, graph.sample, diffusion_time, trainer)
        regions = Regions.learn(spatial, latents.spots, graph, diffusion_time, pair.spots.mixed, trainer)
        report("Placing the cells")
        rows = training_rows(pair.cell_counts.sum(axis=1), trainer.rng)
        cells = centred_within(
            latents.platform.features(pair.cell_counts[rows]), None if pair.batch is None else pair.batch[rows]
        )
        return cls(regions, Presence.of(latents.cells[rows], cells, platform.features(spots), trainer.seed))

    def place(
        self, pair: Pair, latents: Latents, cells: np.ndarray, has_counts: np.ndarray, names: pd.Index
    ) -> pd.DataFrame:
        """``cells`` are latent vectors."""
        rng, xy = np.random.default_rng(pair.settings["seed"]), pair.spots.xy
        confidence, placed_xy = self.presence(cells).astype(float) * has_counts, np.full((len(cells), 2), np.nan)
        spot = np.zeros(0, np.int64)
        if (placed := confidence > 0).any():
            spot, belonging = self.regions.place(cells[placed], latents.spots, rng)
            to_next = KDTree(xy, balanced_tree=False).query(xy[spot], k=2)[0][:, 1]
            reach = JITTER * to_next * np.sqrt(rng.random(len(spot)))
            angle = rng.uniform(0, 2 * np.pi, len(spot))
            placed_xy[placed] = xy[spot] + reach[:, None] * np.column_stack([np.cos(angle), np.sin(angle)])
            confidence[placed] *= np.minimum(belonging, 1)
        positions = pd.DataFrame({"x": placed_xy[:, 0], "y": placed_xy[:, 1], "confidence": confidence}, names)
        if len(pair.spots.sections):
            positions["section"] = None
            positions.loc[placed, "section"] = pair.spots.sections[spot]
        return positions
