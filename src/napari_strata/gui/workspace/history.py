"""Every change to an open section goes through here, and so can be undone, and is never lost to another."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from threading import RLock
from typing import TYPE_CHECKING, TypeVar

from napari_strata.core import log
from napari_strata.core.labelling import (
    as_labels,
    colours_of,
    column_or_empty,
    corrected,
    is_correction,
    set_labels,
    update_final,
)
from napari_strata.gui.workspace.changes import LOG, Change, Place, State, copy_for_worker, state_of
from napari_strata.gui.workspace.replay import repeat_by_spot

if TYPE_CHECKING:
    from anndata import AnnData

T = TypeVar("T")
MOST_UNDO_BYTES = 500_000_000  # a rerun on a million spots replaces gigabytes of embeddings, which cannot all be kept


@dataclass(frozen=True)
class Draft:
    """A worker's copy of the section, and the state that it started from."""

    data: AnnData
    start: State


class History:
    def __init__(self, section: AnnData) -> None:
        self._section, self._lock = section, RLock()
        self._done: list[Change] = []
        self._undone: list[Change] = []

    def draft(self) -> Draft:
        """For a long job, on any thread. One that fails or is cancelled is never committed."""
        with self._lock:
            data = copy_for_worker(self._section)
        return Draft(data, state_of(data))

    def change(self, work: Callable[[AnnData], T]) -> T:
        """Do quick work on the section itself, as one step. If it fails, nothing has changed."""
        with self._lock:
            before = state_of(self._section)
            try:
                result = work(self._section)
            except BaseException:
                Change.between(state_of(self._section), before).apply_to(self._section)
                raise
            if (change := Change.between(before, state_of(self._section))).places:
                self._done.append(change)
                self._undone.clear()
            while sum(step.old_bytes for step in self._done) > MOST_UNDO_BYTES:
                del self._done[0]
            return result

    def commit(self, draft: Draft) -> None:
        """Write what a job changed into the section, keeping whatever else was done meanwhile."""
        change = Change.between(draft.start, state_of(draft.data))
        is_overtaken = log.entries_of(self._section) != list(draft.start.get(LOG, ()))
        self.change((lambda section: _merge(change, draft, section)) if is_overtaken else change.apply_to)

    def step(self, *, back: bool) -> Change | None:
        """Undo or redo one step, which takes its operations out of the log or puts them back."""
        source, target = (self._done, self._undone) if back else (self._undone, self._done)
        if not source:
            return None
        with self._lock:
            target.append(change := source.pop())
            (change.reversed() if back else change).apply_to(self._section)
        return change


def _merge(change: Change, draft: Draft, section: AnnData) -> None:
    """The job's results are taken, and the section's own corrections are laid over them again."""
    from napari_strata.domains.corrections import carry_corrections

    meanwhile = Change.between(draft.start, state_of(section))
    found_again = [each for each in corrected(section) if ("obs", each.key) in change.after]
    earlier = {each: column_or_empty(section, each.key) for each in found_again}
    recoloured = {
        key: colours_of(section, key)
        for slot, key in change.after
        if slot == "obs" and not is_correction(key) and ("uns", f"{key}_colors") in meanwhile.after
    }

    def is_result(place: Place) -> bool:
        yields_to_the_user = place == ("records", "ranking") and "made_by" in change.after.get(place, {})
        return place != LOG and not is_correction(place[1]) and not (yields_to_the_user and place in meanwhile.after)

    change.where(is_result).apply_to(section)
    for key, colours in recoloured.items():
        set_labels(section, key, as_labels(section.obs[key]), colours)
    for labelling in found_again:
        carry_corrections(section, labelling, earlier[labelling])
    for operation in log.operations_in(log.entries_of(draft.data)[len(draft.start.get(LOG, ())) :]):
        if operation.call in log.CORRECTIONS:
            repeat_by_spot(operation, section)
        else:
            log.set_entries(section, [*log.entries_of(section), operation.as_text()])
    update_final(section)
