"""The four steps of the latent chain. Each works on dense training samples of bounded size."""

from __future__ import annotations

from copy import deepcopy

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import softplus

from napari_strata.mapping.features import Platform, centred_within, log_normalised, z_scores
from napari_strata.mapping.nearest import averaging, nearest
from napari_strata.nn.likelihoods import euclidean, gaussian_divergence, negative_binomial
from napari_strata.nn.networks import Correction, Encoder, Logits, count_decoder, parameter, ridge
from napari_strata.nn.training import Trainer
from napari_strata.pca import principal_components
from napari_strata.spatial.layout import Layout
from napari_strata.spatial.smoothing import diffuse

LATENT = 32
STEPS = {1: 100, 2: 150, 3: 150, 4: 100}
KL_WEIGHT = 2.0
PSEUDO_SPOTS = 3000
INPUT_NOISE = 0.7
ANCHOR_WEIGHT = 4.0
ADVERSARY_WEIGHT = 3.0
ANCHOR_CELLS, ALIKE_SPOTS = 20, 15
EDGE_WEIGHT = 1.0
NICHE_SCALE = 0.5


def _variational(trainer: Trainer, encoder: Encoder, inputs: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The latent mean, a draw around it, and the weighted KL term."""
    mean, log_spread = encoder(inputs)
    return mean, mean + log_spread.exp() * trainer.noise(mean), KL_WEIGHT * gaussian_divergence(mean, log_spread)


def reference_space(
    counts: np.ndarray, is_shared: np.ndarray, batch: np.ndarray | None, trainer: Trainer
) -> np.ndarray:
    """Step 1: an scVI-style VAE on the cells' variable genes. Returns its latent vectors, which stay fixed."""
    logs = log_normalised(counts)
    weights = (logs.std(axis=0) ** 0.25 * np.where(is_shared, 2, 1)).astype(np.float32)
    components = principal_components(centred_within(z_scores(logs) * weights, batch), 2 * LATENT)
    components /= components[:, :LATENT].std(axis=0).mean() or 1
    encoder = Encoder(np.eye(components.shape[1])[:, :LATENT], trainer.rng)
    covariates = np.zeros((len(counts), 0)) if batch is None else np.eye(batch.max() + 1)[batch]
    decoder = count_decoder(np.hstack([components[:, :LATENT], covariates], dtype=np.float32), counts, trainer.rng)
    inputs, targets, batches = map(trainer.tensor, (components, counts, covariates))

    def loss() -> Tensor:
        rows = trainer.batch(len(inputs))
        _, draw, divergence = _variational(trainer, encoder, inputs[rows])
        return negative_binomial(targets[rows], decoder(torch.hstack([draw, batches[rows]]))) + divergence

    trainer.fit("Step 1: the cells' variable genes", [encoder, decoder], loss, STEPS[1])
    latent = encoder.on(components)
    return np.asarray(latent - latent.mean(axis=0))


def shared_space(
    counts: np.ndarray,
    features: np.ndarray,
    latent: np.ndarray,
    depths: np.ndarray,
    mixed: bool,
    trainer: Trainer,
    stage: str,
) -> tuple[Encoder, Logits]:
    """Step 2: a VAE on the cells' shared genes, tied to step 1.

    It also trains on pseudo-spots: cells sampled at the section's depths and mixed with others, evenly where
    spots hold several cells and slightly, as spill-over, where they are single cells.
    """
    rng = trainer.rng
    cells = rng.integers(len(counts), size=(PSEUDO_SPOTS, 3))
    shares = rng.dirichlet([1, 0.5, 0.5] if mixed else [3, 0.2, 0.2], PSEUDO_SPOTS)
    profiles = counts[cells] / np.maximum(counts.sum(axis=1), 1)[cells, None]
    pseudo = rng.poisson(np.einsum("sc,scg->sg", shares, profiles) * rng.choice(depths, (PSEUDO_SPOTS, 1))).astype(
        np.float32
    )
    counts = np.vstack([counts[cells[:, 0]], pseudo])
    features = np.vstack([features[cells[:, 0]], Platform.of(pseudo).features(pseudo)])
    latent = np.vstack([latent[cells[:, 0]], np.einsum("sc,scl->sl", shares, latent[cells])], dtype=np.float32)

    encoder = Encoder(ridge(features, latent, 0.3), rng)
    decoder = count_decoder(encoder.on(features), counts, rng)
    inputs, targets, ties = map(trainer.tensor, (features, counts, latent))

    def loss() -> Tensor:
        rows = trainer.batch(len(inputs))
        mean, draw, divergence = _variational(
            trainer, encoder, inputs[rows] + INPUT_NOISE * trainer.noise(inputs[rows])
        )
        return negative_binomial(targets[rows], decoder(draw)) + divergence + euclidean(mean, ties[rows]) / 2

    trainer.fit(f"{stage} 2: the cells' shared genes", [encoder, decoder], loss, STEPS[2])
    return encoder, decoder


def aligned_space(
    encoder: Encoder,
    decoder: Logits,
    cell_features: np.ndarray,
    features: np.ndarray,
    counts: np.ndarray,
    trainer: Trainer,
    stage: str,
) -> Encoder:
    """Step 3: a VAE on the section, aligned to the cells against a discriminator.

    Three things stop the discriminator from swapping cell types. Cells and spots share one encoder, which must
    keep the cells in place, and step 2's decoder, to which only a scale and an offset for each gene are added.
    Each spot is anchored to the cells nearest to it and to its look-alikes. And the discriminator sees only
    cells near spots, so types need not be equally common on both sides.
    """
    cell_latent, start = encoder.on(cell_features), encoder.on(features)
    near_cells = nearest(start, cell_latent, ANCHOR_CELLS)[1]
    own = principal_components(features, 30)
    alike = averaging(nearest(own, own, ALIKE_SPOTS)[1], len(own))
    anchors = alike @ (start + averaging(near_cells, len(cell_latent)) @ cell_latent) / 2

    encoder, decoder = deepcopy(encoder), deepcopy(decoder).requires_grad_(False)
    expected = torch.tensor(decoder.on(start)).softmax(dim=1).mean(dim=0).numpy()
    offsets = np.log((counts.sum(axis=0) + 0.5) / counts.sum() / (expected + 1e-12))
    platform = nn.ParameterList([parameter(np.ones(len(offsets))), parameter(offsets)])
    discriminator = Correction(start.shape[1], 1, trainer.rng)
    inputs, targets, ties, cell_inputs, cell_ties = map(
        trainer.tensor, (features, counts, anchors, cell_features, cell_latent)
    )
    neighbours = trainer.indices(near_cells)

    def loss() -> Tensor:
        spots, cells = trainer.batch(len(inputs)), trainer.batch(len(cell_inputs))
        mean, draw, divergence = _variational(trainer, encoder, inputs[spots])
        logits = (decoder(draw) - decoder.offsets) * platform[0] + decoder.offsets + platform[1]
        anchored = euclidean(mean, ties[spots]) + euclidean(encoder.predict(cell_inputs[cells]), cell_ties[cells])
        against = mean.detach() * (1 + ADVERSARY_WEIGHT) - ADVERSARY_WEIGHT * mean  # reverses the gradient
        real = cell_ties[neighbours[spots, trainer.batch(neighbours.shape[1])]]
        adversarial = softplus(discriminator(against)).mean() + softplus(-discriminator(real)).mean()
        return negative_binomial(targets[spots], logits) + divergence + ANCHOR_WEIGHT * anchored + adversarial

    trainer.fit(f"{stage} 3: aligning the section", [encoder, platform, discriminator], loss, STEPS[3])
    return encoder


def spatial_space(
    encoder: Encoder, features: np.ndarray, latent: np.ndarray, layout: Layout, time: float, trainer: Trainer
) -> np.ndarray:
    """Step 4: a variational graph autoencoder, tied to step 3. Returns a vector for each spot's surroundings.

    Its graph convolutions are applied once, before the weights, and its decoder tells neighbours on the tissue
    from random pairs by their distance.
    """
    convolved = diffuse(layout.average, features, NICHE_SCALE * time)
    around = diffuse(layout.average, latent, NICHE_SCALE * time)
    scale = np.sqrt(around.var(axis=0).mean()) or 1
    encoder = deepcopy(encoder)
    encoder.slopes.data /= scale
    inputs, ties, edges = trainer.tensor(convolved), trainer.tensor(around / scale), trainer.indices(layout.edges)
    link = nn.ParameterList([parameter(np.array(2.0)), parameter(np.array(1.0))])

    def loss() -> Tensor:
        pairs = edges[:, trainer.batch(edges.shape[1])].ravel()
        mean, draw, divergence = _variational(trainer, encoder, inputs[pairs])
        first, second = draw.chunk(2)
        joined, apart = (
            link[0] - link[1].exp() * (first - other).square().mean(dim=1) for other in (second, second.roll(1, 0))
        )
        graph = softplus(-joined).mean() + softplus(apart).mean()
        return EDGE_WEIGHT * latent.shape[1] * graph + divergence / 20 + euclidean(mean, ties[pairs])

    trainer.fit("Step 4: the spatial graph", [encoder, link], loss, STEPS[4], rate=2e-3)
    return encoder.on(convolved)
