"""Several sections as one, so that their embeddings share a space."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from napari_strata.core import slots
from napari_strata.core.errors import StrataError
from napari_strata.core.labelling import labels_of
from napari_strata.preprocess.counts import counts_of
from napari_strata.preprocess.gene_names import find_genes

FEWEST_SHARED = 10  # fewer genes in common mean another species, or another kind of gene name
PART = "strata_part"


def joined(sections: Sequence[AnnData], annotation: str) -> AnnData:
    """The counts of the genes that all have, the positions, and the annotation, which only the first may lack."""
    counts = [counts_of(each, f"Section {number}") for number, each in enumerate(sections, 1)]
    found = np.array([find_genes(counts[0].var, each.var) for each in counts])
    found = found[:, (found >= 0).all(axis=0)]
    if found.shape[1] < FEWEST_SHARED:
        raise StrataError(
            f"The sections share {found.shape[1]} genes; {FEWEST_SHARED} are needed to learn from another."
        )
    tables = []
    for number, each in enumerate(sections):
        parts, labelled = slots.sections(each), number > 0 or annotation in each.obs
        table = pd.DataFrame({slots.EXCLUDED: slots.left_out(each)})
        table[PART] = [f"{number} {code}" for code in parts.codes] if parts is not None else str(number)
        table[annotation] = labels_of(each, annotation).astype(object) if labelled else None
        tables.append(table)
    whole = AnnData(
        sparse.vstack([each.values[:, genes] for each, genes in zip(counts, found, strict=True)], format="csr"),
        obs=pd.concat(tables, ignore_index=True).rename(index=str),
        obsm={slots.SPATIAL: np.vstack([slots.coordinates(each) for each in sections])},
    )
    slots.record(whole, "sections", key=PART)
    return whole
