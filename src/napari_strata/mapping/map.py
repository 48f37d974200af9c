"""Pairs a reference with a section."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from napari_strata.core import log
from napari_strata.core.errors import require_at_least, require_choice
from napari_strata.core.progress import report
from napari_strata.mapping import BACKBONE_NAMES
from napari_strata.mapping.fit import Fit
from napari_strata.mapping.genes import shared_genes
from napari_strata.mapping.pair import Pair
from napari_strata.mapping.result import Mapping
from napari_strata.mapping.rows import batches_of, require_enough
from napari_strata.mapping.spots import Spots, hold_several_cells
from napari_strata.preprocess.counts import counts_of
from napari_strata.preprocess.gene_names import FEWEST_SHARED
from napari_strata.spatial.sections import sections_of
from napari_strata.spatial.spot_graph import SpotGraph

if TYPE_CHECKING:
    from anndata import AnnData

    from napari_strata.nn.training import Device


def map_cells(
    cells: AnnData,
    section: AnnData,
    *,
    backbone: str = "scvi",
    n_variable_genes: int = 2000,
    n_shared_genes: int = 500,
    housekeeping: Iterable[str] | None = None,
    batch_key: str | None = None,
    seed: int = 0,
    device: Device = None,
) -> Mapping:
    """Map a scRNA-seq reference onto a section. Neither is changed: see `Mapping.write_into`.

    The networks are trained when a result first needs them. The shares of types in spots need none.

    Parameters
    ----------
    cells
        The reference, with counts.
    section
        With counts of some of the same genes.
    backbone
        The autoencoder of steps 1 to 3: ``"scvi"``, ``"scphere"``, ``"vasc"``, ``"dra"`` or ``"scdha"``. See
        `compare_backbones`.
    n_variable_genes, n_shared_genes
        How many of the cells' genes shape the latent space, and at most how many link it to the section.
    housekeeping
        Genes to leave out of both. By default: mitochondrial and ribosomal genes, and the highest 1% where
        they are also seen in 98% of the cells with a coefficient of variation under 0.3.
    batch_key
        A column of ``cells.obs`` whose differences are technical.
    device
        Any torch device; by default CUDA where there is one.
    seed
        The same seed gives the same result.

    Returns
    -------
    The cells' positions and the self-check, and the means to transfer labels and impute genes.

    Examples
    --------
    >>> section = strata.simulate_section(n_spots=200)
    >>> mapping = strata.map_cells(strata.simulate_reference(n_cells=300), section)
    >>> mapping.positions.columns.tolist()
    ['x', 'y', 'confidence']
    """
    require_at_least("n_variable_genes", n_variable_genes, 1)
    require_at_least("n_shared_genes", n_shared_genes, FEWEST_SHARED)
    require_choice("backbone", backbone, BACKBONE_NAMES)
    report("Choosing genes")
    batches_of(cells.obs, batch_key)
    graph, sections = SpotGraph.of(section), sections_of(section)
    reference, measured = counts_of(cells, "The reference"), counts_of(section, "The section")
    reference = replace(reference, values=reference.values.copy())  # scanpy may normalise the user's own in place
    genes = shared_genes(reference, measured.of_rows(graph.sample.rows), n_shared_genes, housekeeping)
    counts, cell_depth = (
        measured.values[:, genes.in_section][graph.rows],
        reference.values[:, genes.in_cells].sum(axis=1),
    )
    require_enough(cell_depth, "cells with counts of the shared genes")
    require_enough(spot_depth := counts.sum(axis=1), "spots with counts of the shared genes")
    mixed = hold_several_cells(section, graph, np.median(spot_depth) / np.median(cell_depth[cell_depth > 0]))
    spots = Spots(
        section.obs_names.to_numpy(object), graph.rows, graph.xy, counts, mixed,
        np.array([] if sections is None else sections[graph.rows], dtype=str),
    )  # fmt: skip
    vars(spots)["graph"] = graph.renumbered()
    settings = {
        "n_variable_genes": n_variable_genes, "n_shared_genes": n_shared_genes, "batch_key": batch_key or "",
        "backbone": backbone, "seed": seed, "housekeeping": reference.var.index[genes.housekeeping].to_numpy(str),
    }  # fmt: skip
    pair = Pair(reference, cells.obs.copy(), genes.in_cells, spots, settings, log.entries_of(cells))
    fit = Fit(pair, device)
    if device is not None:
        fit.trainer()  # refuses a device that cannot be used
    return Mapping(fit)
