"""What each domain is like, and where the segmentation is least sure."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from napari_strata import slots
from napari_strata.clustering.agreement import cluster_sums, contingency
from napari_strata.embeddings.components import gene_components
from napari_strata.preprocess.counts import expression_of, has_expression
from napari_strata.preprocess.expression import Expression
from napari_strata.progress import report
from napari_strata.qc.agreement import labels_of
from napari_strata.qc.markers import top_markers
from napari_strata.spatial.layout import Layout
from napari_strata.spatial.smoothing import diffuse

if TYPE_CHECKING:
    from anndata import AnnData

MARKERS = 5
DEPTH_RATIO, LEFT_AFTER_THINNING = 1.5, 0.25
DOUBTFUL_SHARE = 0.1


def domain_table(section: AnnData, key: str | None = None) -> pd.DataFrame:
    """By domain: ``spots``, ``fragments`` and ``coherence``, ``counts``, ``markers`` and ``follows_depth``.

    Coherence is the share of a domain's neighbours that lie in it, corrected for chance. A domain follows depth if
    its median counts differ 1.5-fold from those of its most similar domain, and less than a quarter of the
    squared distance between the two is left once every spot is thinned to the lower depth.
    """
    labels, layout = labels_of(section, key or slots.domain_key(section)), Layout.of(section)
    codes, k = labels.codes[layout.rows], len(labels.categories)
    report("Describing the domains")
    contacts = contingency(codes[layout.edges[0]], codes[layout.edges[1]], (k, k))
    sizes = np.bincount(codes[codes >= 0], minlength=k)
    chance, own = sizes / sizes.sum(), contacts.diagonal() / np.maximum(contacts.sum(axis=1), 1)
    pieces = pd.Series(_pieces(layout, codes)).groupby(codes).nunique().reindex(range(k), fill_value=0)
    table = pd.DataFrame(
        {"spots": sizes, "fragments": pieces, "coherence": (own - chance) / np.maximum(1 - chance, 1e-9)}
    )
    if has_expression(section):
        expression = expression_of(section)
        table["markers"] = pd.Series(map(", ".join, top_markers(section, layout.spread(codes, -1), MARKERS)))
        if expression.are_counts:
            table["counts"] = pd.Series(expression.depth[layout.rows]).groupby(codes).median()
            table["follows_depth"] = _follows_depth(
                expression, layout.sample, codes[layout.sampled], table["counts"].to_numpy()
            )
    return table.set_axis(labels.categories.rename("domain"))


def neighbourhood_enrichment(section: AnnData, key: str | None = None, *, seed: int = 0) -> pd.DataFrame:
    """squidpy's z-scores of how often two domains touch, on the same neighbours as everything else here."""
    report("Loading squidpy")
    from anndata import AnnData
    from squidpy.gr import nhood_enrichment

    labels, layout = labels_of(section, key or slots.domain_key(section)), Layout.of(section)
    known = np.flatnonzero(labels.codes[layout.rows] >= 0)
    obs = pd.DataFrame({"label": labels[layout.rows[known]].remove_unused_categories()}).rename(index=str)
    table = AnnData(obs=obs, obsp={"spatial_connectivities": sparse.csr_matrix(layout.graph[known][:, known])})
    report("Shuffling the labels")
    z = nhood_enrichment(
        table, "label", n_perms=200, seed=seed, copy=True, n_jobs=1, backend="threading", show_progress_bar=False
    )[0]
    names = obs["label"].cat.categories
    return pd.DataFrame(z, names.rename("domain"), names)


def doubtful_regions(section: AnnData) -> list[np.ndarray]:
    """The rows of each connected area in the least confident tenth of the section, most doubt first."""
    layout = Layout.of(section)
    doubt = diffuse(
        layout.average, 1 - slots.column(section.obs, slots.CONFIDENCE).fillna(1).to_numpy()[layout.rows], 1
    )
    doubtful = doubt > np.quantile(doubt, 1 - DOUBTFUL_SHARE)
    areas = pd.Series(doubt[doubtful], layout.rows[doubtful]).groupby(_pieces(layout, doubtful)[doubtful])
    return [area.index.to_numpy() for _, area in sorted(areas, key=lambda found: -found[1].sum())]


def _pieces(layout: Layout, labels: np.ndarray) -> np.ndarray:
    joined = layout.graph.copy()
    joined.data = joined.data * (labels[layout.edges[0]] == labels[layout.edges[1]])
    joined.eliminate_zeros()
    return np.asarray(connected_components(joined, directed=False)[1])


def _follows_depth(expression: Expression, layout: Layout, codes: np.ndarray, medians: np.ndarray) -> np.ndarray:
    sample, own_rows = expression.of_rows(layout.rows), layout.renumbered()

    def distances(counts: Expression) -> np.ndarray:
        components = gene_components(counts, own_rows, "variable")[:, :20]
        sums, sizes = (part[1:] for part in cluster_sums(components, codes + 1, len(medians) + 1))
        means = sums / np.maximum(sizes, 1)[:, None]
        return np.asarray(np.square(means[:, None] - means).sum(axis=2) / components.var(axis=0).sum())

    flags, before = np.zeros(len(medians), bool), distances(sample)
    np.fill_diagonal(before, np.inf)
    for domain, other in enumerate(before.argmin(axis=1)):
        low, high = sorted(medians[[domain, other]])
        if high > DEPTH_RATIO * low > 0:
            thinned = sample.values.copy()
            kept = np.repeat(np.minimum(low / np.maximum(sample.depth, 1), 1), np.diff(thinned.indptr))
            thinned.data = np.random.default_rng(0).binomial(thinned.data.astype(np.int64), kept).astype(np.float32)
            after = distances(Expression(thinned, expression.var, expression.source, are_counts=True))
            flags[domain] = after[domain, other] < LEFT_AFTER_THINNING * before[domain, other]
    return flags
