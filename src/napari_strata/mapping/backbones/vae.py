"""What the chain asks of a backbone."""

from __future__ import annotations

from copy import deepcopy
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn

from napari_strata.nn.likelihoods import euclidean, gaussian_divergence
from napari_strata.nn.networks import Encoder, Logits, parameter
from napari_strata.nn.training import Trainer

KL_WEIGHT = 2.0  # above 1 for a smooth latent, in which neighbours are alike


class Vae(nn.Module):
    """Everything of an autoencoder but its encoder, which outlives it. By default the latent space is Gaussian."""

    spherical = False
    draws = 1  # of each cell, each with a decoder of its own

    def __init__(
        self, latent: np.ndarray, targets: np.ndarray, rng: np.random.Generator, batches: np.ndarray | None = None
    ) -> None:
        super().__init__()
        given = latent if batches is None else np.hstack([latent, batches], dtype=np.float32)
        self.decoders = nn.ModuleList(self.starting_decoder(given, targets, rng) for _ in range(self.draws))

    @staticmethod
    def starting_decoder(latent: np.ndarray, targets: np.ndarray, rng: np.random.Generator) -> Logits:
        raise NotImplementedError

    @staticmethod
    def platform_offsets(logits: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """What to add to each gene's logits so that they predict the mean of another platform's targets."""
        raise NotImplementedError

    def vae_loss(self, logits: Tensor, targets: Tensor, draw: Tensor, trainer: Trainer) -> Tensor:
        raise NotImplementedError

    @staticmethod
    def targets(counts: np.ndarray) -> np.ndarray:
        """What the decoder restores."""
        return counts

    @classmethod
    def kept_genes(cls, counts: np.ndarray, trainer: Trainer) -> np.ndarray:
        return np.arange(counts.shape[1])

    def perturbed(self, genes: Tensor, trainer: Trainer) -> Tensor:
        """The encoder's input during training."""
        return genes

    @staticmethod
    def draw(mean: Tensor, log_spread: Tensor, trainer: Trainer) -> tuple[Tensor, Tensor]:
        """A sample of the posterior, and the posterior's divergence from the prior."""
        return mean + log_spread.exp() * trainer.noise(mean), gaussian_divergence(mean, log_spread)

    @staticmethod
    def distance(first: Tensor, second: Tensor) -> Tensor:
        """The mean squared distance in the latent space's geometry."""
        return euclidean(first, second)

    def forward(
        self, encoder: Encoder, inputs: Tensor, targets: Tensor, trainer: Trainer, batches: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        """The latent mean and the loss."""
        (mean, log_spread), loss = encoder(inputs), 0
        for decoder in self.decoders:
            draw, divergence = self.draw(mean, log_spread, trainer)
            logits = decoder(draw if batches is None else torch.hstack([draw, batches]))
            loss += self.vae_loss(logits, targets, draw, trainer) + KL_WEIGHT * divergence
        return mean, loss / self.draws

    def for_platform(self, latent: np.ndarray, targets: np.ndarray) -> Self:
        """A copy whose decoders are fixed, but for a scale and an offset for each gene."""
        adapted = deepcopy(self)
        adapted.decoders = nn.ModuleList(
            _Rescaled(decoder, self.platform_offsets(decoder.on(latent), targets)) for decoder in adapted.decoders
        )
        return adapted


class _Rescaled(nn.Module):
    def __init__(self, decoder: Logits, offsets: np.ndarray) -> None:
        super().__init__()
        self.decoder = decoder.requires_grad_(False)
        self.scales, self.offsets = parameter(np.ones(len(offsets))), parameter(offsets)

    def forward(self, latent: Tensor) -> Tensor:
        return (self.decoder(latent) - self.decoder.offsets) * self.scales + self.decoder.offsets + self.offsets
