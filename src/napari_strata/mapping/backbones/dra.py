"""DR-A (Lin et al. 2020): zero-inflated counts, with one discriminator on the latent space and one on the output."""

from __future__ import annotations

import numpy as np
from torch import Tensor

from napari_strata.mapping.backbones.scvi import Scvi
from napari_strata.nn.likelihoods import adversarial, log_means, zero_inflated_negative_binomial
from napari_strata.nn.networks import Correction
from napari_strata.nn.training import Trainer

RARE_DROPOUT = -3.0  # the logit that every gene starts from
ADVERSARY_WEIGHT = 3.0  # as in the chain's own adversary


class Dra(Scvi):
    def __init__(
        self, latent: np.ndarray, targets: np.ndarray, rng: np.random.Generator, batches: np.ndarray | None = None
    ) -> None:
        super().__init__(latent, targets, rng, batches)
        self.dropout = Correction(latent.shape[1], targets.shape[1], rng)
        self.latent_critic, self.output_critic = (Correction(each.shape[1], 1, rng) for each in (latent, targets))

    def vae_loss(self, logits: Tensor, targets: Tensor, draw: Tensor, trainer: Trainer) -> Tensor:
        dropout = self.dropout(draw) + RARE_DROPOUT
        expected = log_means(targets, logits).exp() * (-dropout).sigmoid()
        return (
            zero_inflated_negative_binomial(targets, logits, dropout)
            + adversarial(self.latent_critic, trainer.noise(draw), draw, ADVERSARY_WEIGHT)
            + adversarial(self.output_critic, targets.log1p(), expected.log1p(), ADVERSARY_WEIGHT)
        )
