"""The von Mises-Fisher distribution, in a form that gradients pass through."""

from __future__ import annotations

import numpy as np
import torch
from scipy.special import gammaln, ive
from torch import Tensor
from torch.nn.functional import normalize

from napari_strata.nn.training import Trainer


def angles(first: Tensor, second: Tensor) -> Tensor:
    """From the chord, because the arccosine's gradient is infinite where two directions agree."""
    chords = ((normalize(first) - normalize(second)).square().sum(dim=1) + 1e-12).sqrt()
    return 2 * (chords / 2).clamp(max=0.999).asin()


def von_mises_fisher(direction: Tensor, concentration: Tensor, trainer: Trainer) -> Tensor:
    """One draw for each row, by Wood's (1994) rejection sampler. The accepted noise is held fixed."""
    m = direction.shape[1] - 1
    b = m / (2 * concentration + (4 * concentration.square() + m**2).sqrt())
    noise = trainer.tensor(_accepted_noise(_doubles(b), _doubles(concentration), m, trainer.rng))
    rest = 1 - (1 - b) * noise
    cosine, sine = (1 - (1 + b) * noise) / rest, 2 * (b * noise * (1 - noise)).sqrt() / rest
    across = trainer.noise(direction)
    across = normalize(across - (across * direction).sum(dim=1, keepdim=True) * direction)
    return cosine[:, None] * direction + sine[:, None] * across


def uniform_divergence(concentration: Tensor, width: int) -> Tensor:
    """The mean KL divergence from the uniform distribution on the sphere."""
    kappa, order = _doubles(concentration), width / 2 - 1
    length = ive(order + 1, kappa) / ive(order, kappa)  # of the mean vector
    value = kappa * (length - 1) + order * np.log(kappa / 2) - np.log(ive(order, kappa)) - gammaln(order + 1)
    slope = kappa * (1 - length**2) - (width - 1) * length
    # torch has no Bessel functions of this order, so the value and its derivative are attached by hand.
    change = concentration - concentration.detach()
    return float(value.mean()) + (torch.as_tensor(slope).to(change) * change).mean()


def _accepted_noise(b: np.ndarray, kappa: np.ndarray, m: int, rng: np.random.Generator) -> np.ndarray:
    noise, waiting, mode = np.empty(len(b)), np.full(len(b), True), (1 - b) / (1 + b)
    while waiting.any():
        noise[waiting] = rng.beta(m / 2, m / 2, waiting.sum())
        cosine = (1 - (1 + b) * noise) / (1 - (1 - b) * noise)
        waiting &= kappa * (cosine - mode) + m * np.log((1 - mode * cosine) / (1 - mode**2)) < np.log(
            rng.random(len(b))
        )
    return noise


def _doubles(values: Tensor) -> np.ndarray:
    return np.asarray(values.numpy(force=True), dtype=np.float64)
