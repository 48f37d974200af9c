"""A worker's copy of a section."""

from __future__ import annotations

from copy import copy
from typing import TYPE_CHECKING, Any

from napari_strata import slots

if TYPE_CHECKING:
    import pandas as pd
    from anndata import AnnData


class Draft:
    """It shares the arrays, so it is cheap, and takes what the work writes.

    The main thread then calls `commit`. Work that fails or is cancelled leaves the section untouched.
    """

    def __init__(self, section: AnnData) -> None:
        self._section = section
        self._obs, self._var = section.obs.copy(deep=False), section.var.copy(deep=False)
        self._uns = dict(section.uns)
        self.data = copy(section)  # a new AnnData would check a million names for repeats, with the window frozen
        self.data.obs, self.data.var = self._obs.copy(), self._var.copy()
        self.data.obsm, self.data.uns = dict(section.obsm), dict(self._uns)
        self._held = dict(self.data.obsm)

    def commit(self) -> None:
        section, draft = self._section, self.data
        for target, before, after in ((section.obs, self._obs, draft.obs), (section.var, self._var, draft.var)):
            for name in after:
                if name not in before or not _same(after[name], before[name]):
                    target[name] = after[name].array
            for name in before.columns.difference(after.columns):
                del target[name]
        _apply_changes(section.obsm, self._held, draft.obsm)
        steps = dict(section.uns.get(slots.UNS, {}))  # another job may have recorded its step meanwhile
        _apply_changes(steps, self._uns.get(slots.UNS, {}), draft.uns.get(slots.UNS, {}))
        _apply_changes(section.uns, self._uns, draft.uns)
        if steps:
            section.uns[slots.UNS] = steps


def _apply_changes(target: Any, before: Any, after: Any) -> None:
    for key in before.keys() - after.keys():
        target.pop(key, None)
    for key, value in after.items():
        if before.get(key) is not value:
            target[key] = value


def _same(first: pd.Series, second: pd.Series) -> bool:
    return bool(first.dtype == second.dtype and first.array.equals(second.array))
