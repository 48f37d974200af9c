"""The four steps of the latent chain. Each works on dense training samples of bounded size."""

from __future__ import annotations

from copy import deepcopy

import numpy as np
import torch
from torch import Tensor, nn

from napari_strata.mapping.backbones import Vae
from napari_strata.mapping.features import Platform, centred_within, log_normalised, z_scores
from napari_strata.nn.likelihoods import adversarial, euclidean, linked
from napari_strata.nn.networks import Correction, Encoder, parameter, ridge
from napari_strata.nn.training import Trainer
from napari_strata.numerics.kmeans import kmeans
from napari_strata.numerics.nearest import averaging, nearest
from napari_strata.numerics.pca import principal_axes, principal_components
from napari_strata.spatial.smoothing import diffuse
from napari_strata.spatial.spot_graph import SpotGraph

LATENT = 32  # room for dozens of cell types, and still quick to search
STEPS = {1: 100, 2: 120, 3: 80, 4: 60}  # twice as many gave the same results
PSEUDO_SPOTS = 4000  # about as many as a Visium section has real ones
STATES = 30  # about as many as a tissue has types
INPUT_NOISE = 0.7  # in standard deviations; stands in for the shallow counts of spots
ANCHOR_WEIGHT = 4.0  # above the adversary's, which alone would mix unlike types
ADVERSARY_WEIGHT = 3.0  # mixes cells and spots without drowning the reconstruction
ANCHOR_CELLS, ALIKE_SPOTS = 20, 15  # averaged, so that no single noisy row sets an anchor
EDGE_WEIGHT = 1.0  # for each latent dimension, which puts the graph on a par with the other terms
PROBED = 1000  # spots
NICHE_SCALE = 0.5  # half the smoothing of domains, since a niche is smaller


def reference_space(
    backbone: type[Vae],
    counts: np.ndarray,
    is_shared: np.ndarray,
    batch: np.ndarray | None,
    trainer: Trainer,
    stage: str,
) -> np.ndarray:
    """Step 1: a VAE on the cells' variable genes. Returns its latent vectors, which stay fixed."""
    kept = backbone.kept_genes(counts, trainer)
    counts, logs = counts[:, kept], log_normalised(counts)[:, kept]
    weights = (logs.std(axis=0) ** 0.25 * np.where(is_shared[kept], 2, 1)).astype(np.float32)
    genes = centred_within(z_scores(logs) * weights, batch)
    genes -= genes.mean(axis=0)
    axes = principal_axes(genes, LATENT)
    encoder = Encoder(axes / ((genes @ axes).std(axis=0).mean() or 1), trainer.rng, backbone.spherical)
    covariates = np.zeros((len(counts), 0)) if batch is None else np.eye(batch.max() + 1)[batch]
    vae = backbone(encoder.on(genes), targets := backbone.targets(counts), trainer.rng, covariates)
    inputs, wanted, batches = map(trainer.tensor, (genes, targets, covariates))

    def loss() -> Tensor:
        rows = trainer.batch(len(inputs))
        return vae(encoder, vae.perturbed(inputs[rows], trainer), wanted[rows], trainer, batches[rows])[1]

    trainer.fit(f"{stage}: the cells' variable genes", [encoder, vae], loss, STEPS[1])
    latent = encoder.on(genes)
    return latent if backbone.spherical else np.asarray(latent - latent.mean(axis=0))


def shared_space(
    backbone: type[Vae],
    counts: np.ndarray,
    features: np.ndarray,
    latent: np.ndarray,
    depths: np.ndarray,
    mixed: bool,
    trainer: Trainer,
    stage: str,
) -> tuple[Encoder, Vae]:
    """Step 2: a VAE on the cells' shared genes, tied to step 1. Rare states are drawn more often than they occur.

    It also trains on pseudo-spots: cells sampled at the section's depths and mixed with others, evenly where
    spots hold several cells and slightly, as spill-over, where they are single cells.
    """
    rng, state = trainer.rng, kmeans(latent, min(STATES, len(latent)), seed=trainer.seed, starts=1, tolerance=1e-3)
    chances, cells = np.bincount(state)[state] ** -0.5, rng.integers(len(counts), size=(PSEUDO_SPOTS, 3))
    cells[:, 0] = rng.choice(len(counts), PSEUDO_SPOTS, p=chances / chances.sum())
    shares = rng.dirichlet([1, 0.5, 0.5] if mixed else [3, 0.2, 0.2], PSEUDO_SPOTS)
    profiles = counts[cells] / np.maximum(counts.sum(axis=1), 1)[cells, None]
    means = np.einsum("sc,scg->sg", shares, profiles) * rng.choice(depths, (PSEUDO_SPOTS, 1))
    pseudo = rng.poisson(means).astype(np.float32)
    counts = np.vstack([counts[cells[:, 0]], pseudo])
    features = np.vstack([features[cells[:, 0]], Platform.of(pseudo).features(pseudo)])
    latent = np.vstack([latent[cells[:, 0]], np.einsum("sc,scl->sl", shares, latent[cells])], dtype=np.float32)

    encoder = Encoder(ridge(features, latent, 0.3), rng, backbone.spherical)
    vae = backbone(encoder.on(features), targets := backbone.targets(counts), rng)
    inputs, wanted, ties = map(trainer.tensor, (features, targets, latent))

    def loss() -> Tensor:
        rows = trainer.batch(len(inputs))
        noisy = vae.perturbed(inputs[rows], trainer) + INPUT_NOISE * trainer.noise(inputs[rows])
        mean, vae_loss = vae(encoder, noisy, wanted[rows], trainer)
        return vae_loss + vae.distance(mean, ties[rows]) / 2

    trainer.fit(f"{stage} 2: the cells' shared genes", [encoder, vae], loss, STEPS[2])
    return encoder, vae


