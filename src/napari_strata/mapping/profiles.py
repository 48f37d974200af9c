"""What groups of the reference's cells would look like on the section's platform."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import softmax

from napari_strata.numerics.agreement import cluster_sums
from napari_strata.preprocess.expression import scale_rows

AMBIENT = 0.1  # of a cell's counts come from all the others, by diffusion or by faulty outlines
COMPOSITION_PRIOR = 180  # Dirichlet, over √genes; without it, a small panel's platform effects would pass for types


class Profiles(NamedTuple):
    shares: np.ndarray  # groups × genes, each row summing to one
    sizes: np.ndarray  # the counts that one cell of each group gives, in any unit
    overall: np.ndarray  # each group's share of all the counts


def reference_profiles(counts: sparse.csr_array, groups: np.ndarray) -> Profiles:
    """Each cell counts the same, however deep. Those of group -1 take no part."""
    depth = np.asarray(counts.sum(axis=1))
    sums, n_cells = (part[1:] for part in cluster_sums(scale_rows(counts, 1 / (depth + 1)), groups + 1))
    sizes = np.bincount(groups + 1, depth + 1)[1:] / n_cells
    shares = sums + 0.1 / sizes[:, None]
    shares /= shares.sum(axis=1, keepdims=True)
    return Profiles((1 - AMBIENT) * shares + AMBIENT * shares.mean(axis=0), sizes, n_cells * sizes / (n_cells @ sizes))


def on_platform(profiles: Profiles, totals: np.ndarray) -> Profiles:
    """With a factor for each gene, such that the section's ``totals`` are a mixture of the groups.

    The mixture is the one that needs the least spread of factors. So a type that fills the tissue is found as such:
    to hide it, all its markers would need large factors together. Fitted along with each spot, they would drift there.
    """
    of_cells, logs = profiles.shares * profiles.sizes[:, None], np.log(totals + 0.5)

    prior = COMPOSITION_PRIOR / len(logs) ** 0.5 / len(of_cells)

    def loss(logits: np.ndarray) -> tuple[float, np.ndarray]:
        mixture = softmax(logits)
        expected = mixture @ of_cells
        factors = logs - np.log(expected)
        variance = factors.var() + 1e-3
        slope = -(of_cells / expected) @ (factors - factors.mean()) / variance
        value = len(logs) / 2 * np.log(variance) - prior * np.log(mixture).sum()
        return value, mixture * (slope - mixture @ slope) - prior * (1 - len(mixture) * mixture)

    mixture = softmax(minimize(loss, np.zeros(len(of_cells)), jac=True, method="L-BFGS-B").x)
    adapted = of_cells * (totals + 1e-3) / (mixture @ of_cells)
    sizes = adapted.sum(axis=1)
    return Profiles(adapted / sizes[:, None], sizes, mixture * sizes / (mixture @ sizes))
