"""Whether a section has each of the reference's types, judged by their markers alone."""

from __future__ import annotations

import numpy as np
import pandas as pd

from napari_strata.mapping.features import Platform, z_scores
from napari_strata.mapping.pair import Pair
from napari_strata.mapping.profiles import reference_profiles
from napari_strata.mapping.rows import MOST_ROWS, even_sample

N_MARKERS, LEAST_FOLD = 10, 1.3  # over the next highest type
LEAST_COHERENCE, LEAST_Z = 0.1, 4
FOUND, NOT_FOUND, NO_MARKERS = "found", "markers not found", "no markers of its own"


def type_verdicts(pair: Pair, types: pd.Categorical) -> pd.DataFrame:
    """Where a type is present, half of its markers rise and fall with the other half. No label or share is used."""
    profiles = reference_profiles(pair.cell_counts, types.codes.astype(int)).shares
    counts = pair.spots.counts[even_sample(pair.spots.depth, MOST_ROWS)].toarray()
    features, depth = Platform.of(counts).features(counts), z_scores(np.log(counts.sum(axis=1, keepdims=True)))
    features -= depth @ (depth.T @ features) / len(depth)
    next_highest = np.sort(profiles, axis=0)[-2] if len(profiles) > 1 else profiles[0]
    rows = []
    for folds in profiles / next_highest:
        # A marker that the section hardly sees says little.
        merit = np.log(folds) * np.sqrt(np.log1p(counts.mean(axis=0)))
        markers = np.argsort(-merit)[:N_MARKERS]
        markers = markers[folds[markers] > LEAST_FOLD]
        coherence, verdict = np.nan, NO_MARKERS
        if len(markers) > 1:
            halves = z_scores(np.column_stack([features[:, markers[first::2]].mean(axis=1) for first in (0, 1)]))
            coherence = float(halves.prod(axis=1).mean())
            verdict = FOUND if coherence > max(LEAST_COHERENCE, LEAST_Z / len(counts) ** 0.5) else NOT_FOUND
        rows.append((verdict, coherence, ", ".join(map(str, pair.shared_genes[markers[:5]]))))
    return pd.DataFrame(rows, types.categories.rename("type"), ["verdict", "coherence", "markers"])
