"""The terms of the networks' losses, each a mean over the batch."""

from __future__ import annotations

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn.functional import softplus

INVERSE_DISPERSION = 5.0  # typical of UMI counts; fixed, so that the loss needs no gamma functions


def negative_binomial(counts: Tensor, logits: Tensor) -> Tensor:
    """Half the deviance of counts whose means are their library size times ``softmax(logits)``.

    With a fixed dispersion the log-gamma terms cancel, which makes a step several times faster.
    """
    return _half_deviances(counts, logits).sum(dim=1).mean()


def zero_inflated_negative_binomial(counts: Tensor, logits: Tensor, dropout: Tensor) -> Tensor:
    """The same, where each count is lost with probability ``sigmoid(dropout)``."""
    deviances = _half_deviances(counts, logits)  # at a count of zero, minus the log of its probability
    return (
        (softplus(dropout) + torch.where(counts > 0, deviances, -torch.logaddexp(dropout, -deviances)))
        .sum(dim=1)
        .mean()
    )


def log_means(counts: Tensor, logits: Tensor) -> Tensor:
    return logits.log_softmax(dim=1) + counts.sum(dim=1, keepdim=True).clamp(min=1).log()


def _half_deviances(counts: Tensor, logits: Tensor) -> Tensor:
    log_mean, padded = log_means(counts, logits), counts + INVERSE_DISPERSION
    saturated = padded * padded.log() - torch.xlogy(counts, counts)
    return padded * (log_mean.exp() + INVERSE_DISPERSION).log() - counts * log_mean - saturated


def gaussian_divergence(mean: Tensor, log_spread: Tensor) -> Tensor:
    """KL divergence from the standard normal."""
    return (mean.square() + (2 * log_spread).exp() - 1 - 2 * log_spread).sum(dim=-1).mean() / 2


def euclidean(first: Tensor, second: Tensor) -> Tensor:
    return (first - second).square().sum(dim=-1).mean()


def adversarial(critic: nn.Module, real: Tensor, made: Tensor, weight: float) -> Tensor:
    """The critic learns to tell the two apart, and a reversed gradient teaches the maker to fool it."""
    against = made.detach() * (1 + weight) - weight * made
    return softplus(critic(against)).mean() + softplus(-critic(real)).mean()


def linked(ends: Tensor, logit: Callable[[Tensor], Tensor]) -> Tensor:
    """A graph decoder's cross-entropy. Rows are edges' starts, then ends; ``logit`` scores squared distances."""
    ours, theirs = ends.chunk(2, dim=-2)
    joined, apart = (logit((ours - other).square().sum(dim=-1)) for other in (theirs, theirs.roll(1, -2)))
    return softplus(-joined).mean() + softplus(apart).mean()
