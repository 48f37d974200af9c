"""Which genes the mapping uses, and how the reference's names meet the section's."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd

from napari_strata.core.errors import StrataError
from napari_strata.mapping.rows import even_sample
from napari_strata.numerics.kernel import kernel
from napari_strata.preprocess.expression import Expression
from napari_strata.preprocess.gene_names import FEWEST_SHARED, aliases, find_genes

MITOCHONDRIAL_OR_RIBOSOMAL = r"MT-.+|M?RP[LS]\d+[A-Z]?\d?|RPLP\d|RPSA"
SECTIONS_OWN = 0.2  # of the shared genes
MOST_MEASURED = 20_000  # rows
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


class SharedGenes(NamedTuple):
    in_cells: np.ndarray
    in_section: np.ndarray
    housekeeping: np.ndarray  # positions in the reference


def shared_genes(cells: Expression, spots: Expression, n: int, housekeeping: Iterable[str] | None) -> SharedGenes:
    """Those that vary most on both sides, and some that vary in the section alone, which betray a missing type."""
    in_cells, in_section = overlap(cells.var, spots.var)
    of_cells, of_spots = _moments(cells), _moments(spots).iloc[in_section]
    removed = _housekeeping(cells.var, of_cells, housekeeping)
    kept = (~removed & (of_cells["variance"] > 0).to_numpy())[in_cells] & (of_spots["variance"] > 0).to_numpy()
    if kept.sum() < FEWEST_SHARED:
        raise StrataError(
            f"Only {kept.sum()} of the {len(kept)} shared genes are expressed on both sides and not housekeeping, and "
            f"{FEWEST_SHARED} are needed; choose a reference of the same tissue, or give housekeeping=[]."
        )
    own = of_spots["excess"].to_numpy()[kept]
    merit = np.sqrt(of_cells["excess"].to_numpy()[in_cells][kept] * own)
    merit[np.argsort(-own, kind="stable")[: int(SECTIONS_OWN * n)]] = np.inf
    best = np.sort(np.flatnonzero(kept)[np.argsort(-merit, kind="stable")[:n]])
    return SharedGenes(in_cells[best], in_section[best], np.flatnonzero(removed))


def variable_genes(cells: Expression, n: int, housekeeping: Iterable[str] | None) -> np.ndarray:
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
    sample = expression.of_rows(even_sample(expression.depth, MOST_MEASURED))
    values, sums = sample.values, np.zeros((sample.values.shape[1], 5))
    _add_moments(values.indptr, values.indices, values.data, sample.usual_depth / sample.depth, sums)
    detected, linear, linear_square, mean, square = sums.T / values.shape[0]
    variance, linear = np.maximum(square - mean**2, 0), np.maximum(linear, 1e-12)
    dispersion = np.maximum(linear_square / linear - linear, 0)
    return pd.DataFrame(
        {
            "mean": mean,
            "variance": np.where(variance > 1e-6 * mean**2, variance, 0),
            "detected": detected,
            "variation": np.sqrt(dispersion / linear),
            "excess": variance * np.log1p(dispersion),
        }
    )


@kernel
def _add_moments(
    starts: np.ndarray, genes: np.ndarray, counts: np.ndarray, scales: np.ndarray, sums: np.ndarray
) -> None:
    for row in range(len(scales)):
        log_of_one = np.log1p(np.float64(scales[row]))  # most counts are one, and the logarithm is most of the work
        for entry in range(starts[row], starts[row + 1]):
            linear = np.float64(counts[entry] * scales[row])
            log = log_of_one if counts[entry] == 1 else np.log1p(linear)
            for at, term in enumerate((1.0, linear, linear * linear, log, log * log)):
                sums[genes[entry], at] += term
