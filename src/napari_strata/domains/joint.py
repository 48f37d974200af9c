"""Several sections as one, so that their embeddings share a space."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pandas as pd
from anndata import AnnData

from napari_strata.core import slots
from napari_strata.core.labelling import labels_of
from napari_strata.preprocess.counts import counts_of
from napari_strata.spatial.sections import sections_of
from napari_strata.study.genes import Stack

PART = "strata_part"


def joined(sections: Sequence[AnnData], annotation: str) -> AnnData:
    """The counts of the genes that all have, the positions, and the annotation, which only the first may lack."""
    stack, tables = Stack(), []
    for number, each in enumerate(sections):
        stack.add(f"section {number + 1}", counts_of(each, f"Section {number + 1}"))
        parts, labelled = sections_of(each), number > 0 or annotation in each.obs
        table = pd.DataFrame({slots.EXCLUDED: slots.left_out(each)})
        table[PART] = [f"{number} {code}" for code in parts.codes] if parts is not None else str(number)
        table[annotation] = labels_of(each, annotation).astype(object) if labelled else None
        tables.append(table)
    counts, _, measured = stack.whole()
    whole = AnnData(
        counts[:, np.flatnonzero(measured.all(axis=1))],
        obs=pd.concat(tables, ignore_index=True).rename(index=str),
        obsm={slots.SPATIAL: np.vstack([slots.coordinates(each) for each in sections])},
    )
    slots.record(whole, "sections", key=PART)
    return whole
