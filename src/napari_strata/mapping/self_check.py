"""Whether a mapping as a whole can be trusted."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import sparse

from napari_strata.mapping.aligning import N_COMPONENTS, Training
from napari_strata.mapping.features import centred_within, log_normalised, z_scores
from napari_strata.mapping.imputation import Imputer
from napari_strata.mapping.pair import Pair
from napari_strata.nn.networks import ridge
from napari_strata.nn.training import Trainer
from napari_strata.numerics.pca import principal_components

# Lenient: these flag a failed mapping, not a mediocre one.
LEAST_R, LEAST_Z, LEAST_RECOVERED, LEAST_LEARNT, MOST_UNASSIGNED = 0.05, 4.0, 1 / 3, 1e-4, 0.5


def held_out_check(pair: Pair, training: Training, trainer: Trainer) -> pd.DataFrame:
    """Steps 2 and 3 without a fifth of the shared genes, which are then imputed and compared with the section.

    They are every fifth in order of abundance. Random ones would let the seed decide the verdict.
    """
    held_out = np.sort(np.argsort(-pair.spots.counts.sum(axis=0), kind="stable")[2::5])
    cells, spots = (np.delete(counts, held_out, axis=1) for counts in (training.cells, training.spots))
    encoder, of_cells, of_spots, _ = replace(training, cells=cells, spots=spots).align(trainer, "Self-check, step")
    features = of_spots.features(spots)
    imputer = Imputer(
        encoder.on(centred_within(of_cells.features(cells), training.batch)), encoder.on(features),
        sparse.csr_array(cells), sparse.csr_array(spots), principal_components(features, N_COMPONENTS),
    )  # fmt: skip
    known = pair.reference.of_rows(training.cell_rows).normalised()[:, pair.shared[held_out]].toarray()
    return _correlations(imputer, known, training.spots, held_out).set_axis(pair.shared_genes[held_out].rename("gene"))


def faults(check: pd.DataFrame, learnt: float, presence: np.ndarray) -> list[str]:
    """Why the mapping is poor; empty if it is not. Files of earlier releases lack ``r_latent`` and ``learnt``."""
    means, found = check.mean(), []
    if means["r"] < LEAST_R or means["r"] * np.sqrt(len(presence) * len(check)) < LEAST_Z:
        found.append("held-out genes are predicted hardly better than by chance")
    elif means["r"] < LEAST_RECOVERED * means["attainable"]:
        found.append("held-out genes are predicted less than a third as well as the section allows")
    elif means.get("r_latent", np.nan) < LEAST_RECOVERED * means["r"]:
        found.append("spots do not lie near like cells in the latent space")
    if learnt < LEAST_LEARNT:
        found.append("the networks learnt nothing from the section")
    if (presence == 0).mean() > MOST_UNASSIGNED:
        found.append("most spots are unlike any cell of the reference")
    return found


def _correlations(imputer: Imputer, of_cells: np.ndarray, counts: np.ndarray, held_out: np.ndarray) -> pd.DataFrame:
    """For each held-out gene, Pearson's r with its imputation, the r that the section's other genes attain, and
    that of the nearest cells alone.

    Sequencing depth is regressed out first, since any reference can predict that.
    """
    measured = log_normalised(counts)[:, held_out]
    leading = imputer.spot_pca[:, :15]
    leverage = np.square(leading / (np.linalg.norm(leading, axis=0) + 1e-9)).sum(axis=1, keepdims=True).clip(max=0.9)
    centred = measured - measured.mean(axis=0)
    regressed = (leading @ ridge(leading, centred, 1e-3) - leverage * centred) / (1 - leverage)  # leaving each spot out
    from_section = regressed + measured[imputer.alike[:, 1:]].mean(axis=1)
    depth = z_scores(np.log1p(counts.sum(axis=1, keepdims=True)))

    def beyond_depth(values: np.ndarray) -> np.ndarray:
        values = values / (values.std(axis=0) + 1e-12)
        return z_scores(values - depth @ ridge(depth, values, 1e-6))

    estimates = {"r": imputer.impute(of_cells), "attainable": from_section, "r_latent": imputer.from_cells @ of_cells}
    return pd.DataFrame(
        {name: (beyond_depth(values) * beyond_depth(measured)).mean(axis=0) for name, values in estimates.items()}
    )
