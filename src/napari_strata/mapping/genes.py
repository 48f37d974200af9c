"""Which genes the mapping uses, and how the reference's names meet the section's."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from napari_strata.core.errors import StrataError
from napari_strata.preprocess.expression import Expression, scale_rows
from napari_strata.preprocess.gene_names import FEWEST_SHARED, aliases, find_genes

MITOCHONDRIAL_OR_RIBOSOMAL = r"MT-.+|M?RP[LS]\d+[A-Z]?\d?|RPLP\d|RPSA"
FLAT_DETECTED, FLAT_VARIATION = 0.98, 0.3  # seen everywhere and nearly constant, so it tells no types apart


def overlap(cells: pd.DataFrame, section: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """The positions of the shared genes in the two ``var`` tables."""
    in_cells, in_section = np.unique(find_genes(section, cells, once=True), return_index=True)
    in_cells, in_section = in_cells[in_cells >= 0], in_section[in_cells >= 0]
    if len(in_cells) < FEWEST_SHARED:
        raise StrataError(
            f"The reference and the section share {len(in_cells)} genes, and {FEWEST_SHARED} are needed (the reference "
            f"has {', '.join(map(str, cells.index[:3]))}; the section {', '.join(map(str, section.index[:3]))}); "
            "check that both are of one species and name their genes alike."
        )
    return in_cells, in_section


@dataclass(frozen=True)
class GeneChoice:
    variable: np.ndarray  # positions in the reference, the shared genes among them
    shared_in_cells: np.ndarray
    shared_in_section: np.ndarray
    housekeeping: np.ndarray


def choose_genes(
    cells: Expression, spots: Expression, n_variable: int, n_shared: int, housekeeping: Iterable[str] | None
) -> GeneChoice:
    in_cells, in_section = overlap(cells.var, spots.var)
    of_cells, of_spots = _moments(cells), _moments(spots).iloc[in_section]
    removed = _housekeeping(cells.var, of_cells, housekeeping)
    usable = ~removed & (of_cells["variance"] > 0).to_numpy()

    kept = usable[in_cells] & (of_spots["variance"] > 0).to_numpy()
    if kept.sum() < FEWEST_SHARED:
        raise StrataError(
            f"Only {kept.sum()} of the {len(kept)} shared genes are expressed on both sides and not housekeeping, and "
            f"{FEWEST_SHARED} are needed; choose a reference of the same tissue, or give housekeeping=[]."
        )
    merit = np.sqrt(of_cells["excess"].to_numpy()[in_cells] * of_spots["excess"].to_numpy())
    best = np.sort(np.flatnonzero(kept)[np.argsort(-merit[kept], kind="stable")[:n_shared]])
    variable = of_cells["variance"][usable].nlargest(n_variable).index
    return GeneChoice(np.union1d(variable, in_cells[best]), in_cells[best], in_section[best], np.flatnonzero(removed))


def variable_genes(cells: Expression, n: int, housekeeping: Iterable[str] | None) -> np.ndarray:
    """The reference's own choice, where there is no section."""
    moments = _moments(cells)
    usable = ~_housekeeping(cells.var, moments, housekeeping) & (moments["variance"] > 0)
    if usable.sum() < FEWEST_SHARED:
        raise StrataError(f"Only {usable.sum()} genes vary and are not housekeeping; {FEWEST_SHARED} are needed.")
    return np.sort(moments["variance"][usable].nlargest(n).index)


def _housekeeping(var: pd.DataFrame, moments: pd.DataFrame, listed: Iterable[str] | None) -> np.ndarray:
    if listed is not None:
        names = pd.DataFrame(index=[listed] if isinstance(listed, str) else list(listed))
        return np.isin(np.arange(len(var)), find_genes(names, var))
    named = np.any([names.str.fullmatch(MITOCHONDRIAL_OR_RIBOSOMAL) for names in aliases(var)], axis=0)
    flat = (moments["detected"] >= FLAT_DETECTED) & (moments["variation"] < FLAT_VARIATION)
    return np.asarray(named | (flat & (moments["mean"] >= moments["mean"].quantile(0.99))))


def _moments(expression: Expression) -> pd.DataFrame:
    """Of log-normalised values. ``excess`` is a gene's variance times how far its counts exceed Poisson's."""
    sample = expression.of_rows(np.arange(0, expression.values.shape[0], expression.values.shape[0] // 20_000 + 1))
    logs, depth = sample.normalised(), sample.depth
    linear = scale_rows(sample.values, sample.usual_depth / np.maximum(depth, 1e-9))
    mean, linear_mean = logs.mean(axis=0), np.maximum(linear.mean(axis=0), 1e-12)
    variance = np.maximum(logs.power(2).mean(axis=0) - mean**2, 0)
    dispersion = np.maximum(linear.power(2).mean(axis=0) / linear_mean - linear_mean, 0)
    return pd.DataFrame(
        {
            "mean": mean,
            "variance": np.where(variance > 1e-6 * mean**2, variance, 0),
            "detected": np.bincount(logs.indices, minlength=logs.shape[1]) / logs.shape[0],
            "variation": np.sqrt(dispersion / linear_mean),
            "excess": variance * np.log1p(dispersion),
        }
    )
