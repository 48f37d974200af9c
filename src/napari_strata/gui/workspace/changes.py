"""A section's state at one moment, and the difference between two. They share the arrays, so they are cheap."""

from __future__ import annotations

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import pandas as pd

from napari_strata.core import slots

if TYPE_CHECKING:
    from anndata import AnnData

Place = tuple[str, str]  # a slot and a key in it; the slot "records" is uns["strata"]
State = dict[Place, Any]
LOG: Place = ("records", "log")


def state_of(section: AnnData) -> State:
    """Strata's functions replace values and never change them in place, so this stays as it is."""
    state: State = {
        (slot, key): value for slot in ("obs", "obsm", "uns") for key, value in getattr(section, slot).items()
    }
    records = state.pop(("uns", slots.UNS), {})
    return state | {("records", key): value for key, value in records.items()}


def copy_for_worker(section: AnnData) -> AnnData:
    """What is written into the copy leaves the section untouched."""
    draft = copy(section)  # a new AnnData would check a million names for repeats, with the window frozen
    draft.obs, draft.obsm, draft.uns = section.obs.copy(deep=False), dict(section.obsm), dict(section.uns)
    return draft


@dataclass(frozen=True)
class Change:
    """Only what differs. A place that one side lacks was added or removed."""

    before: State
    after: State

    @classmethod
    def between(cls, before: State, after: State) -> Self:
        return cls(before, after).where(lambda place: not _is_same(before.get(place), after.get(place)))

    @property
    def places(self) -> list[Place]:
        return list(dict.fromkeys([*self.before, *self.after]))

    @property
    def old_bytes(self) -> int:
        """The memory that it takes to be able to undo this."""
        return sum(getattr(value, "nbytes", 0) for value in self.before.values())

    def where(self, keep: Callable[[Place], bool]) -> Self:
        kept = set(filter(keep, self.places))
        return type(self)(
            *({at: value for at, value in side.items() if at in kept} for side in (self.before, self.after))
        )

    def reversed(self) -> Self:
        return type(self)(self.after, self.before)

    def apply_to(self, section: AnnData) -> None:
        records = dict(section.uns.get(slots.UNS, {}))
        for slot, key in self.places:
            target = records if slot == "records" else getattr(section, slot)
            if (slot, key) in self.after:
                value = self.after[slot, key]
                target[key] = value.array if slot == "obs" else value
            elif key in target:
                del target[key]
        if records or slots.UNS in section.uns:
            section.uns[slots.UNS] = records


def _is_same(first: Any, second: Any) -> bool:
    if isinstance(first, pd.Series) and isinstance(second, pd.Series):  # pandas hands out a new Series each time
        return bool(first.dtype == second.dtype and first.array.equals(second.array))
    return first is second
