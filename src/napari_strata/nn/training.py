"""The training loop, and the device and randomness that it runs on."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TypeAlias

import numpy as np
import torch
from threadpoolctl import threadpool_limits
from torch import Tensor, nn

from napari_strata.core.errors import StrataError
from napari_strata.core.progress import Loss, checkpoint, publish, report
from napari_strata.nn.adam import Adam

Device: TypeAlias = "str | torch.device | None"
BATCH = 128  # scVI's default
WARM_UP = 10  # steps; Adam's first estimates of the variance are too rough for the full rate
REPORT_EVERY = 10  # steps; often enough to cancel at once
# Steps this small gain a quarter from a second thread, and take many times as long once anything else wants its core.
_on_one_thread = threadpool_limits.wrap(1, "openmp")


class Trainer:
    """Draws from its own generator, never torch's global one, so a seed holds even with other jobs running."""

    def __init__(self, seed: int, device: Device = None) -> None:
        try:
            self.device = torch.device(device or ("cuda" if torch.cuda.is_available() else "cpu"))
            torch.zeros(1, device=self.device)
        except (RuntimeError, AssertionError) as error:
            raise StrataError(f"device={device!r} cannot be used ({error}); try 'cpu'.") from error
        self.seed = seed
        self.rng = np.random.default_rng(seed)

    def tensor(self, values: np.ndarray) -> Tensor:
        return torch.from_numpy(np.array(values, dtype=np.float32, order="C")).to(self.device)

    def indices(self, values: np.ndarray) -> Tensor:
        return torch.from_numpy(np.array(values, dtype=np.int64)).to(self.device)

    def batch(self, n: int, size: int = BATCH) -> Tensor:
        return self.indices(self.rng.integers(n, size=size))

    def noise(self, like: Tensor) -> Tensor:
        return self.tensor(self.rng.standard_normal(like.shape, dtype=np.float32))

    def uniform(self, like: Tensor) -> Tensor:
        return self.tensor(self.rng.random(like.shape, dtype=np.float32))

    @_on_one_thread
    def fit(
        self, stage: str, modules: Iterable[nn.Module], loss: Callable[[], Tensor], steps: int, rate: float = 5e-3
    ) -> None:
        """Adam, with a short warm-up and a linear decay over the second half."""
        adam = Adam([p for module in modules for p in module.to(self.device).parameters() if p.requires_grad])
        total = 0.0
        for step in range(steps):
            checkpoint()
            adam.descend(value := loss(), rate * min((step + 1) / WARM_UP, 1, 2 * (1 - step / steps)))
            total += value.item()
            if not np.isfinite(total):
                raise StrataError(f"The loss was not finite in {stage!r}; check the counts for extreme values.")
            if (step + 1) % REPORT_EVERY == 0:
                publish(Loss(stage, step + 1, total / REPORT_EVERY))
                report(stage, step + 1, steps)
                total = 0.0


@contextmanager
def within_memory() -> Iterator[None]:
    """Around everything that puts tensors on a device: the inputs can fill it as well as the training."""
    try:
        yield
    except torch.OutOfMemoryError as error:
        raise StrataError("The GPU ran out of memory; free some, or use device='cpu' (--device cpu).") from error
