"""The stages of a mapping. Each runs when a result first needs it, and is then kept.

Each has a generator of its own, so the order in which results are asked for changes none of them. The stages that
train import torch only then, which takes longer than the shares do.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property, wraps
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
import pandas as pd

from napari_strata.mapping.pair import Pair
from napari_strata.mapping.shares import unmixed
from napari_strata.mapping.unexplained import Unexplained, unexplained
from napari_strata.numerics.parallel import serial_blas

if TYPE_CHECKING:
    from napari_strata.mapping.aligning import Latents, Training
    from napari_strata.mapping.imputation import Imputer
    from napari_strata.mapping.positions import Placer
    from napari_strata.nn.training import Device, Trainer

T = TypeVar("T")


def _training(stage: Callable[..., T]) -> Callable[..., T]:
    @wraps(stage)
    def run(*arguments: Any) -> T:
        from napari_strata.nn.training import within_memory

        with within_memory():
            result: T = serial_blas(stage)(*arguments)
        return result

    return run


class Fit:
    def __init__(self, pair: Pair, device: Device = None, **stages: Any) -> None:
        """``stages`` are those that a file has kept."""
        self.pair, self._device = pair, device
        self._shares: dict[str, np.ndarray] = {}
        vars(self).update(stages)

    def trainer(self) -> Trainer:
        from napari_strata.nn.training import Trainer

        return Trainer(self.pair.settings["seed"], self._device)

    @cached_property
    def unexplained(self) -> Unexplained:
        found: Unexplained = serial_blas(unexplained)(self.pair)
        return found

    @cached_property
    def presence(self) -> np.ndarray:
        """For each spot, from 0 to 1: how surely the reference has cells like it. At 0 it is unassigned."""
        return np.asarray(self.unexplained.presence * (self.pair.spots.depth > 0))

    def shares(self, key: str) -> np.ndarray:
        """Spots × types. For single cells they are probabilities."""
        if key not in self._shares:
            types = self.pair.types(key)
            self._shares[key] = (
                serial_blas(unmixed)(self.pair, types) if self.pair.spots.mixed else self._classified(types)
            )
        return self._shares[key]

    @_training
    def _classified(self, types: pd.Categorical) -> np.ndarray:
        from napari_strata.mapping.types import classified

        return classified(self.pair, self.latents, types)

    @cached_property
    @_training
    def latents(self) -> Latents:
        from napari_strata.mapping.aligning import aligned

        return aligned(self.pair, self._reference_space, self.trainer())

    @cached_property
    @_training
    def placer(self) -> Placer:
        from napari_strata.mapping.positions import Placer

        return Placer.learn(self.pair, self.latents, self.trainer())

    @cached_property
    def positions(self) -> pd.DataFrame:
        pair = self.pair
        return self.placer.place(
            pair, self.latents, self.latents.cells, pair.cell_counts.sum(axis=1) > 0, pair.obs.index
        )

    @cached_property
    def imputer(self) -> Imputer:
        from napari_strata.mapping.imputation import Imputer

        latents = self.latents
        return Imputer(latents.cells, latents.spots, self.pair.cell_counts, self.pair.spots.counts, latents.spot_pca)

    @cached_property
    @_training
    def check(self) -> pd.DataFrame:
        from napari_strata.mapping.self_check import held_out_check

        return held_out_check(self.pair, self._reference_space, self.trainer())

    @cached_property
    def _reference_space(self) -> Training:
        from napari_strata.mapping.aligning import Training

        return Training.of(self.pair, self.trainer())
