"""What each domain is like, and which it touches."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy import sparse

from napari_strata.core.labelling import labels_of
from napari_strata.core.progress import report
from napari_strata.domains.evidence import own_markers, sharpness, verdicts
from napari_strata.domains.markers import markers_of
from napari_strata.histology.artefacts import is_artefact
from napari_strata.numerics.agreement import cluster_sums, contingency
from napari_strata.numerics.parallel import parallel_map, serial_blas
from napari_strata.preprocess.components import gene_components
from napari_strata.preprocess.counts import expression_of, has_expression
from napari_strata.preprocess.expression import Expression
from napari_strata.preprocess.section_effects import evened
from napari_strata.spatial.spot_graph import SpotGraph
from napari_strata.study.sums import domain_shares

if TYPE_CHECKING:
    from anndata import AnnData

MARKERS = 5  # as many as fit in a table's cell
PRESENT = 0.01  # of a section's spots; fewer are strays
LEADING = 20  # components; the later ones are mostly noise
DEPTH_RATIO, LEFT_AFTER_THINNING = 1.5, 0.25  # a gap in depth that splits clusters, and "mostly gone" without it


@serial_blas
def domain_table(section: AnnData, key: str | None = None) -> pd.DataFrame:
    """Describe each domain: its size, its shape and its marker genes.

    Parameters
    ----------
    section
        It is not changed.
    key
        The labelling, with its corrections; by default the domains.

    Returns
    -------
    By domain: ``spots``, ``fragments``, ``coherence``, median ``counts``, ``markers``, ``follows_depth``, and a
    ``verdict``: "own markers", "no own markers" or "cuts a gradient". In a study, ``sections`` counts those of which
    it makes up 1% or more. After `find_artefacts`, ``artefact`` is the share of its spots that are flagged, and above a
    half the verdict is "mostly artefact".

    The verdict comes of ``own_markers``, the number of genes that are clearly higher than in every other domain, and
    of ``sharpness``, the share of its difference from a neighbour that lies across their border.

    Coherence is the share of a domain's neighbours that lie in it, corrected for chance. A domain follows depth if
    its median counts differ 1.5-fold from those of its most similar domain, and less than a quarter of the squared
    distance between the two is left once every spot is thinned to the lower depth.

    Examples
    --------
    >>> section = strata.simulate_section(n_spots=200)
    >>> int(strata.domain_table(section, "domain").loc["Tumour", "fragments"])
    1
    """
    labels, spot_graph = labels_of(section, key), SpotGraph.of(section)
    codes, k = labels.codes[spot_graph.rows], len(labels.categories)
    report("Describing the domains")
    contacts = contingency(codes[spot_graph.edges[0]], codes[spot_graph.edges[1]], (k, k))
    sizes = np.bincount(codes[codes >= 0], minlength=k)
    chance, inside = sizes / sizes.sum(), contacts.diagonal() / np.maximum(contacts.sum(axis=1), 1)
    pieces = pd.Series(spot_graph.pieces(codes)).groupby(codes).nunique().reindex(range(k), fill_value=0)
    table = pd.DataFrame(
        {"spots": sizes, "fragments": pieces, "coherence": (inside - chance) / np.maximum(1 - chance, 1e-9)}
    )
    if spot_graph.sections is not None:
        table["sections"] = (domain_shares(section, key) >= PRESENT).sum().to_numpy()
    if has_expression(section):
        expression = expression_of(section)
        markers, sample = markers_of(section, spot_graph.spread(codes, -1)), spot_graph.sample
        components = gene_components(
            evened(expression, spot_graph).of_rows(sample.rows), sample.renumbered(), "spatial"
        )[:, :LEADING]
        table["markers"] = pd.Series(map(", ".join, markers.names(MARKERS)))
        table["own_markers"] = pd.Series(own_markers(markers)).reindex(range(k), fill_value=0)
        table["sharpness"] = sharpness(components, codes[spot_graph.sampled], sample, k)
        table["verdict"] = verdicts(table["own_markers"].to_numpy(), table["sharpness"].to_numpy())
        if expression.are_counts:
            table["counts"] = pd.Series(expression.depth[spot_graph.rows]).groupby(codes).median()
            table["follows_depth"] = _follows_depth(
                expression, spot_graph.sample, codes[spot_graph.sampled], table["counts"].to_numpy()
            )
    if (flagged := is_artefact(section)) is not None:
        table["artefact"] = pd.Series(flagged[spot_graph.rows]).groupby(codes).mean()
        table.loc[table["artefact"] > 0.5, "verdict"] = "mostly artefact"
    return table.set_axis(labels.categories.rename("domain"))


def neighbourhood_enrichment(section: AnnData, key: str | None = None, *, seed: int = 0) -> pd.DataFrame:
    """Test how often each two domains touch, on the same neighbours as everything else here.

    Parameters
    ----------
    section
        It is not changed.
    key
        The labelling, with its corrections; by default the domains.
    seed
        For the shuffles.

    Returns
    -------
    Domains × domains: squidpy's z-scores, against shuffled labels.

    Examples
    --------
    >>> section = strata.simulate_section(n_spots=200)
    >>> bool(strata.neighbourhood_enrichment(section, "domain").loc["Tumour", "Tumour"] > 3)
    True
    """
    report("Loading squidpy")
    from anndata import AnnData
    from squidpy.gr import nhood_enrichment

    labels, spot_graph = labels_of(section, key), SpotGraph.of(section)
    known = np.flatnonzero(labels.codes[spot_graph.rows] >= 0)
    obs = pd.DataFrame({"label": labels[spot_graph.rows[known]].remove_unused_categories()}).rename(index=str)
    table = AnnData(
        obs=obs, obsp={"spatial_connectivities": sparse.csr_matrix(spot_graph.connectivities[known][:, known])}
    )
    report("Shuffling the labels")
    z = nhood_enrichment(
        table, "label", n_perms=200, seed=seed, copy=True, n_jobs=1, backend="threading", show_progress_bar=False
    )[0]
    names = obs["label"].cat.categories
    return pd.DataFrame(z, names.rename("domain"), names)


def _follows_depth(expression: Expression, spot_graph: SpotGraph, codes: np.ndarray, medians: np.ndarray) -> np.ndarray:
    sample, in_order = expression.of_rows(spot_graph.rows), spot_graph.renumbered()

    def distances(counts: Expression) -> np.ndarray:
        components = gene_components(counts, in_order, "variable", keep_depth=True)[:, :LEADING]
        sums, sizes = (part[1:] for part in cluster_sums(components, codes + 1, len(medians) + 1))
        means = sums / np.maximum(sizes, 1)[:, None]
        return np.asarray(np.square(means[:, None] - means).sum(axis=2) / components.var(axis=0).sum())

    before = distances(sample)
    np.fill_diagonal(before, np.inf)

    def fades_when_thinned(domain: int) -> bool:
        low, high = sorted(medians[[domain, other := before[domain].argmin()]])
        if not high > DEPTH_RATIO * low > 0:
            return False
        thinned = sample.values.copy()
        kept = np.repeat(np.minimum(low / np.maximum(sample.depth, 1), 1), np.diff(thinned.indptr))
        thinned.data = np.random.default_rng(0).binomial(thinned.data.astype(np.int64), kept).astype(np.float32)
        after = distances(Expression(thinned, expression.var, expression.source, are_counts=True))
        return bool(after[domain, other] < LEFT_AFTER_THINNING * before[domain, other])

    return np.fromiter(parallel_map(fades_when_thinned, range(len(medians))), bool)