def aligned_space(
    encoder: Encoder,
    vae: Vae,
    cell_features: np.ndarray,
    features: np.ndarray,
    counts: np.ndarray,
    trainer: Trainer,
    stage: str,
) -> tuple[Encoder, float]:
    """Step 3: a VAE on the section, aligned to the cells against a discriminator.

    Returns its encoder, and the share by which it lowered the decoder's loss on the section.

    Three things stop the discriminator from swapping cell types. Cells and spots share one encoder, which must
    keep the cells in place, and step 2's decoder, to which only a scale and an offset for each gene are added.
    Each spot is anchored to the cells nearest to it and to its look-alikes. And the discriminator sees only
    cells near spots, so types need not be equally common on both sides.
    """
    cell_latent, start = encoder.on(cell_features), encoder.on(features)
    near_cells = nearest(start, cell_latent, ANCHOR_CELLS)[1]
    spot_pca = principal_components(features, 30)
    alike = averaging(nearest(spot_pca, spot_pca, ALIKE_SPOTS)[1], len(spot_pca))
    anchors = alike @ (start + averaging(near_cells, len(cell_latent)) @ cell_latent) / 2

    targets = vae.targets(counts)
    encoder, vae = deepcopy(encoder), vae.for_platform(start, targets)
    discriminator = Correction(start.shape[1], 1, trainer.rng)
    inputs, wanted, ties, cell_inputs, cell_ties = map(
        trainer.tensor, (features, targets, anchors, cell_features, cell_latent)
    )
    neighbours = trainer.indices(near_cells)

    def loss() -> Tensor:
        spots, cells = trainer.batch(len(inputs)), trainer.batch(len(cell_inputs))
        mean, vae_loss = vae(encoder, vae.perturbed(inputs[spots], trainer), wanted[spots], trainer)
        anchored = vae.distance(mean, ties[spots]) + vae.distance(encoder.predict(cell_inputs[cells]), cell_ties[cells])
        real = cell_ties[neighbours[spots, trainer.batch(neighbours.shape[1])]]
        return vae_loss + ANCHOR_WEIGHT * anchored + adversarial(discriminator, real, mean, ADVERSARY_WEIGHT)

    @torch.no_grad()
    def decoding_loss() -> float:
        """On the same spots, with the same noise, every time."""
        probe, spots = Trainer(0, trainer.device), slice(None, None, len(inputs) // PROBED + 1)
        return float(vae.to(trainer.device)(encoder.to(trainer.device), inputs[spots], wanted[spots], probe)[1])

    before = decoding_loss()
    trainer.fit(f"{stage} 3: aligning the section", [encoder, vae, discriminator], loss, STEPS[3])
    return encoder, 1 - decoding_loss() / before


def spatial_space(
    encoder: Encoder,
    features: np.ndarray,
    latent: np.ndarray,
    spot_graph: SpotGraph,
    diffusion_time: float,
    trainer: Trainer,
) -> np.ndarray:
    """Step 4: a variational graph autoencoder, tied to step 3. Returns a vector for each spot's surroundings.

    Its graph convolutions are applied once, before the weights, and its decoder tells neighbours on the tissue
    from random pairs by their distance.
    """
    convolved = diffuse(spot_graph.average, features, NICHE_SCALE * diffusion_time)
    around = diffuse(spot_graph.average, latent, NICHE_SCALE * diffusion_time)
    scale = np.sqrt(around.var(axis=0).mean()) or 1
    encoder = deepcopy(encoder)
    for weights in (encoder.slopes, encoder.wide[-1]):
        weights.data /= scale
    encoder.spherical = False  # surroundings are mixtures, which lie inside a sphere
    inputs, ties, edges = trainer.tensor(convolved), trainer.tensor(around / scale), trainer.indices(spot_graph.edges)
    link = nn.ParameterList([parameter(np.array(2.0)), parameter(np.array(1.0))])

    def loss() -> Tensor:
        pairs = edges[:, trainer.batch(edges.shape[1])].ravel()
        mean, log_spread = encoder(inputs[pairs])
        draw, divergence = Vae.draw(mean, log_spread, trainer)
        graph = linked(draw, lambda squares: link[0] - link[1].exp() * squares / latent.shape[1])
        return EDGE_WEIGHT * latent.shape[1] * graph + divergence / 10 + euclidean(mean, ties[pairs])

    trainer.fit("Step 4: the spatial graph", [encoder, link], loss, STEPS[4], rate=2e-3)
    return encoder.on(convolved)
