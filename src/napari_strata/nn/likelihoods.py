"""The terms of a variational autoencoder's loss, each a mean over the batch."""

from __future__ import annotations

import torch
from torch import Tensor

INVERSE_DISPERSION = 5.0


def negative_binomial(counts: Tensor, logits: Tensor) -> Tensor:
    """Half the deviance of counts whose means are their library size times ``softmax(logits)``.

    With a fixed dispersion the log-gamma terms cancel, which makes a step several times faster.
    """
    log_mean = logits.log_softmax(dim=1) + counts.sum(dim=1, keepdim=True).clamp(min=1).log()
    padded = counts + INVERSE_DISPERSION
    saturated = padded * padded.log() - torch.xlogy(counts, counts)
    return (padded * (log_mean.exp() + INVERSE_DISPERSION).log() - counts * log_mean - saturated).sum(dim=1).mean()


def gaussian_divergence(mean: Tensor, log_spread: Tensor) -> Tensor:
    """KL divergence from the standard normal."""
    return (mean.square() + (2 * log_spread).exp() - 1 - 2 * log_spread).sum(dim=1).mean() / 2


def euclidean(first: Tensor, second: Tensor) -> Tensor:
    return (first - second).square().sum(dim=1).mean()
