"""What `map_cells` returns."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.spatial import KDTree

from napari_strata.core import log, slots
from napari_strata.core.errors import StrataError
from napari_strata.core.labelling import update_final
from napari_strata.core.progress import track
from napari_strata.io.files import PathLike
from napari_strata.mapping import storage, trust
from napari_strata.mapping.features import Platform
from napari_strata.mapping.placement import Regions
from napari_strata.mapping.spots import Spots
from napari_strata.mapping.transfer import Transfer
from napari_strata.nn.networks import Encoder
from napari_strata.preprocess.counts import counts_of
from napari_strata.preprocess.expression import Expression
from napari_strata.preprocess.gene_names import find_genes

if TYPE_CHECKING:
    from anndata import AnnData

GENES_PER_CHUNK = 100  # a dense chunk of a million spots stays under half a gigabyte
LEAST_GENES_FOUND = 0.8  # missing genes count as average, which a fifth of them can bear
JITTER = 0.4  # of the distance to the next spot, so that the cells of one spot do not hide each other


@dataclass(frozen=True, repr=False)
class Mapping:
    """Cells placed on a section, and what its spots learn from them. Rows keep the order of the inputs.

    It comes from `map_cells` or `Mapping.load`.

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

    _reference: Expression
    _obs: pd.DataFrame
    _shared: np.ndarray
    _platform: Platform
    _encoder: Encoder
    cell_latent: np.ndarray
    _presence: trust.Presence
    _spots: Spots
    _regions: Regions
    check: pd.DataFrame
    """By held-out gene: ``r`` between its imputed and measured values, and the r ``attainable`` in the section."""
    mixing: float
    """How well cells and spots mix in the joint space, from 0 to 1."""
    settings: dict[str, Any]
    _reference_log: list[str]
    positions: pd.DataFrame = field(init=False)
    """By cell: ``x``, ``y`` and ``confidence``, and among several the ``section``. NaN and 0 if it has no place."""

    def __post_init__(self) -> None:
        filled = self._reference.values[:, self._shared].sum(axis=1) > 0
        object.__setattr__(self, "positions", self._placed(self.cell_latent, filled, self._obs.index))

    def __repr__(self) -> str:
        return f"<Mapping: {self.summary}>"

    @property
    def spot_latent(self) -> np.ndarray:
        return self._spots.table(self._spots.latent, every=True).to_numpy()

    @property
    def genes(self) -> pd.Index:
        """The genes that can be imputed: all of the reference's."""
        return self._reference.var.index

    @property
    def shared_genes(self) -> pd.Index:
        return self._reference.var.index[self._shared]

    @property
    def reliable(self) -> bool:
        """The self-check's verdict."""
        return not self._faults

    @property
    def summary(self) -> str:
        """The verdict and its figures, in words."""
        verdict = "The self-check passed." if self.reliable else f"This mapping is poor: {'; '.join(self._faults)}."
        return (
            f"{verdict} On {len(self.check)} held-out genes r = {self.check['r'].mean():.2f}, where the section itself "
            f"attains {self.check['attainable'].mean():.2f}. Mixing: {self.mixing:.2f}. Unassigned: "
            f"{self.positions['x'].isna().mean():.0%} of cells and {(self._spots.presence == 0).mean():.0%} of spots."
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
        found = find_genes(pd.DataFrame(index=pd.Index(names, dtype=object)), self._reference.var)
        if not names or (found < 0).any():
            missing = ", ".join(str(name) for name, at in zip(names, found, strict=True) if at < 0)
            raise StrataError(f"The reference has no gene {missing[:200]}; impute those in its var_names.")
        chunks = track(np.array_split(found, len(found) // GENES_PER_CHUNK + 1), "Imputing")
        values = np.hstack([self._transfer.impute(self._expression[:, chunk].toarray()) for chunk in chunks])
        return self._spots.table(values, names).rename_axis(columns="imputed")

    def proportions(self, key: str) -> pd.DataFrame:
        """Estimate each spot's cell types.

        Parameters
        ----------
        key
            The reference's column of types.

        Returns
        -------
        Spots × types: shares of the counts where spots hold several cells, and probabilities for single cells.
        """
        codes, types = self._types(key)
        memberships = np.eye(len(types) + 1, dtype=np.float32)[codes, :-1]
        estimate = self._transfer.unmix if self._spots.mixed else self._transfer.classify
        return self._spots.table(estimate(memberships), types)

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
        return self._likeliest(self.proportions(key))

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
        chosen = self._obs.index.isin(names)
        if unknown := set(names).difference(self._obs.index[chosen]):
            raise StrataError(f"The reference has no cell {min(unknown)!r}; give names from its obs_names.")
        density = self._regions.density(self.cell_latent[chosen], self._spots.latent)
        return self._spots.table(density, ["probability"], every=True)["probability"]

    def place(self, cells: AnnData) -> pd.DataFrame:
        """Place new cells without retraining.

        Parameters
        ----------
        cells
            Counts from the reference's platform.

        Returns
        -------
        A table like `positions`.
        """
        new = counts_of(cells, "The new cells")
        found = find_genes(self._reference.var.iloc[self._shared], new.var)
        if (found >= 0).mean() < LEAST_GENES_FOUND:
            raise StrataError(
                f"The new cells lack {(found < 0).sum()} of the mapping's {len(found)} genes, such as "
                f"{self.shared_genes[found < 0][0]}; run map_cells on them instead."
            )
        counts = new.values[:, np.maximum(found, 0)] * (found >= 0)
        features = self._platform.features(sparse.csr_array(counts)) * (found >= 0)
        return self._placed(self._encoder.on(features), counts.sum(axis=1) > 0, cells.obs_names)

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
            Its record keeps the cells' positions and labels.
        labels
            A column of types. The section gets ``obs["strata_label"]``, ``obs["strata_label_confidence"]`` and
            ``obsm["strata_proportions"]``.
        genes
            These are imputed into the section's ``obsm["strata_imputed"]``.
        """
        for table, names, side in ((cells, self._obs.index, "cells"), (section, self._spots.index, "section")):
            if table is not None and not table.obs_names.equals(names):
                raise StrataError(f"{side}= has other rows than were mapped; give the same AnnData, in the same order.")
        if section is not None:
            before = log.keys_of(section)
            obsm, obs = {slots.LATENT: self.spot_latent}, {}
            if genes := [genes] if isinstance(genes, str) else list(genes):
                obsm[slots.IMPUTED] = _storable(self.impute(genes))
            if labels is not None:
                shares = self.proportions(labels)
                found, obsm[slots.PROPORTIONS] = self._likeliest(shares), _storable(shares)
                obs = {slots.LABEL: found["label"].array, f"{slots.LABEL}_confidence": found["confidence"].to_numpy()}
            section.obsm.update(obsm)
            for name, values in obs.items():
                section.obs[name] = values
            update_final(section)
            options = {name: value for name, value in self.settings.items() if name != "batch_key" or value}
            cells_made = {"log": list(map(str, self._reference_log))}
            log.append(section, "map_cells", {"cells": cells_made, **options, "labels": labels, "genes": genes}, before)
        if cells is not None:
            cells.obsm.update(
                {slots.LATENT: self.cell_latent.copy(), slots.POSITION: self.positions[["x", "y"]].to_numpy()}
            )
            cells.obs[f"{slots.POSITION}_confidence"] = self.positions["confidence"].to_numpy()
        for table in (cells, section):
            if table is not None:
                placed = self._placed_cells(labels) if table is section else None
                slots.record(
                    table,
                    "mapping",
                    reliable=self.reliable,
                    summary=self.summary,
                    check=self.check,
                    labels=labels,
                    cells=placed,
                    **self.settings,
                )

    def save(self, path: PathLike) -> None:
        """One HDF5 file of plain arrays, with the reference's counts, so that any gene can be imputed later."""
        storage.save(self, path)

    @classmethod
    def load(cls, path: PathLike) -> Mapping:
        """Read a file that `save` wrote, in this release or an earlier one."""
        return cls(**storage.load(path))

    @cached_property
    def _faults(self) -> list[str]:
        return trust.faults(self.check, len(self._spots.rows), float((self._spots.presence == 0).mean()))

    @cached_property
    def _transfer(self) -> Transfer:
        spots = self._spots
        return Transfer(
            self.cell_latent, spots.latent, self._reference.values[:, self._shared], spots.counts, spots.spot_pca
        )

    @cached_property
    def _expression(self) -> sparse.csc_array:
        return self._reference.normalised().tocsc()

    def _placed_cells(self, labels: str | None) -> pd.DataFrame:
        table = self.positions.rename(index=str).rename_axis("cell")
        if labels is not None:
            codes, types = self._types(labels)
            table["label"] = pd.Categorical.from_codes(codes, types.astype(str))
        return table.astype({"section": "category"}) if "section" in table else table

    def _likeliest(self, shares: pd.DataFrame) -> pd.DataFrame:
        codes = np.where(shares.notna().all(axis=1), np.nan_to_num(shares.to_numpy()).argmax(axis=1), -1)
        presence = self._spots.table(self._spots.presence)[0].to_numpy()
        confidence = np.nan_to_num(shares.max(axis=1).to_numpy() * presence)
        return pd.DataFrame(
            {"label": pd.Categorical.from_codes(codes, shares.columns), "confidence": confidence}, shares.index
        )

    def _types(self, key: str) -> tuple[np.ndarray, pd.Index]:
        labels = slots.column(self._obs, key, "The reference").astype("category").cat.remove_unused_categories()
        if not 0 < len(labels.cat.categories) <= slots.MOST_TYPES:
            raise StrataError(f"obs[{key!r}] has {len(labels.cat.categories)} values; choose a column of cell types.")
        return labels.cat.codes.to_numpy(), labels.cat.categories

    def _placed(self, latent: np.ndarray, filled: np.ndarray, names: pd.Index) -> pd.DataFrame:
        rng, xy = np.random.default_rng(self.settings["seed"]), self._spots.xy
        confidence, placed_xy = self._presence(latent).astype(float) * filled, np.full((len(latent), 2), np.nan)
        spot = np.zeros(0, np.int64)
        if (placed := confidence > 0).any():
            spot, belonging = self._regions.place(latent[placed], self._spots.latent, rng)
            reach = (
                JITTER * KDTree(xy, balanced_tree=False).query(xy[spot], k=2)[0][:, 1] * np.sqrt(rng.random(len(spot)))
            )
            angle = rng.uniform(0, 2 * np.pi, len(spot))
            placed_xy[placed] = xy[spot] + reach[:, None] * np.column_stack([np.cos(angle), np.sin(angle)])
            confidence[placed] *= np.minimum(belonging, 1)
        positions = pd.DataFrame({"x": placed_xy[:, 0], "y": placed_xy[:, 1], "confidence": confidence}, names)
        if len(self._spots.sections):
            positions["section"] = None
            positions.loc[placed, "section"] = self._spots.sections[spot]
        return positions


def _storable(table: pd.DataFrame) -> pd.DataFrame:
    """HDF5 takes a slash in a column's name, as in "L2/3", for a group."""
    return table.rename(columns=lambda name: str(name).replace("/", "_"))
