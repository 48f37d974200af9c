"""Which backbone's latent space keeps a reference's cell types apart best."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from napari_strata.core import slots
from napari_strata.core.errors import StrataError, require_at_least
from napari_strata.core.progress import report
from napari_strata.mapping import chain
from napari_strata.mapping.backbones import BACKBONES, backbone_named
from napari_strata.mapping.genes import variable_genes
from napari_strata.mapping.rows import batches_of, require_enough, training_rows
from napari_strata.nn.training import Device, Trainer, within_memory
from napari_strata.numerics.parallel import serial_blas
from napari_strata.preprocess.counts import counts_of

if TYPE_CHECKING:
    from anndata import AnnData

FOLDS = 4  # the paper's
KS = (1, 3, 5, 10, 15, 20, 30, 50)  # denser where accuracy changes fastest


@serial_blas
@within_memory()
def compare_backbones(
    cells: AnnData,
    labels: str,
    *,
    backbones: Iterable[str] = tuple(BACKBONES),
    ks: Iterable[int] = KS,
    n_variable_genes: int = 2000,
    housekeeping: Iterable[str] | None = None,
    batch_key: str | None = None,
    seed: int = 0,
    device: Device = None,
) -> pd.DataFrame:
    """Score each backbone by how well a cell's k nearest in its latent space give the cell's label.

    The scores are from 4-fold cross-validation. A backbone embeds the cells as in step 1 of `map_cells`, and never
    sees the labels.

    Parameters
    ----------
    cells
        The scRNA-seq reference. It is not changed.
    labels
        Its column of cell types.
    backbones
        The autoencoders to compare; by default all.
    ks
        The numbers of neighbours to try.
    n_variable_genes, housekeeping, batch_key, seed, device
        As in `map_cells`.

    Returns
    -------
    By backbone, a row for each ``k``, with the ``mean`` and ``std`` of the accuracy over the folds, best first.

    Examples
    --------
    >>> cells = strata.simulate_reference(n_cells=200)
    >>> strata.compare_backbones(cells, "cell_type", backbones=["scvi"], ks=[5]).index.tolist()
    ['scvi']
    """
    chosen = {name: backbone_named(name) for name in ([backbones] if isinstance(backbones, str) else backbones)}
    require_at_least("n_variable_genes", n_variable_genes, 1)
    report("Choosing genes")
    types, batch = pd.factorize(slots.column(cells.obs, labels, "The reference"))[0], batches_of(cells.obs, batch_key)
    reference = counts_of(cells, "The reference")
    require_enough(reference.depth * (types >= 0), "labelled cells with counts")
    rows = training_rows(reference.depth * (types >= 0), np.random.default_rng(seed))
    if not 2 <= len(np.unique(types[rows])) <= len(rows) / 2:
        raise StrataError(f"obs[{labels!r}] has {types.max() + 1} values; choose a column of cell types.")
    ks = sorted({k for k in ks if 1 <= k <= len(rows) * (FOLDS - 1) // FOLDS})
    if not (ks and chosen):
        raise StrataError(f"There is nothing to compare; give a backbone, and a k from 1 to {len(rows) // 2}.")
    counts = reference.values[rows][:, variable_genes(reference, n_variable_genes, housekeeping)].toarray()
    tables = {}
    for name, backbone in chosen.items():
        shared, trainer = np.zeros(counts.shape[1], bool), Trainer(seed, device)
        latent = chain.reference_space(backbone, counts, shared, None if batch is None else batch[rows], trainer, name)
        tables[name] = neighbour_accuracy(latent, types[rows], ks, seed)
    table = pd.concat(tables, names=["backbone"]).reset_index("k")
    return table.sort_values("mean", ascending=False, kind="stable")


def neighbour_accuracy(latent: np.ndarray, types: np.ndarray, ks: list[int], seed: int) -> pd.DataFrame:
    """Distances are Euclidean, which on a sphere orders neighbours as the angle does."""
    from sklearn.model_selection import KFold, cross_val_score
    from sklearn.neighbors import KNeighborsClassifier

    folds = KFold(FOLDS, shuffle=True, random_state=seed)
    scores = np.array([cross_val_score(KNeighborsClassifier(k), latent, types, cv=folds) for k in ks])
    return pd.DataFrame({"mean": scores.mean(axis=1), "std": scores.std(axis=1, ddof=1)}, pd.Index(ks, name="k"))
