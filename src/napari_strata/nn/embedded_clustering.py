"""Deep embedded clustering (Xie et al. 2016) of many tables at once."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from napari_strata.nn.networks import parameter
from napari_strata.nn.training import Trainer

STEPS, BATCH, RATE = 60, 256, 5e-3  # short, since it starts from clusters and only sharpens them
SCALE = 4.0  # of features with a total variance of one, so that their clusters start further apart than the kernel


def soft_assignments(points: Tensor, centres: Tensor, present: Tensor) -> Tensor:
    """Each point's share in each centre that is present, by a Student-t kernel with one degree of freedom."""
    squares = points.square().sum(-1, keepdim=True) + centres.square().sum(-1)[:, None] - 2 * points @ centres.mT
    kernel = present[:, None] / (1 + squares.clamp(min=0))
    return kernel / kernel.sum(-1, keepdim=True)


def sharpened(assignments: Tensor) -> Tensor:
    """Squared, and divided by each cluster's size so that large ones do not swallow the rest."""
    target = assignments.square() / (assignments.sum(1, keepdim=True) + 1e-12)
    return target / target.sum(-1, keepdim=True)


def sharpening_weights(models: Sequence[tuple[np.ndarray, np.ndarray]], trainer: Trainer) -> list[np.ndarray]:
    """For each pair of features and first centres, the linear map that pulls the rows towards their clusters."""
    widths, counts = np.transpose([centres.shape[::-1] for _, centres in models])

    def stacked(tables: Sequence[np.ndarray], rows: int) -> np.ndarray:
        return np.stack([np.pad(SCALE * t, [(0, rows - len(t)), (0, widths.max() - t.shape[1])]) for t in tables])

    features = trainer.tensor(stacked([features for features, _ in models], len(models[0][0])))
    centres = parameter(stacked([centres for _, centres in models], counts.max()))
    weights = parameter(np.tile(np.eye(widths.max()), (len(models), 1, 1)))
    present = trainer.tensor(np.arange(counts.max()) < counts[:, None])
    learnt = nn.ParameterList([weights, centres])

    def loss() -> Tensor:
        found = soft_assignments(features[:, trainer.batch(features.shape[1], BATCH)] @ learnt[0], learnt[1], present)
        target = sharpened(found.detach())
        return (torch.xlogy(target, target) - target * (found + 1e-12).log()).sum(-1).mean()

    trainer.fit("SpaGCN: sharpening the clusters", [learnt], loss, STEPS, RATE)
    return [each[:width, :width] for each, width in zip(learnt[0].numpy(force=True), widths, strict=True)]
