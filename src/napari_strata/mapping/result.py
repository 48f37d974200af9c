"""What `map_cells` returns."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy import sparse

from napari_strata.core.errors import StrataError
from napari_strata.core.progress import track
from napari_strata.io.files import PathLike
from napari_strata.mapping.fit import Fit
from napari_strata.mapping.verdicts import type_verdicts
from napari_strata.preprocess.counts import counts_of
from napari_strata.preprocess.gene_names import find_genes

if TYPE_CHECKING:
    from anndata import AnnData

GENES_PER_CHUNK = 100  # a dense chunk of a million spots stays under half a gigabyte
LEAST_GENES_FOUND = 0.8  # missing genes count as average, which a fifth of them can bear


class Mapping:
    """Cells placed on a section, and what its spots learn from them. Rows keep the order of the inputs.

    It comes from `map_cells` or `Mapping.load`. Each result is worked out when it is first asked for.

    Examples
    --------
    >>> cells, section = strata.simulate_reference(n_cells=300), strata.simulate_section(n_spots=200)
    >>> mapping = strata.map_cells(cells, section)
    >>> mapping.transfer_labels("cell_type").columns.tolist()
    ['label', 'confidence']
    >>> mapping.proportions("cell_type").shape[0] == mapping.impute(cells.var_names[:2]).shape[0] == section.n_obs
    True
    >>> round(float(mapping.probability_map(cells.obs_names[0]).sum()), 3)
    1.0
    >>> mapping.write_into(cells, section, labels="cell_type")
    >>> mapping.save("mapping.h5")
    >>> len(strata.Mapping.load("mapping.h5").place(cells[:5]))
    5
    """

    def __init__(self, fit: Fit) -> None:
        self._fit, self._pair, self._spots = fit, fit.pair, fit.pair.spots

    def __repr__(self) -> str:
        return f"<Mapping of {len(self._pair.obs):,} cells onto {len(self._spots.names):,} spots>"

    @property
    def positions(self) -> pd.DataFrame:
        """By cell: ``x``, ``y`` and ``confidence``, and among several the ``section``. NaN and 0 if it has no place."""
        return self._fit.positions

    @property
    def cell_latent(self) -> np.ndarray:
        return self._fit.latents.cells

    @property
    def spot_latent(self) -> np.ndarray:
        return np.asarray(self._spots.table(self._fit.latents.spots))

    @property
    def genes(self) -> pd.Index:
        """The genes that can be imputed: all of the reference's."""
        return self._pair.reference.var.index

    @property
    def shared_genes(self) -> pd.Index:
        return self._pair.shared_genes

    @property
    def settings(self) -> dict[str, Any]:
        return self._pair.settings

    @property
    def unexplained(self) -> pd.Series:
        """By spot: the share of its counts that no mixture of the reference gives. Where high, it is unassigned."""
        return self._spots.table(self._fit.unexplained.share, ["unexplained"])["unexplained"]

    @property
    def unexplained_genes(self) -> pd.DataFrame:
        """The genes behind that: their unexplained ``counts``, and the ``share`` of all their counts that those are."""
        return self._fit.unexplained.genes

    @property
    def check(self) -> pd.DataFrame:
        """By held-out gene: ``r`` between its imputed and measured values, the r ``attainable`` in the section, and
        ``r_latent``, of the nearest cells alone.
        """
        return self._fit.check

    @property
    def mixing(self) -> float:
        """How well cells and spots mix in the joint space, from 0 to 1."""
        return self._fit.latents.mixing

    @property
    def reliable(self) -> bool:
        """The self-check's verdict."""
        return not self._faults

    @property
    def summary(self) -> str:
        """The verdict and its figures, in words."""
        verdict = "The self-check passed." if self.reliable else f"This mapping is poor: {'; '.join(self._faults)}."
        is_unassigned = self._fit.presence == 0
        if (is_unassigned & (self._spots.depth > 0)).mean() > 0.01 and len(genes := self.unexplained_genes.index[:5]):
            verdict += f" The reference seems to lack cells with {', '.join(map(str, genes))}."
        return (
            f"{verdict} On {len(self.check)} held-out genes r = {self.check['r'].mean():.2f}, where the section itself "
            f"attains {self.check['attainable'].mean():.2f}. Mixing: {self.mixing:.2f}. Unassigned: "
            f"{self.positions['x'].isna().mean():.0%} of cells and {is_unassigned.mean():.0%} of spots."
        )

    def impute(self, genes: Iterable[str]) -> pd.DataFrame:
        """Estimate genes in the section.

        Parameters
        ----------
        genes
            Any of the reference's.

        Returns
        -------
        Spots × genes, log-normalised as in the reference. The columns' name, ``imputed``, marks them as such.
        """
        names = [genes] if isinstance(genes, str) else list(genes)
        found = find_genes(pd.DataFrame(index=pd.Index(names, dtype=object)), self._pair.reference.var)
        if not names or (found < 0).any():
            missing = ", ".join(str(name) for name, at in zip(names, found, strict=True) if at < 0)
            raise StrataError(f"The reference has no gene {missing[:200]}; impute those in its var_names.")
        chunks = track(np.array_split(found, len(found) // GENES_PER_CHUNK + 1), "Imputing")
        values = np.hstack([self._fit.imputer.impute(self._expression[:, chunk].toarray()) for chunk in chunks])
        return self._spots.table(values, names, self._fit.presence > 0).rename_axis(columns="imputed")

    def proportions(self, key: str) -> pd.DataFrame:
        """Estimate each spot's cell types.

        Parameters
        ----------
        key
            The reference's column of types.

        Returns
        -------
        Spots × types: shares of the cells where spots hold several, and probabilities for single cells. NaN where a
        spot is unassigned.
        """
        return self._spots.table(self._fit.shares(key), self._pair.types(key).categories, self._fit.presence > 0)

    def transfer_labels(self, key: str) -> pd.DataFrame:
        """Give each spot its likeliest cell type.

        Parameters
        ----------
        key
            The reference's column of types.

        Returns
        -------
        By spot: ``label`` and ``confidence``; NaN and 0 for a spot unlike any cell.
        """
        shares, presence = self._fit.shares(key), self._fit.presence
        found = self._spots.table(
            np.column_stack([shares.argmax(axis=1), shares.max(axis=1) * presence]), known=presence > 0
        )
        labels = pd.Categorical.from_codes(found[0].fillna(-1).astype(int), self._pair.types(key).categories)
        return pd.DataFrame({"label": labels, "confidence": found[1].fillna(0)})

    def type_verdicts(self, key: str) -> pd.DataFrame:
        """Tell which of the reference's types the section has, by whether their markers occur together in it.

        Parameters
        ----------
        key
            The reference's column of types.

        Returns
        -------
        By type: its mean ``share``; the ``verdict``, which is "found", "markers not found" or "no markers of its own";
        ``coherence``, the r between two halves of its markers; and the best ``markers``.
        """
        table = type_verdicts(self._pair, self._pair.types(key))
        table.insert(0, "share", self.proportions(key).mean().to_numpy())
        return table

    def probability_map(self, cells: str | Iterable[str]) -> pd.Series:
        """Show where in the section a cell, or a group of cells, may come from.

        Parameters
        ----------
        cells
            Names from the reference's ``obs_names``.

        Returns
        -------
        By spot: the probability, averaged over the cells. It sums to one.
        """
        names = [cells] if isinstance(cells, str) else list(cells)
        chosen = self._pair.obs.index.isin(names)
        if unknown := set(names).difference(self._pair.obs.index[chosen]):
            raise StrataError(f"The reference has no cell {min(unknown)!r}; give names from its obs_names.")
        density = self._fit.placer.regions.density(self.cell_latent[chosen], self._fit.latents.spots)
        return self._spots.table(density, ["probability"])["probability"]

    def place(self, cells: AnnData) -> pd.DataFrame:
        """Place new cells without retraining.

        Parameters
        ----------
        cells
            Counts from the reference's platform. If they have its column of batches, a known batch is corrected.

        Returns
        -------
        A table like `positions`.
        """
        new, pair, latents = counts_of(cells, "The new cells"), self._pair, self._fit.latents
        found = find_genes(pair.reference.var.iloc[pair.shared], new.var)
        if (found >= 0).mean() < LEAST_GENES_FOUND:
            raise StrataError(
                f"The new cells lack {(found < 0).sum()} of the mapping's {len(found)} genes, such as "
                f"{self.shared_genes[found < 0][0]}; run map_cells on them instead."
            )
        counts = sparse.csr_array(new.values[:, np.maximum(found, 0)] * (found >= 0))
        latent = latents.of_new_cells(pair, counts, found >= 0, pair.batches_among(cells.obs))
        return self._fit.placer.place(pair, latents, latent, counts.sum(axis=1) > 0, cells.obs_names)

    def write_into(
        self,
        cells: AnnData | None = None,
        section: AnnData | None = None,
        *,
        labels: str | None = None,
        genes: Iterable[str] = (),
    ) -> None:
        """Write the results into the two inputs, or either.

        Both get ``obsm["strata_latent"]`` and ``uns["strata"]["mapping"]``.

        Parameters
        ----------
        cells
            They get ``obsm["strata_position"]`` and ``obs["strata_position_confidence"]``.
        section
            It gets ``obs["strata_unexplained"]``, and its record keeps the cells' positions and labels, and the
            types' verdicts. An earlier mapping's results go.
        labels
            A column of types. The section gets ``obs["strata_label"]``, ``obs["strata_label_confidence"]`` and
            ``obsm["strata_proportions"]``.
        genes
            These are imputed into the section's ``obsm["strata_imputed"]``.
        """
        from napari_strata.mapping.writing import write_mapping

        write_mapping(self, self._pair, cells, section, labels, [genes] if isinstance(genes, str) else list(genes))

    def save(self, path: PathLike) -> None:
        """One HDF5 file of plain arrays, with the reference's counts, so that any gene can be imputed later."""
        from napari_strata.mapping import storage

        storage.save(self._fit, path)

    @classmethod
    def load(cls, path: PathLike) -> Mapping:
        """Read a file that `save` wrote, in this release or an earlier one."""
        from napari_strata.mapping import storage

        return cls(storage.load(path))

    @cached_property
    def _faults(self) -> list[str]:
        from napari_strata.mapping.self_check import faults

        return faults(self.check, self._fit.latents.learnt, self._fit.presence)

    @cached_property
    def _expression(self) -> sparse.csc_array:
        return self._pair.reference.normalised().tocsc()
