"""The unsmoothed data that candidates are made from and judged against."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property
from typing import TYPE_CHECKING, Self, get_args

import numpy as np

from napari_strata.clustering.points import standardised
from napari_strata.embeddings.components import Genes, gene_components, spatial_components
from napari_strata.embeddings.sections import without_section_effects
from napari_strata.parallel import parallel_map
from napari_strata.pca import principal_components
from napari_strata.preprocess.counts import expression_of
from napari_strata.progress import track
from napari_strata.spatial.autocorrelation import moran_z, morans_i
from napari_strata.spatial.layout import Layout
from napari_strata.spatial.smoothing import diffuse, smoothing_time

if TYPE_CHECKING:
    from anndata import AnnData

SHALLOW = 0.1  # of the median depth
STRUCTURE_Z = 4.5  # shuffled data pass this in fewer than one section in a thousand
SPOTS_PER_TIME = 1000
POOLED_WIDTH = 10
POOLED_COMPONENTS = 30


class Basis:
    """Components of a section's expression in a few views, in the order of its layout."""

    def __init__(self, layout: Layout, views: dict[str, np.ndarray], *, time: float, unbiased: np.ndarray) -> None:
        self.layout, self.views, self.time, self._unbiased = layout, views, time, unbiased
        self.spatial_views = {name: spatial_components(components, layout, time) for name, components in views.items()}

    @classmethod
    def from_counts(cls, section: AnnData, layout: Layout) -> Self:
        expression, kinds = expression_of(section, all_genes=False), get_args(Genes)
        made = parallel_map(
            lambda genes: without_section_effects(gene_components(expression, layout, genes), layout), kinds
        )
        plain = dict(zip(kinds, track(made, "Preparing the counts", len(kinds)), strict=True))
        views = {
            genes: _leaning_on_neighbours(values, expression.depth[layout.rows], layout)
            for genes, values in plain.items()
        }
        time = smoothing_time(layout, spatial_components(views["spatial"], layout)[:, :10])
        return cls(layout, views, time=time, unbiased=plain["variable"][layout.sampled])

    @classmethod
    def from_candidates(cls, embeddings: Iterable[np.ndarray], merits: np.ndarray, layout: Layout) -> Self:
        """Without counts, the candidates side by side stand in for expression: all alike, and the best by merit."""
        leading = [principal_components(standardised(values), POOLED_WIDTH) for values in embeddings]
        widths = [values.shape[1] for values in leading]
        pool = without_section_effects(np.hstack(leading), layout)
        trust = _corroboration(pool, widths, layout)
        standing = (np.argsort(np.argsort(merits, kind="stable")) + 1) / len(merits)
        views = {
            name: principal_components(pool * np.repeat(weights**0.5, widths).astype(np.float32), POOLED_COMPONENTS)
            for name, weights in {"all": trust, "best": trust * standing**1.5}.items()
        }
        # Their own smoothing hides how noisy they are, so the size of the section sets the scale.
        return cls(layout, views, time=min(len(layout) / SPOTS_PER_TIME, 5), unbiased=views["all"][layout.sampled])

    @property
    def leading(self) -> np.ndarray:
        """The component that neighbours share most, at the sampled spots."""
        return next(iter(self.spatial_views.values()))[self.layout.sampled, 0]

    @cached_property
    def reductions(self) -> dict[str, np.ndarray]:
        """Each view in few dimensions: principal components, spatial ones, and those weighted by Moran's I."""
        found = {}
        for genes, components in self.views.items():
            local = spatial_components(components, self.layout)
            moran = (
                np.nan_to_num(morans_i(self.layout.sample.graph, local[self.layout.sampled]))
                .clip(0.01)
                .astype(np.float32)
            )
            found[f"{genes}_pc20"] = np.ascontiguousarray(components[:, :20])
            found[f"{genes}_sc15"] = np.ascontiguousarray(self.spatial_views[genes])
            found[f"{genes}_moran15"] = local * moran
        return found

    def is_structured(self) -> bool:
        """Whether any leading component has more autocorrelation than chance.

        The components are those whose genes were chosen without the positions, and their ranks are used
        because Moran's I of heavy-tailed values is far from normal.
        """
        from scipy.stats import rankdata

        moran = morans_i(self.layout.sample.graph, rankdata(self._unbiased[:, :20], axis=0))
        return bool((moran_z(self.layout.sample.graph, moran, kurtosis=1.8) > STRUCTURE_Z).any())


def _leaning_on_neighbours(components: np.ndarray, depth: np.ndarray, layout: Layout) -> np.ndarray:
    """Nearly empty spots take their neighbours' values, instead of forming a domain of their own."""
    trust = np.minimum(depth / (SHALLOW * np.median(depth[depth > 0])), 1).astype(np.float32)[:, None] ** 2
    shallow, filled = np.flatnonzero(trust[:, 0] < 1), trust * components
    average = layout.average[shallow]
    filled[shallow] += (1 - trust[shallow]) * (average @ filled) / np.maximum(average @ trust, 1e-6)
    filled -= filled.mean(axis=0, dtype=np.float64)
    return np.asarray(filled)


def _corroboration(pool: np.ndarray, widths: list[int], layout: Layout) -> np.ndarray:
    """From 0 to 1: how far other candidates share each one's local detail, which made-up patterns do not."""
    if len(widths) < 3:
        return np.ones(len(widths))
    near = diffuse(layout.average, pool, 1)
    detail = near - diffuse(layout.average, near, 5)
    firsts = np.cumsum([0, *widths[:-1]])
    shared = np.add.reduceat(np.add.reduceat(np.square(detail.T @ detail, dtype=np.float64), firsts), firsts, axis=1)
    size = np.sqrt(shared.diagonal()) + 1e-30
    likeness = (shared / np.outer(size, size) - np.eye(len(widths))).mean(axis=1).clip(1e-9)
    return np.asarray(np.minimum(likeness / np.quantile(likeness, 0.75) * 2, 1) ** 4)
