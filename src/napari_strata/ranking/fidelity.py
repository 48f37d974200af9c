"""The guard of the default score: whether a candidate's clusters are those that the data hold.

Moran's I alone rewards blur, and bare coordinates most of all. So the data are divided into regions many
times over, at the smoothing that their own noise calls for, and a candidate must agree with those.
"""

from __future__ import annotations

from itertools import product

import numpy as np

from napari_strata.core.progress import track
from napari_strata.embeddings.pca_views import PcaViews
from napari_strata.numerics.agreement import adjusted_rand
from napari_strata.numerics.kmeans import kmeans
from napari_strata.numerics.mixture import mixture
from napari_strata.numerics.parallel import parallel_map
from napari_strata.spatial.smoothing import diffuse

CLUSTER_COUNTS = (4, 5, 6, 7, 8, 10)  # the true number is unknown, so agreement is taken over the usual ones
WIDTHS = (10, 20, 30)  # several, so that the regions favour no candidate's own settings
SCALES = (0.5, 1.0, 1.5)  # likewise


class Fidelity:
    def __init__(self, pca: PcaViews, seed: int) -> None:
        spot_graph, thinned = pca.spot_graph.sample, pca.spot_graph.thinned
        self._seed = seed
        self._counts = sorted({min(k, max(len(spot_graph) // 3, 2)) for k in CLUSTER_COUNTS})
        edges = pca.spot_graph.thinned_sample.edges
        variants = list(product(pca.views.values(), WIDTHS, SCALES))

        def divide(number: int) -> dict[int, np.ndarray]:
            components, width, scale = variants[number]
            smooth = diffuse(
                spot_graph.average,
                np.ascontiguousarray(components[pca.spot_graph.sampled, :width]),
                scale * pca.diffusion_time,
            )
            return mixture(smooth[thinned], edges, pca.diffusion_time, self._counts, [seed, number])

        made = parallel_map(divide, range(len(variants)))
        self._references = list(track(made, "Finding regions in the data", len(variants)))

    def __call__(self, embedding: np.ndarray) -> float:
        """The mean ARI between k-means on the thinned spots' embedding and the data's regions, at several numbers."""
        clusters = {k: kmeans(embedding, k, seed=self._seed, starts=3, tolerance=1e-3) for k in self._counts}
        return float(
            np.mean([adjusted_rand(regions[k], clusters[k]) for regions in self._references for k in clusters])
        )
