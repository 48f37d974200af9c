"""PyDESeq2's numerical steps for all genes at once, through the hook that it has for that.

Its own call an optimiser for each gene, which takes ten times as long. The model and the tests remain PyDESeq2's.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from pydeseq2.default_inference import DefaultInference
from scipy.special import gammaln, ndtr

from napari_strata.numerics.parallel import over_rows

RIDGE, LARGEST_COEFFICIENT = 1e-6, 30  # as in PyDESeq2
GENES_PER_BLOCK = 1000
MOST_STEPS, SETTLED = 100, 1e-6  # of reweighted least squares, and the step at which a gene is done
GRID_POINTS, NARROWINGS = 12, 16  # these find a dispersion to a thousandth of itself
GOLDEN = (5**0.5 - 1) / 2


class AllGenesAtOnce(DefaultInference):
    """The names and shapes are PyDESeq2's: counts and means are replicates × genes."""

    def lin_reg_mu(
        self, counts: np.ndarray, size_factors: np.ndarray, design_matrix: np.ndarray, min_mu: float
    ) -> np.ndarray:
        fitted = design_matrix @ np.linalg.pinv(design_matrix) @ (counts / size_factors[:, None])
        return np.asarray(np.maximum(size_factors[:, None] * fitted, min_mu))

    def irls(
        self, counts: np.ndarray, size_factors: np.ndarray, design_matrix: np.ndarray, disp: np.ndarray, min_mu: float,
        **_: Any,
    ) -> tuple[np.ndarray, ...]:  # fmt: skip
        def fit(genes: slice) -> tuple[np.ndarray, ...]:
            return _coefficients(counts.T[genes], size_factors, design_matrix, disp[genes, None], min_mu)

        coefficients, means, leverages, converged = _in_blocks(fit, len(disp))
        return coefficients, means.T, leverages.T, converged

    def alpha_mle(
        self, counts: np.ndarray, design_matrix: np.ndarray, mu: np.ndarray, alpha_hat: np.ndarray, min_disp: float,
        max_disp: float, prior_disp_var: float | None = None, **_: Any,
    ) -> tuple[np.ndarray, np.ndarray]:  # fmt: skip
        def fit(genes: slice) -> tuple[np.ndarray]:
            seen, means, prior = counts.T[genes], mu.T[genes], np.log(alpha_hat[genes])

            def loss(log_dispersion: np.ndarray) -> np.ndarray:
                size = np.exp(-log_dispersion)[:, None]
                terms = (
                    gammaln(size) - gammaln(seen + size) + size * np.log1p(means / size) + seen * np.log(means + size)
                )
                cox_reid = np.linalg.slogdet(_information(design_matrix, means / (1 + means / size)))[1] / 2
                penalty = (log_dispersion - prior) ** 2 / (2 * prior_disp_var) if prior_disp_var else 0
                return np.asarray(terms.sum(axis=1) + cox_reid + penalty)

            return (np.exp(_lowest(loss, np.log(min_disp), np.log(max_disp), len(seen))),)

        return _in_blocks(fit, len(alpha_hat))[0], np.full(len(alpha_hat), True)

    def wald_test(
        self, design_matrix: np.ndarray, disp: np.ndarray, lfc: np.ndarray, mu: np.ndarray, ridge_factor: np.ndarray,
        contrast: np.ndarray, **_: Any,
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:  # fmt: skip
        def spread(genes: slice) -> tuple[np.ndarray]:
            information = _information(design_matrix, mu.T[genes] / (1 + mu.T[genes] * disp[genes, None]))
            direction = np.linalg.solve(information + ridge_factor, contrast)
            return (np.sqrt(np.einsum("gi,gij,gj->g", direction, information, direction)),)

        (errors,) = _in_blocks(spread, len(disp))
        statistics = lfc @ contrast / errors
        return 2 * ndtr(-np.abs(statistics)), statistics, errors


def _coefficients(
    counts: np.ndarray, size_factors: np.ndarray, design: np.ndarray, dispersions: np.ndarray, least_mean: float
) -> tuple[np.ndarray, ...]:
    """From genes × replicates: the coefficients, the means, the leverages, and which genes converged."""
    coefficients = np.log(counts / size_factors + 0.1) @ np.linalg.pinv(design).T
    ridge, moving = RIDGE * np.eye(design.shape[1]), np.arange(len(counts))

    def means_and_weights(genes: np.ndarray | slice) -> tuple[np.ndarray, np.ndarray]:
        means = np.maximum(size_factors * np.exp(coefficients[genes] @ design.T), least_mean)
        return means, means / (1 + means * dispersions[genes])

    for _ in range(MOST_STEPS):
        means, weights = means_and_weights(moving)
        working = weights * (np.log(means / size_factors) + counts[moving] / means - 1)
        better = np.linalg.solve(_information(design, weights) + ridge, (working @ design)[..., None])[..., 0]
        steps = better.clip(-LARGEST_COEFFICIENT, LARGEST_COEFFICIENT) - coefficients[moving]
        coefficients[moving] += steps
        if not len(moving := moving[np.abs(steps).max(axis=1) > SETTLED]):
            break
    _, weights = means_and_weights(slice(None))
    leverages = weights * (design @ np.linalg.inv(_information(design, weights) + ridge) * design).sum(axis=2)
    converged = ~np.isin(np.arange(len(counts)), moving)
    return coefficients, size_factors * np.exp(coefficients @ design.T), leverages, converged


def _information(design: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """XᵀWX for each gene."""
    return np.tensordot(weights, design[:, :, None] * design[:, None], 1)


def _lowest(loss: Callable[[np.ndarray], np.ndarray], start: float, stop: float, n: int) -> np.ndarray:
    """Where each of n losses is lowest: the best point of a grid, and then a golden-section search around it."""
    grid = np.linspace(start, stop, GRID_POINTS)
    at = np.argmin([loss(np.full(n, point)) for point in grid], axis=0)
    near, far = grid[np.maximum(at - 1, 0)], grid[np.minimum(at + 1, GRID_POINTS - 1)]
    least = loss(best := far + GOLDEN * (near - far))  # the best so far always lies nearer to `near`
    for _ in range(NARROWINGS):
        value = loss(tried := near + far - best)
        is_better = value < least
        near, far = np.where(is_better, best, tried), np.where(is_better, far, near)
        best, least = np.where(is_better, tried, best), np.minimum(value, least)
    return np.asarray(best)


def _in_blocks(fit: Callable[[slice], tuple[np.ndarray, ...]], n_genes: int) -> list[np.ndarray]:
    blocks = over_rows(lambda start, stop: fit(slice(start, stop)), n_genes, GENES_PER_BLOCK)
    return list(map(np.concatenate, zip(*blocks, strict=True)))
