"""scDHA (Tran et al. 2019): a non-negative autoencoder chooses genes for one with several draws of each cell."""

from __future__ import annotations

import numpy as np
from torch import Tensor, nn

from napari_strata.mapping.backbones.scaled import ScaledVae
from napari_strata.nn.likelihoods import euclidean
from napari_strata.nn.networks import parameter
from napari_strata.nn.training import Trainer

BOTTLENECK, STEPS = 32, 150  # small and short, since it only ranks the genes
DECAY = 10.0  # in genes' variances; without it, the weights of noisy genes wander furthest
KEPT_SHARE, FEWEST_KEPT = 0.5, 200  # drops the less telling half, but leaves a small panel whole
RECONSTRUCTION_WEIGHT = 25.0  # the inverse of twice the residual variance of scaled logs


class Scdha(ScaledVae):
    draws = 2

    @classmethod
    def kept_genes(cls, counts: np.ndarray, trainer: Trainer) -> np.ndarray:
        """Those whose weights vary most between the units of an encoder that may only add."""
        n_genes, targets = counts.shape[1], cls.targets(counts)
        inputs = trainer.tensor(targets - targets.mean(axis=0))
        encoder = parameter(trainer.rng.uniform(0, 0.01, (n_genes, BOTTLENECK)))
        weights = nn.ParameterList([encoder, parameter(trainer.rng.normal(0, 0.01, (BOTTLENECK, n_genes)))])

        decay = DECAY * float(targets.var(axis=0).mean())

        def loss() -> Tensor:
            weights[0].data.clamp_(min=0)
            batch = inputs[trainer.batch(len(inputs))]
            return euclidean(batch @ weights[0] @ weights[1], batch) + decay * sum(w.square().sum() for w in weights)

        trainer.fit("Choosing genes by their weights", [weights], loss, STEPS, rate=2e-3)
        variance = weights[0].numpy(force=True).clip(0).var(axis=1)
        return np.sort(np.argsort(-variance)[: max(int(KEPT_SHARE * n_genes), FEWEST_KEPT)])

    def vae_loss(self, logits: Tensor, targets: Tensor, draw: Tensor, trainer: Trainer) -> Tensor:
        return RECONSTRUCTION_WEIGHT * euclidean(logits.sigmoid(), targets)
