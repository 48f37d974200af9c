"""Small networks that start as the best linear map and learn a correction to it.

That start is what lets a few hundred steps suffice, and what keeps cell types from swapping places.
"""

from __future__ import annotations

from typing import Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import normalize, silu

HIDDEN, WIDE = 64, 128  # units of a layer on latent vectors, and of one on genes; wider ones label no better
WIDE_GAIN = 0.3  # so that it learns no faster than the linear part
ROWS_PER_CHUNK = 16_384  # keeps the activations at a few megabytes


def parameter(values: np.ndarray) -> nn.Parameter:
    return nn.Parameter(torch.from_numpy(np.array(values, dtype=np.float32, order="C")))


def ridge(inputs: np.ndarray, targets: np.ndarray, penalty: float) -> np.ndarray:
    """The slopes of a ridge regression on centred inputs."""
    gram = (inputs.T @ inputs).astype(np.float64) / len(inputs) + penalty * np.eye(inputs.shape[1])
    return np.linalg.solve(gram, inputs.T @ (targets - targets.mean(axis=0)) / len(inputs)).astype(np.float32)


class Correction(nn.Module):
    """One hidden layer, whose output starts at zero."""

    def __init__(self, n_in: int, n_out: int, rng: np.random.Generator) -> None:
        super().__init__()
        self.first = parameter(rng.uniform(-1, 1, (n_in, HIDDEN)) / n_in**0.5)
        self.first_bias = parameter(rng.uniform(-1, 1, HIDDEN) / n_in**0.5)
        self.second, self.second_bias = parameter(np.zeros((HIDDEN, n_out))), parameter(np.zeros(n_out))

    def forward(self, x: Tensor) -> Tensor:
        return torch.addmm(self.second_bias, silu(torch.addmm(self.first_bias, x, self.first)), self.second)


class Network(nn.Module):
    """A network that can be applied to arrays and stored as arrays. Its first argument is its linear start."""

    def __init__(self, slopes: np.ndarray, rng: np.random.Generator) -> None:
        super().__init__()
        self.gain = len(slopes) ** -0.5  # Adam moves every weight alike, so wide inputs must be damped
        self.slopes = parameter(slopes / self.gain)

    def predict(self, x: Tensor) -> Tensor:
        return torch.as_tensor(self(x))

    @torch.no_grad()
    def on(self, values: np.ndarray) -> np.ndarray:
        chunks = np.array_split(np.asarray(values, dtype=np.float32), len(values) // ROWS_PER_CHUNK + 1)
        return np.concatenate(
            [self.predict(torch.tensor(chunk, device=self.slopes.device)).cpu().numpy() for chunk in chunks]
        )

    def arrays(self) -> dict[str, np.ndarray]:
        return {name: values.cpu().numpy() for name, values in self.state_dict().items()}

    @classmethod
    def from_arrays(cls, arrays: dict[str, np.ndarray]) -> Self:
        network = cls(arrays["slopes"], np.random.default_rng(0))
        stored = {name: torch.tensor(values) for name, values in arrays.items()}
        network.load_state_dict(network.state_dict() | stored)  # a layer that an older file lacks stays at zero
        return network


class Encoder(Network):
    """Features to the mean and log spread of a latent vector. A sphere's radius gives each dimension unit variance."""

    def __init__(self, slopes: np.ndarray, rng: np.random.Generator, spherical: bool = False) -> None:
        super().__init__(slopes, rng)
        self.correction, self.spherical = Correction(slopes.shape[1], 2 * slopes.shape[1], rng), spherical
        # A hidden layer on every gene, whose output starts at zero.
        self.wide = nn.ParameterList(
            map(parameter, (rng.normal(size=(len(slopes), WIDE)), np.zeros(WIDE), np.zeros((WIDE, slopes.shape[1]))))
        )

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        first, bias, second = self.wide
        linear = x @ self.slopes * self.gain + WIDE_GAIN * silu(torch.addmm(bias, x, first, alpha=self.gain)) @ second
        shift, log_spread = self.correction(linear).chunk(2, dim=1)
        mean = normalize(linear + shift) * linear.shape[1] ** 0.5 if self.spherical else linear + shift
        return mean, (log_spread - 2).clamp(max=3)

    def arrays(self) -> dict[str, np.ndarray]:
        return super().arrays() | ({"spherical": np.array([True])} if self.spherical else {})

    @classmethod
    def from_arrays(cls, arrays: dict[str, np.ndarray]) -> Self:
        encoder = super().from_arrays({name: values for name, values in arrays.items() if name != "spherical"})
        encoder.spherical = "spherical" in arrays
        return encoder

    def predict(self, x: Tensor) -> Tensor:
        return self.forward(x)[0]


class Logits(Network):
    """A latent vector to the logits of genes, or of regions."""

    def __init__(self, slopes: np.ndarray, rng: np.random.Generator, offsets: np.ndarray | None = None) -> None:
        super().__init__(slopes, rng)
        self.offsets = parameter(np.zeros(slopes.shape[1]) if offsets is None else offsets)
        self.correction = Correction(len(slopes), slopes.shape[1], rng)

    def forward(self, latent: Tensor) -> Tensor:
        return torch.addmm(self.offsets, latent, self.slopes, alpha=self.gain).add(self.correction(latent), alpha=0.3)
