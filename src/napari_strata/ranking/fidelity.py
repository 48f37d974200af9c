"""The guard of the default score: whether a candidate's clusters are those that the data hold.

Moran's I alone rewards blur, and bare coordinates most of all. So the data are divided into regions many
times over, at the smoothing that their own noise calls for, and a candidate must agree with those.
"""

from __future__ import annotations

from itertools import product

import numpy as np

from napari_strata.clustering.agreement import adjusted_rand
from napari_strata.clustering.kmeans import kmeans
from napari_strata.clustering.mixture import mixture
from napari_strata.embeddings.basis import Basis
from napari_strata.parallel import parallel_map
from napari_strata.progress import track
from napari_strata.spatial.smoothing import diffuse

CLUSTER_COUNTS = (4, 5, 6, 7, 8, 10)
WIDTHS = (10, 20, 30)
SCALES = (0.5, 1.0, 1.5)


class Fidelity:
    def __init__(self, basis: Basis, seed: int) -> None:
        layout = basis.layout.sample
        self._seed = seed
        self._counts = sorted({min(k, max(len(layout) // 3, 2)) for k in CLUSTER_COUNTS})
        variants = list(product(basis.views.values(), WIDTHS, SCALES))

        def divide(number: int) -> dict[int, np.ndarray]:
            components, width, scale = variants[number]
            smooth = diffuse(
                layout.average, np.ascontiguousarray(components[basis.layout.sampled, :width]), scale * basis.time
            )
            return mixture(smooth, layout.edges, basis.time, self._counts, [seed, number])

        made = parallel_map(divide, range(len(variants)))
        self._references = list(track(made, "Finding regions in the data", len(variants)))

    def __call__(self, embedding: np.ndarray) -> float:
        """The mean ARI between k-means on the embedding and the data's regions, over several numbers of them."""
        clusters = {k: kmeans(embedding, k, seed=self._seed, starts=3, tolerance=1e-3) for k in self._counts}
        return float(
            np.mean([adjusted_rand(regions[k], clusters[k]) for regions in self._references for k in clusters])
        )
