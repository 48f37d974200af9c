"""Adam (Kingma and Ba 2015).

torch's optimisers import its compiler. That takes a second, and in the usual Linux build of torch it loads a
second LLVM beside that of the OpenGL driver, which crashes napari.
"""

from __future__ import annotations

import torch
from torch import Tensor, nn
from torch.nn.utils import parameters_to_vector, vector_to_parameters

BETAS, EPSILON = (0.9, 0.999), 1e-8  # Kingma and Ba's defaults


class Adam:
    def __init__(self, parameters: list[nn.Parameter]) -> None:
        self._parameters, self._steps = parameters, 0
        self._values = parameters_to_vector(parameters).detach()
        vector_to_parameters(self._values, parameters)  # they become views of it, so one update moves them all
        self._mean, self._square = torch.zeros_like(self._values), torch.zeros_like(self._values)

    def descend(self, loss: Tensor, rate: float) -> None:
        gradient = torch.cat(
            [each.ravel() for each in torch.autograd.grad(loss, self._parameters, materialize_grads=True)]
        )
        self._steps += 1
        self._mean.lerp_(gradient, 1 - BETAS[0])
        self._square.lerp_(gradient.square_(), 1 - BETAS[1])
        warm_mean, warm_spread = 1 - BETAS[0] ** self._steps, (1 - BETAS[1] ** self._steps) ** 0.5
        spread = torch.sqrt(self._square, out=gradient).add_(EPSILON * warm_spread)
        self._values.addcdiv_(self._mean, spread, value=-rate * warm_spread / warm_mean)
