"""SpaGCN (Hu et al. 2021): a graph convolution over principal components, refined by deep embedded clustering."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from itertools import product

import numpy as np
from scipy import sparse
from scipy.optimize import brentq
from scipy.spatial import KDTree

from napari_strata.core.progress import track
from napari_strata.embeddings.samplers import Recipes, Source
from napari_strata.histology.features import appearance
from napari_strata.nn.embedded_clustering import sharpening_weights
from napari_strata.nn.training import Trainer, within_memory
from napari_strata.numerics.agreement import cluster_sums
from napari_strata.numerics.leiden import communities, neighbour_graph
from napari_strata.numerics.parallel import parallel_map, thread_count
from napari_strata.numerics.pca import principal_components
from napari_strata.numerics.points import standardised
from napari_strata.spatial.graph import row_standardised

WIDTHS = (20, 30, 50)  # components: SpaGCN's default of 50, and two narrower
SHARES = (0.3, 0.5, 0.7)  # the neighbours' share of a spot's features, around SpaGCN's default of 0.5
RESOLUTIONS = (0.2, 0.4, 0.6, 0.8)  # from a few clusters to a dozen or so
NEIGHBOURS, LEIDEN_NEIGHBOURS = 24, 10  # the Gaussian has faded beyond these; SpaGCN's default
MOST_CLUSTERED = 5000  # Leiden only gives the starting centres, for which a sample will do
KEPT = 15  # components of each candidate, so that 36 of them take little memory


def recipes(source: Source, name: str = "spagcn", refine: Callable[[np.ndarray], np.ndarray] | None = None) -> Recipes:
    """``refine`` changes the convolved components before they are clustered."""
    trainer, components = Trainer(source.seed, source.device), source.pca.views["spatial"]
    squares = _squared_distances(source)
    convolved = {share: gaussian_weights(squares, share) @ components for share in SHARES}
    grid = list(product(WIDTHS, SHARES))
    rows = trainer.rng.permutation(len(components))[:MOST_CLUSTERED]

    def start(setting: tuple[int, float]) -> tuple[np.ndarray, list[np.ndarray]]:
        """The features, and the centres of their communities at each resolution."""
        features = standardised(convolved[setting[1]][:, : setting[0]])
        features = features if refine is None else standardised(refine(features))
        graph = neighbour_graph(features[rows], LEIDEN_NEIGHBOURS)
        found = [cluster_sums(features[rows], communities(graph, value, source.seed)) for value in RESOLUTIONS]
        return features, [sums / sizes[:, None] for sums, sizes in found]

    starts = list(track(parallel_map(start, grid), "SpaGCN: first clusters", len(grid)))
    models = [
        (f"{name}_pc{width}_res{resolution}_share{share}", features, centres)
        for (width, share), (features, by_resolution) in zip(grid, starts, strict=True)
        for resolution, centres in zip(RESOLUTIONS, by_resolution, strict=True)
    ]
    with within_memory():
        weights = sharpening_weights([(features[rows], centres) for _, features, centres in models], trainer)
    for (key, features, _), its_weights in zip(models, weights, strict=True):
        yield key, partial(_embedding, features, its_weights)


def gaussian_weights(squares: sparse.csr_array, share: float) -> sparse.csr_array:
    """The length scale is such that, on average, the neighbours give this share of a spot's expression."""
    n, usual = squares.shape[0], np.median(squares.data) or 1
    probe = squares[:: n // 5000 + 1] / usual

    def surplus(log_rate: float) -> float:
        return float(np.exp(-np.exp(log_rate) * probe.data).sum() / probe.shape[0] - share / (1 - share))

    log_rate = brentq(surplus, -20, 20) if surplus(-20) > 0 > surplus(20) else 0
    weights = squares.copy()
    weights.data = np.exp(-np.exp(log_rate) / usual * squares.data)
    return row_standardised(sparse.csr_array(weights + sparse.eye_array(n))).astype(np.float32)


def _squared_distances(source: Source) -> sparse.csr_array:
    """To each spot's nearest others in its section, with the histology's colour as a third coordinate."""
    spot_graph, height = source.pca.spot_graph, np.zeros(len(source.pca.spot_graph))
    if spot_graph.sections is not None:
        height = spot_graph.sections * 1e3 * np.ptp(spot_graph.xy)
    elif (looks := appearance(source.section, spot_graph)) is not None:
        grey = standardised(looks[:, :3] @ looks[:, :3].var(axis=0)[:, None])[:, 0]
        height = spot_graph.xy.std(axis=0).max() * grey
    places, k = np.column_stack([spot_graph.xy, height]), min(NEIGHBOURS, len(spot_graph) - 1)
    distances, others = KDTree(places, balanced_tree=False).query(places, k=range(2, k + 2), workers=thread_count())
    parts = np.square(distances, dtype=np.float32).ravel(), others.ravel(), np.arange(0, others.size + 1, k)
    return sparse.csr_array(parts, shape=(len(spot_graph), len(spot_graph)))


def _embedding(features: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return principal_components(features @ weights, KEPT)
