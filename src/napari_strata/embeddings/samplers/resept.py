"""RESEPT (Chang et al. 2022): a VAE with positional encoding, then a graph autoencoder down to three dimensions.

The models of one latent size train as a stack, and all of them read the same principal components.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn

from napari_strata.embeddings.samplers import Recipes, Source
from napari_strata.nn.likelihoods import euclidean, gaussian_divergence, linked
from napari_strata.nn.networks import ROWS_PER_CHUNK
from napari_strata.nn.stacks import Stack, perceptrons
from napari_strata.nn.training import Trainer, within_memory
from napari_strata.numerics.points import standardised
from napari_strata.spatial.smoothing import diffuse
from napari_strata.spatial.spot_graph import SpotGraph

PE_ALPHAS = (0.1, 0.2, 0.3, 0.5, 1.0, 1.2, 1.5, 2.0)  # the paper's grid
ZDIMS = (3, 10, 16, 32, 64, 128, 256)  # the paper's grid
HIDDEN, GRAPH_HIDDEN = 64, 32  # small, since 56 networks train
VAE_STEPS, GRAPH_STEPS = 150, 150  # short, for the same reason
KL_WEIGHT = 0.05  # light, so that the latent does not collapse onto the prior
HIGHEST_FREQUENCY = 8  # half waves across the section
INPUT_SCALE = 4.0  # the root of the expression's total variance
FEATURE_WEIGHT = 4.0  # without it three dimensions would learn the graph's links alone


def recipes(source: Source) -> Recipes:
    spot_graph, trainer = source.pca.spot_graph, Trainer(source.seed, source.device)
    places = (spot_graph.xy - spot_graph.xy.min(axis=0)) / (np.ptp(spot_graph.xy, axis=0).max() or 1)
    rows = np.hstack([places, INPUT_SCALE * standardised(source.pca.views["spatial"])], dtype=np.float32)
    for zdim in ZDIMS:
        with within_memory():
            latent = _variational_stage(rows[spot_graph.sampled], zdim, trainer)
            embeddings = _graph_stage(latent, rows, spot_graph, source.pca.diffusion_time, trainer)
        for alpha, embedding in zip(PE_ALPHAS, embeddings, strict=True):
            yield f"resept_PEalpha{alpha}_zdim{zdim}", partial(np.asarray, embedding)


def positional_encoding(xy: Tensor, width: int) -> Tensor:
    """Sines and cosines of x and y, which run from 0 to 1, at geometrically rising frequencies."""
    column = torch.arange(width, device=xy.device)
    frequency = HIGHEST_FREQUENCY ** (column // 4 / max((width - 1) // 4, 1))
    return torch.sin(torch.pi * (frequency * xy[:, column % 2] + (column % 4 < 2) / 2))


class _Latent(nn.Module):
    """Rows of (x, y, expression) to each model's latent mean, with its share of the positional encoding added."""

    def __init__(self, n_in: int, zdim: int, rng: np.random.Generator) -> None:
        super().__init__()
        self.zdim, self.encoder = zdim, perceptrons(len(PE_ALPHAS), n_in, HIDDEN, 2 * zdim, rng)
        self.register_buffer("alphas", torch.tensor(PE_ALPHAS)[:, None, None])

    def forward(self, rows: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The mean and log spread from the expression, and the encoding to add to either."""
        mean, log_spread = self.encoder(rows[:, 2:]).chunk(2, dim=-1)
        return mean, (log_spread - 1).clamp(max=3), self.alphas * positional_encoding(rows[:, :2], self.zdim)

    @torch.no_grad()
    def through(self, layer: Callable[[Tensor], Tensor], rows: np.ndarray) -> Tensor:
        parts = (self(chunk.to(self.alphas.device)) for chunk in torch.from_numpy(rows).split(ROWS_PER_CHUNK))
        return torch.cat([layer(mean + encoding) for mean, _, encoding in parts], dim=1)


def _variational_stage(rows: np.ndarray, zdim: int, trainer: Trainer) -> _Latent:
    latent = _Latent(rows.shape[1] - 2, zdim, trainer.rng)
    decoder, inputs = perceptrons(len(PE_ALPHAS), zdim, HIDDEN, rows.shape[1] - 2, trainer.rng), trainer.tensor(rows)

    def loss() -> Tensor:
        batch = inputs[trainer.batch(len(inputs))]
        mean, log_spread, encoding = latent(batch)
        decoded = decoder(mean + log_spread.exp() * trainer.noise(mean[0]) + encoding)
        return euclidean(decoded, batch[:, 2:]) + KL_WEIGHT * gaussian_divergence(mean, log_spread)

    trainer.fit(f"RESEPT, zdim {zdim}: the VAE", [latent, decoder], loss, VAE_STEPS, rate=1e-2)
    return latent


def _graph_stage(
    latent: _Latent, rows: np.ndarray, spot_graph: SpotGraph, diffusion_time: float, trainer: Trainer
) -> list[np.ndarray]:
    """The decoder tells neighbours on the tissue from random pairs by their distance, and restores the features."""

    def convolved(values: Tensor, over: SpotGraph) -> Tensor:
        return torch.stack(
            [trainer.tensor(diffuse(over.average, each, diffusion_time)) for each in values.numpy(force=True)]
        )

    inputs = convolved(latent.through(nn.Identity(), rows[spot_graph.sampled]), spot_graph.sample)
    centre = inputs.mean(dim=1, keepdim=True)
    scale = inputs.sub_(centre).std(dim=(1, 2), keepdim=True) + 1e-9
    edges, models = trainer.indices(spot_graph.sample.edges), len(PE_ALPHAS)
    encoder, decoder = (
        perceptrons(models, latent.zdim, GRAPH_HIDDEN, 3, trainer.rng),
        Stack(models, 3, latent.zdim, trainer.rng),
    )

    def loss() -> Tensor:
        batch = inputs[:, edges[:, trainer.batch(edges.shape[1])].ravel()] / scale
        ends = encoder(batch)
        return linked(ends, lambda squares: 2 - squares) + FEATURE_WEIGHT * (decoder(ends) - batch).square().mean()

    trainer.fit(f"RESEPT, zdim {latent.zdim}: the graph", [encoder, decoder], loss, GRAPH_STEPS, rate=1e-2)
    # The first layer is linear, so it may come before the convolution, where it leaves far fewer columns.
    hidden = latent.through(lambda values: encoder[0]((values - centre) / scale), rows)
    with torch.no_grad():
        return list(encoder[1:](convolved(hidden, spot_graph)).numpy(force=True))
