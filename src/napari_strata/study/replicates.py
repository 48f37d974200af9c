"""The replicates of a comparison: donors where they are known, and otherwise sections. Never spots."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from napari_strata.core import slots
from napari_strata.core.errors import Ambiguous, StrataError
from napari_strata.core.labelling import as_labels
from napari_strata.core.notes import listed
from napari_strata.spatial.sections import sections_of
from napari_strata.study.sums import spots_in_rows

if TYPE_CHECKING:
    from anndata import AnnData

DONOR_WORDS = (slots.DONOR, "patient", "subject", "individual", "animal", "mouse")
DONOR_NAMES = [f"{word}{end}" for word in DONOR_WORDS for end in ("", "_id", " id", ".id", "id")]
_CONTROL = re.compile(r"control|ctrl|untreated|healthy|normal|sham|vehicle|baseline|wild|\bwt\b", re.IGNORECASE)
FEWEST_SPOTS = 10  # in the usual replicate; a column with smaller groups names spots


@dataclass(frozen=True)
class Replicates:
    of_spots: np.ndarray  # each spot's row in the table, or -1
    table: pd.DataFrame  # ``unit``, its name, and ``is_first``, its side
    unit: str  # the column, or "section"
    is_paired: bool
    left_out: list[str]  # units that a paired comparison cannot use


def replicates_of(
    study: AnnData, condition: str, first: str, second: str, unit: str | None, used: np.ndarray
) -> Replicates:
    """Among the ``used`` spots. A unit that has spots on both sides is a replicate on each."""
    sides = _sides(study, condition, first, second)
    name, units = _units(study, unit)
    is_in = used & (sides >= 0)
    pairs, rows = np.unique(
        sides[is_in].astype(np.int64) * len(units.categories) + units.codes[is_in], return_inverse=True
    )
    table = pd.DataFrame(
        {"unit": units.categories[pairs % len(units.categories)], "is_first": pairs < len(units.categories)}
    )
    if table["is_first"].nunique() < 2:
        raise StrataError(f"No labelled spot is {second if table['is_first'].any() else first!r}; choose another.")
    if np.median(np.bincount(rows, spots_in_rows(study)[is_in])) < FEWEST_SPOTS:
        raise StrataError(f"obs[{name!r}] has groups of a few spots, which are no replicates; name the donors' column.")
    on_both = table["unit"].duplicated(keep=False).to_numpy()
    is_paired = bool(on_both.sum() >= 4 and on_both.sum() / 2 > (~on_both).sum())
    kept = on_both if is_paired else np.full(len(table), True)
    of_spots = np.full(study.n_obs, -1)
    of_spots[is_in] = np.where(kept, np.cumsum(kept) - 1, -1)[rows]
    return Replicates(of_spots, table[kept].reset_index(drop=True), name, is_paired, list(table["unit"][~kept]))


def chosen_sides(study: AnnData, condition: str, first: str | None, second: str | None) -> tuple[str, str]:
    """Those that were given; a side that was not is filled in where there are only two conditions."""
    names = controls_last(list(as_labels(_column(study, condition)).remove_unused_categories().categories))
    others = [name for name in names if name.casefold() not in (str(first).casefold(), str(second).casefold())]
    if None in (first, second) and len(names) != 2:
        option = "first" if first is None else "second"
        raise Ambiguous(f"obs[{condition!r}] has {len(names)} conditions", option, others)
    first, second = first or others[0], second or others[-1]
    _sides(study, condition, first, second)
    return first, second


def controls_last(conditions: list[str]) -> list[str]:
    """So that a fold change is of the other over the control. Without such a name, the first one is the control."""
    return sorted(conditions[1:] + conditions[:1], key=lambda name: bool(_CONTROL.search(name)))


def donor_column(study: AnnData) -> str | None:
    name = slots.column_called(study.obs, DONOR_NAMES)
    return name if name is not None and study.obs[name].notna().any() else None


def _sides(study: AnnData, condition: str, first: str, second: str) -> np.ndarray:
    """0, 1, or -1 for the spots of neither."""
    labels = as_labels(_column(study, condition)).remove_unused_categories()
    names = list(labels.categories)
    places = {name.casefold(): at for at, name in enumerate(names)} | {name: at for at, name in enumerate(names)}
    chosen = [places.get(str(each), places.get(str(each).casefold())) for each in (first, second)]
    if None in chosen:
        missing = first if chosen[0] is None else second
        raise StrataError(f"obs[{condition!r}] has no {missing!r}; it has {listed(names) or 'nothing'}.")
    if chosen[0] == chosen[1]:
        raise StrataError(f"Both sides are {first!r}; choose two conditions.")
    return np.select([labels.codes == chosen[0], labels.codes == chosen[1]], [0, 1], -1)


def _units(study: AnnData, unit: str | None) -> tuple[str, pd.Categorical]:
    """A section whose donor is not known stands for itself."""
    sections = sections_of(study)
    if sections is None:
        sections = pd.Categorical.from_codes(np.zeros(study.n_obs, int), [slots.library_name(study) or slots.SECTION])
    if (unit := unit or donor_column(study)) in (None, slots.SECTION):
        return slots.SECTION, sections
    given = as_labels(column := _column(study, str(unit)))
    names = [*given.categories, *(f"{name} (no {column.name})" for name in sections.categories)]
    codes = np.where(given.codes >= 0, given.codes, len(given.categories) + sections.codes.astype(np.int64))
    return str(column.name), pd.Categorical.from_codes(codes, names)


def _column(study: AnnData, name: str) -> pd.Series:
    return slots.column(study.obs, slots.column_called(study.obs, [name]) or name, "The study")
