"""Many small models of one shape, trained side by side. Tensors are models × rows × features."""

from __future__ import annotations

import numpy as np
import torch
from torch import Tensor, nn

from napari_strata.nn.networks import parameter


class Stack(nn.Module):
    """A linear layer for each model."""

    def __init__(self, models: int, n_in: int, n_out: int, rng: np.random.Generator) -> None:
        super().__init__()
        self.weights = parameter(rng.normal(0, n_in**-0.5, (models, n_in, n_out)))
        self.biases = parameter(np.zeros((models, 1, n_out)))

    def forward(self, x: Tensor) -> Tensor:
        return torch.baddbmm(self.biases, x.expand(len(self.weights), -1, -1), self.weights)


def perceptrons(models: int, n_in: int, n_hidden: int, n_out: int, rng: np.random.Generator) -> nn.Sequential:
    return nn.Sequential(Stack(models, n_in, n_hidden, rng), nn.SiLU(), Stack(models, n_hidden, n_out, rng))
