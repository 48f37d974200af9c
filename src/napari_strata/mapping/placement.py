"""From a cell's latent vector to a distribution over the tissue, and to a place in it.

Step 4's space is divided into regions many times over, from coarse to fine. A network learns from the spots
which regions a latent vector occurs in. A cell goes where most of its probability lies, never to an average.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np
from scipy.special import softmax
from torch import Tensor

from napari_strata.core.progress import checkpoint, track
from napari_strata.nn.networks import Logits
from napari_strata.nn.training import Trainer
from napari_strata.numerics.agreement import cluster_sums
from napari_strata.numerics.consensus import one_hot
from napari_strata.numerics.discriminant import discriminant, extended
from napari_strata.numerics.kmeans import kmeans
from napari_strata.numerics.mixture import mixture
from napari_strata.numerics.nearest import unit_rows
from napari_strata.numerics.parallel import parallel_map
from napari_strata.numerics.pca import principal_components
from napari_strata.spatial.smoothing import diffuse
from napari_strata.spatial.spot_graph import SpotGraph

REGION_COUNTS = (6, 8, 10, 12, 15)  # several, so that no one clustering's borders decide
WIDTHS = (6, 8, 10, 12, 15, 20)  # likewise
NICHES = 100  # finer than any region, and few enough for the network to learn
STEPS = 200  # short, since the network is small
LATENT_NOISE = 1.0  # in the narrowest dimension's spread, since cells lie near spots and not on them
CROWDING = 4.0  # how many times its share of the cells a niche may take
SHARPNESS = 4.0  # within a niche, a like spot is e⁴ times as likely as an unrelated one
HULL_SPOTS, HULL_QUANTILE = 500, 0.95  # so a type counts as filling spots if it fills a twentieth of them
MINOR = 0.35  # of the way from the average spot to the cell
MOST_CHOICES = 2000  # spots that a cell is compared with, in its niche
MOST_PAIRS, PAIRS_PER_BLOCK = 200_000_000, 8_000_000  # cells × spots: seconds of work, in blocks of 32 MB


@dataclass(frozen=True)
class Regions:
    network: Logits
    firsts: np.ndarray  # where each division's regions start among the network's outputs, and where the last ends
    niche_of_spot: np.ndarray  # a niche is a group of spots that the divisions treat alike
    niches: np.ndarray  # niches × regions: the share of the niche in the region
    hull: np.ndarray  # a sample of the spots' latent vectors where those are mixtures, which pure cells lie beyond

    @classmethod
    def learn(
        cls,
        spatial: np.ndarray,
        every_latent: np.ndarray,
        whole: SpotGraph,
        diffusion_time: float,
        mixed: bool,
        trainer: Trainer,
    ) -> Self:
        """``spatial`` has a row for each of the sampled spots."""
        spot_graph, latent = whole.sample, every_latent[whole.sampled]
        counts = sorted({min(k, max(len(spot_graph) // 10, 2)) for k in REGION_COUNTS})
        components = principal_components(spatial, max(WIDTHS))
        paths = parallel_map(
            lambda run: mixture(
                components[:, : WIDTHS[run]], spot_graph.edges, diffusion_time, counts, [trainer.seed, run]
            ),
            range(len(WIDTHS)),
        )
        divisions = [labels for path in track(paths, "Dividing the tissue", len(WIDTHS)) for labels in path.values()]
        votes, firsts = one_hot(divisions)
        starts = [discriminant(latent, one_hot([labels])[0].toarray(), shrinkage=0.2) for labels in divisions]
        slopes, offsets = (np.concatenate(part, axis=-1) for part in zip(*starts, strict=True))
        network = Logits(slopes, trainer.rng, offsets + np.log(votes.mean(axis=0) + 1e-9))

        # A spot learns its neighbours' regions: its own are partly a product of its own noise.
        inputs, neighbours = trainer.tensor(latent), trainer.indices(spot_graph.edges)
        answers = trainer.indices(np.column_stack(divisions) + firsts[:-1])
        members = trainer.tensor(np.repeat(np.eye(len(divisions)), np.diff(firsts), axis=0))
        noise = LATENT_NOISE * float(latent.std(axis=0).min())

        def loss() -> Tensor:
            spots, beside = neighbours[:, trainer.batch(neighbours.shape[1], 512)]
            logits = network(inputs[spots] + noise * trainer.noise(inputs[spots])).clamp(-60, 60)
            return ((logits.exp() @ members).log() - logits.gather(1, answers[beside])).mean()

        trainer.fit("Learning where cells belong", [network], loss, STEPS, rate=1e-2)
        niche = kmeans(
            principal_components(votes, 30), min(NICHES, len(spot_graph) // 10 + 1), seed=trainer.seed, starts=1
        )
        niche = np.unique(niche, return_inverse=True)[1]
        sums, sizes = cluster_sums(votes, niche)
        if spot_graph is not whole:
            niche = extended(diffuse(whole.average, every_latent, diffusion_time / 2), whole.sampled, niche)
        hull = latent[:: len(latent) // HULL_SPOTS + 1] if mixed else latent[:0]
        return cls(network, firsts, niche, sums / sizes[:, None].astype(np.float32), hull)

    def _minor(self, latent: np.ndarray, spot_latent: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The cells whose like is a small part of every spot, and for those × niches, the probability of one spot.

        The network would put them all in the place that has slightly the most. They are spread by how much of their
        like each niche has, which is how far it lies in their direction.
        """
        is_minor = np.zeros(len(latent), bool)
        if not len(self.hull):
            return is_minor, np.zeros((0, len(self.niches)), np.float32)
        away = latent - (centre := self.hull.mean(axis=0))
        for block in _blocks(np.arange(len(latent)), len(self.hull)):
            reach = np.quantile(away[block] @ (self.hull - centre).T, HULL_QUANTILE, axis=1)
            is_minor[block] = reach < MINOR * np.square(away[block]).sum(axis=1)
        sums, sizes = cluster_sums(spot_latent, self.niche_of_spot, len(self.niches))
        along = away[is_minor] @ (sums / np.maximum(sizes, 1)[:, None] - centre).T
        weights = np.maximum(along - np.quantile(along, 0.25, axis=1, keepdims=True), 1e-6)
        return is_minor, np.asarray(weights / (weights @ sizes)[:, None], np.float32)

    @property
    def _niche_sizes(self) -> np.ndarray:
        return np.bincount(self.niche_of_spot, minlength=len(self.niches))

    def probabilities(self, latent: np.ndarray) -> np.ndarray:
        """Cells × regions, with each division weighing the same and each row summing to one."""
        logits = self.network.on(latent)
        for first, end in pairwise(self.firsts):
            logits[:, first:end] = softmax(logits[:, first:end], axis=1) / (len(self.firsts) - 1)
        return logits

    def density(self, latent: np.ndarray, spot_latent: np.ndarray) -> np.ndarray:
        """The mean over these cells of their probability for each spot, from a sample of them if there are many."""
        latent = latent[:: len(latent) * len(spot_latent) // MOST_PAIRS + 1]
        region_sizes = self._niche_sizes @ self.niches + 1e-9
        by_niche = ((self.probabilities(latent) / region_sizes) @ self.niches.T).astype(np.float32)
        is_minor, spread = self._minor(latent, spot_latent)
        by_niche[is_minor] = spread
        total, spots = np.zeros(len(spot_latent)), unit_rows(spot_latent).T
        for block in _blocks(np.arange(len(latent)), len(spot_latent)):
            weights = by_niche[block][:, self.niche_of_spot] * np.exp(SHARPNESS * (unit_rows(latent[block]) @ spots))
            total += (weights / weights.sum(axis=1, keepdims=True)).sum(axis=0)
        return total / max(len(latent), 1)

    def place(
        self, latent: np.ndarray, spot_latent: np.ndarray, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each cell's spot, and the probability that it belongs in that spot's region."""
        belonging, (is_minor, spread) = self.probabilities(latent) @ self.niches.T, self._minor(latent, spot_latent)
        niche = _within_capacity(belonging, self._niche_sizes, rng)
        niche[is_minor] = (np.log(spread * self._niche_sizes + 1e-30) + rng.gumbel(size=spread.shape)).argmax(axis=1)
        spot = np.empty(len(latent), np.int64)
        for label in np.unique(niche):
            inside = np.flatnonzero(self.niche_of_spot == label)
            for block in _blocks(np.flatnonzero(niche == label), min(len(inside), MOST_CHOICES)):
                spots = inside if len(inside) <= MOST_CHOICES else rng.choice(inside, MOST_CHOICES, replace=False)
                likeness = unit_rows(latent[block]) @ unit_rows(spot_latent[spots]).T
                spot[block] = spots[(SHARPNESS * likeness + rng.gumbel(size=likeness.shape)).argmax(axis=1)]
        return spot, belonging[np.arange(len(latent)), niche]


def _within_capacity(belonging: np.ndarray, sizes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Each cell's best niche. Near-ties fall by size, and a crowded niche's price rises until cells move on."""
    merit = belonging + 0.005 * (np.log(sizes + 1e-9) + rng.gumbel(size=belonging.shape)).astype(np.float32)
    merit[:, sizes == 0] = -np.inf
    room = np.maximum(CROWDING * len(belonging) * sizes / sizes.sum(), sizes) + 1e-9
    price = np.zeros(len(sizes), np.float32)
    for _ in range(100):
        chosen = (merit - price).argmax(axis=1)
        crowding = np.bincount(chosen, minlength=len(sizes)) / room
        if crowding.max() <= 1.05:
            break
        price += 0.01 * np.log(np.maximum(crowding, 1))
    return np.asarray(chosen)


def _blocks(rows: np.ndarray, width: int) -> Iterator[np.ndarray]:
    for block in np.array_split(rows, len(rows) * width // PAIRS_PER_BLOCK + 1):
        checkpoint()
        yield block
