"""How well a ranking agrees with annotations. No score ever sees them."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from napari_strata.core import slots
from napari_strata.core.errors import StrataError
from napari_strata.numerics.agreement import adjusted_rand
from napari_strata.numerics.kmeans import kmeans

if TYPE_CHECKING:
    from anndata import AnnData

TOP = 5  # about as many as a user looks at


def annotation_codes(section: AnnData, column: str) -> np.ndarray:
    """Each spot's label as a number, and -1 where it has none."""
    codes, labels = pd.factorize(slots.column(section.obs, column))
    if not 2 <= len(labels) <= slots.MOST_LABELS:
        raise StrataError(f"obs[{column!r}] has {len(labels)} labels; choose a column with 2 to {slots.MOST_LABELS}.")
    return np.asarray(codes)


def kmeans_ari(embedding: np.ndarray, truth: np.ndarray) -> float:
    """The paper's measure of an embedding's quality: the ARI of k-means, told the number of labels."""
    return adjusted_rand(truth, kmeans(embedding, truth.max() + 1))


def agreement(table: pd.DataFrame) -> dict[str, float]:
    """The Spearman correlation of score with ARI, its p-value, and the best ARI among the top five."""
    scored = table.dropna(subset=["score", "ari"])
    correlation, p_value = spearman(scored["score"], scored["ari"])
    return {
        "spearman": correlation,
        "p_value": p_value,
        "best_ari_in_top_5": float(scored["ari"].head(TOP).max()),
        "best_ari": float(scored["ari"].max()),
    }


def spearman(scores: pd.Series, quality: pd.Series) -> tuple[float, float]:
    """The correlation and its p-value, over the candidates that have a score; NaN where either side is constant."""
    from scipy.stats import spearmanr

    scores, quality = scores.dropna(), quality[scores.notna()]
    varies = len(scores) > 2 and scores.nunique() > 1 and quality.nunique() > 1
    correlation, p_value = spearmanr(scores, quality) if varies else (np.nan, np.nan)
    return float(correlation), float(p_value)
