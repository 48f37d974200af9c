"""What VASC and scDHA share: they restore log values scaled to [0, 1], through a sigmoid."""

from __future__ import annotations

import numpy as np
from scipy.special import expit, logit

from napari_strata.mapping.backbones.vae import Vae
from napari_strata.nn.networks import Logits, ridge


class ScaledVae(Vae):
    @staticmethod
    def targets(counts: np.ndarray) -> np.ndarray:
        logs = np.log1p(counts)
        return np.asarray(logs / np.maximum(logs.max(axis=1, keepdims=True), 1e-6))

    @staticmethod
    def starting_decoder(latent: np.ndarray, targets: np.ndarray, rng: np.random.Generator) -> Logits:
        mean = _mean(targets)
        slopes = ridge(latent - latent.mean(axis=0), logit((2 * targets + mean) / 3), 0.05)
        return Logits(slopes, rng, logit(mean) - latent.mean(axis=0) @ slopes)

    @staticmethod
    def platform_offsets(logits: np.ndarray, targets: np.ndarray) -> np.ndarray:
        return np.asarray(logit(_mean(targets)) - logit(_mean(expit(logits))))


def _mean(values: np.ndarray) -> np.ndarray:
    return np.asarray(values.mean(axis=0).clip(1e-3, 1 - 1e-3))
