"""Results in a sentence, for the docks and the command line."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import pandas as pd

from napari_strata.core import slots
from napari_strata.core.labelling import Labelling, labelling_of, record_of, with_corrections
from napari_strata.histology.artefacts import SOUND

if TYPE_CHECKING:
    from anndata import AnnData

WEAK_SIGNAL = 0.5  # simulated domains below it are found at an ARI under 0.8


def describe_agreement(figures: dict[str, float]) -> str:
    return (
        "Spearman correlation of score with ARI: {spearman:.2f} (p = {p_value:.1g}). "
        "Best ARI in the top five: {best_ari_in_top_5:.2f} (of all: {best_ari:.2f})."
    ).format(**figures)


def describe_domains(section: AnnData, key: str | None = None) -> str:
    record = record_of(section, "domains", key)
    if not record["structured"]:
        return (
            "No spatial structure was found: neighbours are no more alike than chance, so domains would mean nothing."
        )
    confidence = section.obs.get(labelling_of(section, key).confidence_key)
    sure = "" if confidence is None else f" Mean confidence: {confidence.mean():.2f}."
    suggested = " (suggested)" if record["suggested"] else ""
    weak = " They are weak: much of what they show is smoothed noise." * are_weak(record)
    return f"{record['n_domains']} domains{suggested}.{sure}{weak}"


def are_weak(record: dict[str, Any]) -> bool:
    return not record.get("structured", True) or bool(record.get("signal", 1) < WEAK_SIGNAL)


def describe_validation(table: pd.DataFrame) -> str:
    passed = table[(table["statistic"] == "moran") & (table["filtering"] == "max")].iloc[-1]
    plain = table[(table["layers"] == 0) & table["filtering"].str.isdigit()]
    return (
        f"MP-MIM with k = {passed['k']} and {passed['layers']} layers ranks at Spearman {passed['spearman']:.2f}; "
        f"the best baseline without message passing at {plain['spearman'].max():.2f}."
    )


def describe_segmentation(table: pd.DataFrame) -> str:
    top, median = (table.loc[table["role"] == role, "ari"] for role in ("top", "median"))
    against = f", and the median candidate {median.iloc[0]:.2f}" if len(median) else ""
    return (
        f"On labels that they did not see, the best {len(top)} reach ARI {top.min():.2f} to {top.max():.2f}{against}."
    )


def describe_artefacts(section: AnnData) -> str:
    sizes = with_corrections(section, Labelling(slots.ARTEFACT)).value_counts().drop(SOUND, errors="ignore")
    found = ", ".join(f"{n:,} {kind}" for kind, n in sizes[sizes > 0].items())
    return f"Spots with artefacts: {found}." if found else "No artefacts were found."
