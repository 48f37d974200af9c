"""The unsmoothed data that candidates are made from and judged against."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property
from typing import TYPE_CHECKING, Self, get_args

import numpy as np

from napari_strata.core.progress import report, track
from napari_strata.numerics.parallel import parallel_map
from napari_strata.numerics.pca import principal_components
from napari_strata.numerics.points import standardised
from napari_strata.preprocess.components import Genes, gene_components, spatial_components
from napari_strata.preprocess.counts import expression_of
from napari_strata.preprocess.expression import Expression
from napari_strata.preprocess.section_effects import evened, without_section_effects
from napari_strata.preprocess.unusual import unusual_spots
from napari_strata.spatial.autocorrelation import morans_i
from napari_strata.spatial.smoothing import diffuse, smoothing_time
from napari_strata.spatial.spot_graph import SpotGraph

if TYPE_CHECKING:
    from anndata import AnnData

SHALLOW = 0.1  # of the median depth
STRUCTURE_Z = 4.5  # shuffled data pass this in fewer than one section in a thousand
SPOTS_PER_TIME = 1000  # the more spots there are, the more of them a domain is wide
POOLED_WIDTH = 10  # the same for each, so that wide embeddings do not outvote narrow ones
POOLED_COMPONENTS = 30  # the widest that the clusterings read


class PcaViews:
    """Components of a section's expression in a few views, in the order of its spot graph."""

    def __init__(
        self,
        spot_graph: SpotGraph,
        views: dict[str, np.ndarray],
        *,
        diffusion_time: float,
        unsmoothed: dict[str, np.ndarray] | None = None,
        expression: Expression | None = None,
    ) -> None:
        """``unsmoothed`` has the sampled spots' views before any leant on its neighbours."""
        self.spot_graph, self.views, self.diffusion_time = spot_graph, views, diffusion_time
        self.own = unsmoothed or {name: values[spot_graph.sampled] for name, values in views.items()}
        self.expression = expression
        self.spatial_views = {
            name: spatial_components(components, spot_graph, diffusion_time) for name, components in views.items()
        }

    @classmethod
    def from_counts(cls, section: AnnData, spot_graph: SpotGraph) -> Self:
        expression, kinds = evened(expression_of(section, all_genes=False), spot_graph), get_args(Genes)
        if spot_graph.sample is not spot_graph:
            report("Looking for small structures")
            spot_graph.sample_also(unusual_spots(expression, spot_graph))
        made = parallel_map(lambda genes: gene_components(expression, spot_graph, genes), kinds)
        plain = dict(zip(kinds, track(made, "Preparing the counts", len(kinds)), strict=True))
        if not expression.are_counts:
            plain = {genes: without_section_effects(values, spot_graph) for genes, values in plain.items()}
        views = {
            genes: _leaning_on_neighbours(values, expression.depth[spot_graph.rows], spot_graph)
            for genes, values in plain.items()
        }
        diffusion_time = smoothing_time(spot_graph, spatial_components(views["spatial"], spot_graph)[:, :10])
        return cls(
            spot_graph,
            views,
            diffusion_time=diffusion_time,
            unsmoothed={genes: values[spot_graph.sampled] for genes, values in plain.items()},
            expression=expression,
        )

    @classmethod
    def from_candidates(cls, embeddings: Iterable[np.ndarray], merits: np.ndarray, spot_graph: SpotGraph) -> Self:
        """Without counts, the candidates side by side stand in for expression: all alike, and the best by merit."""
        leading = [principal_components(standardised(values), POOLED_WIDTH) for values in embeddings]
        widths = [values.shape[1] for values in leading]
        pool = without_section_effects(np.hstack(leading), spot_graph)
        trust = _corroboration(pool, widths, spot_graph)
        standing = (np.argsort(np.argsort(merits, kind="stable")) + 1) / len(merits)
        views = {
            name: principal_components(pool * np.repeat(weights**0.5, widths).astype(np.float32), POOLED_COMPONENTS)
            for name, weights in {"all": trust, "best": trust * standing**1.5}.items()
        }
        # Their own smoothing hides how noisy they are, so the size of the section sets the scale.
        return cls(
            spot_graph,
            views,
            diffusion_time=min(len(spot_graph) / SPOTS_PER_TIME, 5),
        )

    @property
    def leading(self) -> np.ndarray:
        """The component that neighbours share most, at the sampled spots."""
        return next(iter(self.spatial_views.values()))[self.spot_graph.sampled, 0]

    def in_units_of_noise(self) -> np.ndarray:
        """The sampled spots' own leading values, scaled so that they differ from their neighbours' by unit noise."""
        sample = self.spot_graph.sample
        values = spatial_components(next(iter(self.own.values())), sample, self.diffusion_time).astype(np.float64)
        steps = values[sample.edges[0]] - values[sample.edges[1]]
        variances, axes = np.linalg.eigh(steps.T @ steps / max(2 * len(steps), 1))
        return np.asarray(values @ axes / np.sqrt(variances.clip(1e-9 * variances.max() + 1e-30)))

    @cached_property
    def reductions(self) -> dict[str, np.ndarray]:
        """Each view in few dimensions: principal components, spatial ones, and those weighted by Moran's I."""
        found = {}
        for genes, components in self.views.items():
            local = spatial_components(components, self.spot_graph)
            moran = (
                np.nan_to_num(morans_i(self.spot_graph.sample.connectivities, local[self.spot_graph.sampled]))
                .clip(0.01)
                .astype(np.float32)
            )
            found[f"{genes}_pc20"] = np.ascontiguousarray(components[:, :20])
            found[f"{genes}_sc15"] = np.ascontiguousarray(self.spatial_views[genes])
            found[f"{genes}_moran15"] = local * moran
        return found


def _leaning_on_neighbours(components: np.ndarray, depth: np.ndarray, spot_graph: SpotGraph) -> np.ndarray:
    """Nearly empty spots take their neighbours' values, instead of forming a domain of their own."""
    trust = np.minimum(depth / (SHALLOW * np.median(depth[depth > 0])), 1).astype(np.float32)[:, None] ** 2
    shallow, filled = np.flatnonzero(trust[:, 0] < 1), trust * components
    average = spot_graph.average[shallow]
    filled[shallow] += (1 - trust[shallow]) * (average @ filled) / np.maximum(average @ trust, 1e-6)
    filled -= filled.mean(axis=0, dtype=np.float64)
    return np.asarray(filled)


def _corroboration(pool: np.ndarray, widths: list[int], spot_graph: SpotGraph) -> np.ndarray:
    """From 0 to 1: how far other candidates share each one's local detail, which made-up patterns do not."""
    if len(widths) < 3:
        return np.ones(len(widths))
    near = diffuse(spot_graph.average, pool, 1)
    detail = near - diffuse(spot_graph.average, near, 5)
    firsts = np.cumsum([0, *widths[:-1]])
    shared = np.add.reduceat(np.add.reduceat(np.square(detail.T @ detail, dtype=np.float64), firsts), firsts, axis=1)
    size = np.sqrt(shared.diagonal()) + 1e-30
    likeness = (shared / np.outer(size, size) - np.eye(len(widths))).mean(axis=1).clip(1e-9)
    return np.asarray(np.minimum(likeness / np.quantile(likeness, 0.75) * 2, 1) ** 4)
