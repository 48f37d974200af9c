"""Steps 1 to 3 of the chain, from a pair to the latent vectors of its cells and spots."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from napari_strata.core.progress import report
from napari_strata.mapping import chain
from napari_strata.mapping.backbones import Vae, backbone_named
from napari_strata.mapping.features import Platform, centred_within
from napari_strata.mapping.genes import variable_genes
from napari_strata.mapping.pair import Pair
from napari_strata.mapping.rows import training_rows
from napari_strata.mapping.trust import mixing
from napari_strata.nn.networks import Encoder
from napari_strata.nn.training import Trainer
from napari_strata.numerics.pca import principal_axes

N_COMPONENTS = 30  # of the spots' own expression


@dataclass(frozen=True)
class Training:
    """The rows that the networks train on, their counts of the shared genes, and the cells' vectors from step 1."""

    backbone: type[Vae]
    cell_rows: np.ndarray
    spot_rows: np.ndarray
    cells: np.ndarray
    spots: np.ndarray
    fixed: np.ndarray
    batch: np.ndarray | None
    mixed: bool

    @classmethod
    def of(cls, pair: Pair, trainer: Trainer) -> Self:
        settings, backbone = pair.settings, backbone_named(pair.settings["backbone"])
        cell_rows, spot_rows = (
            training_rows(each.sum(axis=1), trainer.rng) for each in (pair.cell_counts, pair.spots.counts)
        )
        variable = variable_genes(pair.reference, settings["n_variable_genes"], settings["housekeeping"])
        genes, batch = np.union1d(variable, pair.shared), None if pair.batch is None else pair.batch[cell_rows]
        counts = pair.reference.values[cell_rows][:, genes].toarray()
        fixed = chain.reference_space(backbone, counts, np.isin(genes, pair.shared), batch, trainer, "Step 1")
        cells, spots = pair.cell_counts[cell_rows].toarray(), pair.spots.counts[spot_rows].toarray()
        return cls(backbone, cell_rows, spot_rows, cells, spots, fixed, batch, pair.spots.mixed)

    def align(self, trainer: Trainer, stage: str) -> tuple[Encoder, Platform, Platform, float]:
        """Steps 2 and 3: the encoder, the terms of the cells' and the spots' platform, and what step 3 learnt."""
        of_cells, of_spots = Platform.of(self.cells), Platform.of(self.spots)
        features = centred_within(of_cells.features(self.cells), self.batch)
        shared = chain.shared_space(
            self.backbone, self.cells, features, self.fixed, self.spots.sum(axis=1), self.mixed, trainer, stage
        )
        encoder, learnt = chain.aligned_space(
            *shared, features, of_spots.features(self.spots), self.spots, trainer, stage
        )
        return encoder, of_cells, of_spots, learnt


@dataclass(frozen=True)
class Latents:
    platform: Platform  # the cells'
    encoder: Encoder
    cells: np.ndarray
    spots: np.ndarray
    spot_pca: np.ndarray
    mixing: float
    learnt: float  # the share by which step 3 lowered the decoder's loss on the section

    def of_new_cells(
        self, pair: Pair, counts: sparse.csr_array, is_measured: np.ndarray, batch: np.ndarray
    ) -> np.ndarray:
        """``batch`` has each one's number among the reference's batches, or -1."""
        features = self.platform.features(counts)
        for number in np.unique(batch[batch >= 0]):
            features[batch == number] -= self.platform.features(pair.cell_counts[pair.batch == number]).mean(axis=0)
        return self.encoder.on(features * is_measured)


def aligned(pair: Pair, training: Training, trainer: Trainer) -> Latents:
    encoder, of_cells, of_spots, learnt = training.align(trainer, "Step")
    report("Embedding the section")
    cells = encoder.on(centred_within(of_cells.features(pair.cell_counts), pair.batch))
    axes = principal_axes(of_spots.features(pair.spots.counts[pair.spots.graph.sampled]), N_COMPONENTS)
    both = of_spots.features(pair.spots.counts, lambda block: np.hstack([encoder.on(block), block @ axes]))
    spots, spot_pca = map(np.ascontiguousarray, np.hsplit(both, [-axes.shape[1]]))
    spot_pca -= spot_pca.mean(axis=0, dtype=np.float64)
    mixed = mixing(cells[training.cell_rows], spots[training.spot_rows], trainer.rng)
    return Latents(of_cells, encoder, cells, spots, spot_pca, mixed, learnt)
