"""Runs the chain."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy import sparse

from napari_strata.core import log
from napari_strata.core.errors import require_at_least
from napari_strata.core.progress import report
from napari_strata.mapping import chain, trust
from napari_strata.mapping.backbones import Vae, backbone_named
from napari_strata.mapping.features import Platform, centred_within
from napari_strata.mapping.genes import FEWEST_SHARED, choose_genes
from napari_strata.mapping.placement import Regions
from napari_strata.mapping.result import Mapping
from napari_strata.mapping.rows import batches_of, training_rows
from napari_strata.mapping.spots import Spots
from napari_strata.mapping.transfer import Transfer
from napari_strata.nn.networks import Encoder
from napari_strata.nn.training import Device, Trainer, within_memory
from napari_strata.numerics.parallel import serial_blas
from napari_strata.numerics.pca import principal_axes, principal_components
from napari_strata.preprocess.counts import counts_of
from napari_strata.preprocess.expression import Expression
from napari_strata.spatial.sections import sections_of
from napari_strata.spatial.smoothing import smoothing_time
from napari_strata.spatial.spot_graph import SpotGraph

if TYPE_CHECKING:
    from anndata import AnnData

MOST_HELD_OUT = 50  # enough for a steady mean r, and the rest are needed for mapping


@serial_blas
@within_memory()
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
    vae, trainer = backbone_named(backbone), Trainer(seed, device)
    report("Choosing genes")
    batch = batches_of(cells, batch_key)
    spot_graph = SpotGraph.of(section)
    reference, measured = counts_of(cells, "The reference"), counts_of(section, "The section")
    genes = choose_genes(
        reference, measured.of_rows(spot_graph.sample.rows), n_variable_genes, n_shared_genes, housekeeping
    )
    cell_counts, spot_counts = (
        reference.values[:, genes.shared_in_cells],
        measured.values[:, genes.shared_in_section][spot_graph.rows],
    )
    cell_rows, spot_rows = (
        training_rows(cell_counts.sum(axis=1), "cells with counts of the shared genes", trainer.rng),
        training_rows(spot_counts.sum(axis=1), "spots with counts of the shared genes", trainer.rng),
    )
    training_batch = None if batch is None else batch[cell_rows]
    trained_on = reference.of_rows(cell_rows)
    is_shared = np.isin(genes.variable, genes.shared_in_cells)
    fixed = chain.reference_space(
        vae, trained_on.values[:, genes.variable].toarray(), is_shared, training_batch, trainer, "Step 1"
    )
    sample = _Sample(
        vae,
        cell_counts[cell_rows].toarray(),
        spot_counts[spot_rows].toarray(),
        fixed,
        training_batch,
        spot_graph.is_lattice,
    )

    check = _self_check(sample, trained_on, genes.shared_in_cells, trainer)
    encoder, cell_platform, spot_platform = sample.align(trainer, "Step")
    cell_features = centred_within(cell_platform.features(cell_counts), batch)
    report("Embedding the section")
    fitted, spot_features = (
        spot_platform.features(spot_counts[spot_graph.sampled]),
        spot_platform.features(sample.spots),
    )
    axes = principal_axes(fitted, 30)
    both = spot_platform.features(spot_counts, lambda block: np.hstack([encoder.on(block), block @ axes]))
    spot_latent, spot_pca = map(np.ascontiguousarray, np.hsplit(both, [-axes.shape[1]]))
    spot_pca -= spot_pca.mean(axis=0, dtype=np.float64)
    cell_latent = encoder.on(cell_features)
    diffusion_time = smoothing_time(spot_graph.sample, principal_components(spot_latent[spot_graph.sampled], 10))
    spatial = chain.spatial_space(
        encoder, fitted, spot_latent[spot_graph.sampled], spot_graph.sample, diffusion_time, trainer
    )
    regions = Regions.learn(spatial, spot_latent, spot_graph, diffusion_time, trainer)

    report("Placing the cells")
    cell_features = cell_features[cell_rows]
    cell_presence = trust.Presence.of(cell_latent[cell_rows], cell_features, spot_features, trust.ABSENT_CELL, seed)
    spot_presence = trust.Presence.of(spot_pca[spot_rows], spot_features, cell_features, trust.ABSENT_SPOT, seed)(
        spot_pca
    )
    spots = Spots(
        section.obs_names.to_numpy(object), spot_graph.rows, spot_graph.xy, spot_counts, spot_latent, spot_pca,
        spot_presence * (spot_counts.sum(axis=1) > 0), spot_graph.is_lattice,
        np.array([] if (parts := sections_of(section)) is None else parts[spot_graph.rows], dtype=str),
    )  # fmt: skip
    settings = {
        "n_variable_genes": n_variable_genes, "n_shared_genes": n_shared_genes, "batch_key": batch_key or "",
        "backbone": backbone, "seed": seed, "housekeeping": reference.var.index[genes.housekeeping].to_numpy(str),
    }  # fmt: skip
    return Mapping(
        reference, cells.obs.copy(), genes.shared_in_cells, cell_platform, encoder, cell_latent, cell_presence, spots,
        regions, check, trust.mixing(cell_latent[cell_rows], spot_latent[spot_rows], trainer.rng), settings,
        log.entries_of(cells),
    )  # fmt: skip


@dataclass(frozen=True)
class _Sample:
    """The training rows' counts of the shared genes, and the cells' vectors from step 1."""

    backbone: type[Vae]
    cells: np.ndarray
    spots: np.ndarray
    fixed: np.ndarray
    batch: np.ndarray | None
    mixed: bool

    def align(self, trainer: Trainer, stage: str) -> tuple[Encoder, Platform, Platform]:
        """Steps 2 and 3."""
        of_cells, of_spots = Platform.of(self.cells), Platform.of(self.spots)
        features = centred_within(of_cells.features(self.cells), self.batch)
        shared = chain.shared_space(
            self.backbone, self.cells, features, self.fixed, self.spots.sum(axis=1), self.mixed, trainer, stage
        )
        return (
            chain.aligned_space(*shared, features, of_spots.features(self.spots), self.spots, trainer, stage),
            of_cells,
            of_spots,
        )


def _self_check(sample: _Sample, cells: Expression, shared: np.ndarray, trainer: Trainer) -> pd.DataFrame:
    """Steps 2 and 3 without a fifth of the shared genes, which are then imputed and compared with the section."""
    held_out = np.sort(trainer.rng.permutation(len(shared))[: min(len(shared) // 5, MOST_HELD_OUT)])
    rest = replace(
        sample, cells=np.delete(sample.cells, held_out, axis=1), spots=np.delete(sample.spots, held_out, axis=1)
    )
    encoder, of_cells, of_spots = rest.align(trainer, "Self-check, step")
    features = of_spots.features(rest.spots)
    transfer = Transfer(
        encoder.on(centred_within(of_cells.features(rest.cells), rest.batch)), encoder.on(features),
        sparse.csr_array(rest.cells), sparse.csr_array(rest.spots), principal_components(features, 30),
    )  # fmt: skip
    table = trust.held_out_correlations(
        transfer, cells.normalised()[:, shared[held_out]].toarray(), sample.spots, held_out
    )
    return table.set_axis(cells.var.index[shared[held_out]].rename("gene"))
