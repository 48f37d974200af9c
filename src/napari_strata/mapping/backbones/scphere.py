"""scPhere (Ding and Regev 2021): scVI's counts, with a von Mises-Fisher latent on a hypersphere."""

from __future__ import annotations

from torch import Tensor
from torch.nn.functional import normalize

from napari_strata.mapping.backbones.scvi import Scvi
from napari_strata.nn import sphere
from napari_strata.nn.training import Trainer


class Scphere(Scvi):
    spherical = True

    @staticmethod
    def draw(mean: Tensor, log_spread: Tensor, trainer: Trainer) -> tuple[Tensor, Tensor]:
        width = mean.shape[1]
        concentration = (width * (-2 * log_spread.mean(dim=1)).exp()).clamp(1, 1e4)  # spreads as a Gaussian would
        drawn = sphere.von_mises_fisher(normalize(mean), concentration, trainer)
        return width**0.5 * drawn, sphere.uniform_divergence(concentration, width)

    @staticmethod
    def distance(first: Tensor, second: Tensor) -> Tensor:
        return first.shape[1] * sphere.angles(first, second).square().mean()
