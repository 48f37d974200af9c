"""Writes a mapping's results into the reference and the section."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import pandas as pd

from napari_strata.core import log, slots
from napari_strata.core.errors import StrataError
from napari_strata.core.labelling import Labelling, colours_of, set_labels, update_final
from napari_strata.mapping.pair import Pair

if TYPE_CHECKING:
    from anndata import AnnData

    from napari_strata.mapping.result import Mapping

LABELS = Labelling(slots.LABEL)


def write_mapping(
    mapping: Mapping, pair: Pair, cells: AnnData | None, section: AnnData | None, labels: str | None, genes: list[str]
) -> None:
    """Everything is worked out first, so a failure leaves both as they were."""
    for table, names, side in ((cells, pair.obs.index, "cells"), (section, pair.spots.index, "section")):
        if table is not None and not table.obs_names.equals(names):
            raise StrataError(f"{side}= has other rows than were mapped; give the same AnnData, in the same order.")
    if labels is not None:
        pair.types(labels)
    positions = mapping.positions
    record = {"reliable": mapping.reliable, "summary": mapping.summary, "check": mapping.check, "labels": labels}
    record |= mapping.settings
    if section is not None:
        _into_section(mapping, pair, section, labels, genes, record)
    if cells is not None:
        cells.obsm.update({slots.LATENT: mapping.cell_latent.copy(), slots.POSITION: positions[["x", "y"]].to_numpy()})
        cells.obs[f"{slots.POSITION}_confidence"] = positions["confidence"].to_numpy()
        slots.record(cells, "mapping", **record)


def _into_section(
    mapping: Mapping, pair: Pair, section: AnnData, labels: str | None, genes: list[str], record: dict[str, Any]
) -> None:
    placed = mapping.positions.rename(index=str).rename_axis("cell")
    placed = placed.astype({"section": "category"}) if "section" in placed else placed
    obsm, found, verdicts = {slots.LATENT: mapping.spot_latent}, None, None
    if genes:
        obsm[slots.IMPUTED] = _storable(mapping.impute(genes))
    if labels is not None:
        obsm[slots.PROPORTIONS], found = _storable(mapping.proportions(labels)), mapping.transfer_labels(labels)
        placed["label"], verdicts = (
            pair.types(labels).rename_categories(str),
            mapping.type_verdicts(labels).rename(index=str),
        )
    unexplained, before, colours = mapping.unexplained, log.keys_of(section), colours_of(section, LABELS.key)

    for slot, keys in (
        (section.obsm, (slots.PROPORTIONS, slots.IMPUTED)),
        (section.obs, (LABELS.key, LABELS.confidence_key, LABELS.final_key)),
        (section.uns, (f"{LABELS.key}_colors",)),
    ):
        for key in (key for key in keys if key in slot):
            del slot[key]
    section.obsm.update(obsm)
    section.obs[slots.UNEXPLAINED] = unexplained.to_numpy()
    if found is not None:
        set_labels(section, LABELS.key, found["label"].array, colours)
        section.obs[LABELS.confidence_key] = found["confidence"].to_numpy()
    update_final(section)
    options = {name: value for name, value in mapping.settings.items() if name != "batch_key" or value}
    cells_made = {"log": list(map(str, pair.reference_log))}
    log.append(section, "map_cells", {"cells": cells_made, **options, "labels": labels, "genes": genes}, before)
    slots.record(
        section, "mapping", **record, cells=placed, types=verdicts, unexplained_genes=mapping.unexplained_genes
    )


def _storable(table: pd.DataFrame) -> pd.DataFrame:
    """HDF5 takes a slash in a column's name, as in "L2/3", for a group."""
    return table.rename(columns=lambda name: str(name).replace("/", "_"))
