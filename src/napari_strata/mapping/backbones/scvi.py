"""scVI (Lopez et al. 2018): a Gaussian latent space, and negative binomial counts scaled by the library size."""

from __future__ import annotations

import numpy as np
from scipy.special import softmax
from torch import Tensor

from napari_strata.mapping.backbones.vae import Vae
from napari_strata.nn.likelihoods import negative_binomial
from napari_strata.nn.networks import Logits, ridge
from napari_strata.nn.training import Trainer


class Scvi(Vae):
    @staticmethod
    def starting_decoder(latent: np.ndarray, counts: np.ndarray, rng: np.random.Generator) -> Logits:
        """A regression of each gene's damped log fold change."""
        shares = (counts.sum(axis=0) + 0.5) / (counts.sum() + 0.5 * counts.shape[1])
        expected = counts.sum(axis=1, keepdims=True) * shares
        slopes = ridge(
            latent - latent.mean(axis=0), np.log((counts + expected / 2 + 0.2) / (1.5 * expected + 0.2)), 0.05
        )
        return Logits(slopes, rng, np.log(shares) - latent.mean(axis=0) @ slopes)

    @staticmethod
    def platform_offsets(logits: np.ndarray, counts: np.ndarray) -> np.ndarray:
        expected = softmax(logits, axis=1).mean(axis=0)
        return np.asarray(np.log((counts.sum(axis=0) + 0.5) / counts.sum() / (expected + 1e-12)))

    def vae_loss(self, logits: Tensor, targets: Tensor, draw: Tensor, trainer: Trainer) -> Tensor:
        return negative_binomial(targets, logits)
