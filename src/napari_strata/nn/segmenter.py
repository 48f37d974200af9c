"""A small convolutional network for each of several RGB pictures of one scene, trained side by side."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import conv2d, cross_entropy, pad, silu

from napari_strata.core.progress import track
from napari_strata.nn.networks import parameter
from napari_strata.nn.training import Trainer

CHANNELS = 16  # small, since a few drawn regions are all that it learns from
REACH = 4  # two layers of 3 × 3, the second dilated by three, see this far
STEPS, RATE = 200, 1e-2  # short, for the same reason
COLOUR_NOISE = 0.1  # so that a slight shift in colour does not change a label
PIXELS_PER_CHUNK = 4096  # keeps their windows at a few megabytes


class Segmenters(nn.Module):
    """Only the pixels under spots need a class, so each is computed from its own window."""

    def __init__(self, pictures: np.ndarray, n_classes: int, trainer: Trainer) -> None:
        """``pictures`` is pictures × rows × columns × RGB, centred, and zero off the tissue."""
        super().__init__()
        self.n, self._trainer = len(pictures), trainer
        self._pixels = pad(trainer.tensor(pictures).permute(0, 3, 1, 2).flatten(0, 1), [REACH] * 4)
        shapes = [(CHANNELS, 3, 3, 3), (CHANNELS, CHANNELS, 3, 3), (n_classes, CHANNELS, 1, 1)]
        self.kernels = nn.ParameterList(
            parameter(trainer.rng.normal(0, 0.3 * np.prod(rest) ** -0.5, (self.n * n_out, *rest)))
            for n_out, *rest in shapes
        )
        self.biases = nn.ParameterList(parameter(np.zeros(self.n * shape[0])) for shape in shapes)

    def forward(self, windows: Tensor) -> Tensor:
        """Pixels × classes × pictures."""
        for layer, (kernel, bias) in enumerate(zip(self.kernels, self.biases, strict=True)):
            windows = conv2d(silu(windows) if layer else windows, kernel, bias, stride=3, groups=self.n)
        return windows.reshape(len(windows), self.n, -1).mT

    def learn(self, at: np.ndarray, classes: np.ndarray) -> None:
        """``at`` has a (row, column) for each row of ``classes``, which has a class or -1 for each picture."""
        trainer = self._trainer
        places, answers = trainer.indices(at), trainer.indices(classes)

        def loss() -> Tensor:
            batch = trainer.batch(len(places))
            windows = self._windows(places[batch]).rot90(int(trainer.rng.integers(4)), (2, 3))
            windows = windows + COLOUR_NOISE * trainer.noise(windows[..., :1, :1])
            return cross_entropy(self(windows), answers[batch], ignore_index=-1, label_smoothing=0.05)

        trainer.fit("Learning the regions", [self], loss, STEPS, RATE)

    @torch.no_grad()
    def probabilities(self, at: np.ndarray, reduce: Callable[[Tensor], Tensor]) -> np.ndarray:
        """Pixels × classes × pictures, reduced a chunk at a time."""
        chunks = track(np.array_split(at, len(at) // PIXELS_PER_CHUNK + 1), "Segmenting")
        found = (self(self._windows(self._trainer.indices(chunk))).softmax(dim=1) for chunk in chunks)
        return np.concatenate([reduce(each).numpy(force=True) for each in found])

    def _windows(self, at: Tensor) -> Tensor:
        steps = torch.arange(2 * REACH + 1, device=at.device)
        return self._pixels[:, at[:, 0, None, None] + steps[:, None], at[:, 1, None, None] + steps].transpose(0, 1)
