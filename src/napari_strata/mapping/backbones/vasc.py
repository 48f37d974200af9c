"""VASC (Wang and Gu 2018): heavy dropout of the input, and a layer that drops low outputs as sequencing does."""

from __future__ import annotations

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy

from napari_strata.mapping.backbones.scaled import ScaledVae
from napari_strata.nn.training import Trainer

DROPOUT = 0.5  # the paper's rate
TEMPERATURE = 1.0  # soft enough for gradients to pass the dropout gate
RECONSTRUCTION_WEIGHT = 8.0  # cross-entropy on values within [0, 1] is that much flatter than the deviance of counts


class Vasc(ScaledVae):
    def perturbed(self, genes: Tensor, trainer: Trainer) -> Tensor:
        return genes * (trainer.uniform(genes) >= DROPOUT) / (1 - DROPOUT)

    def vae_loss(self, logits: Tensor, targets: Tensor, draw: Tensor, trainer: Trainer) -> Tensor:
        restored = zero_inflated(logits.sigmoid(), trainer).clamp(1e-6, 1 - 1e-6)
        return RECONSTRUCTION_WEIGHT * binary_cross_entropy(restored, targets, reduction="sum") / len(targets)


def zero_inflated(values: Tensor, trainer: Trainer) -> Tensor:
    """Each value y is dropped with probability exp(−y²), softly: a Gumbel softmax over two outcomes."""
    odds_of_keeping = torch.expm1(values.square()) + 1e-12
    return values * ((odds_of_keeping.log() + trainer.uniform(values).logit(1e-6)) / TEMPERATURE).sigmoid()
