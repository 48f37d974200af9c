"""Undo for corrections, and a recovery copy of them until the section is saved."""

from __future__ import annotations

from hashlib import sha256
from typing import TYPE_CHECKING, Any

import pandas as pd
from platformdirs import user_data_path

from napari_strata import slots
from napari_strata.io.files import reading
from napari_strata.io.writing import writing

if TYPE_CHECKING:
    from anndata import AnnData

EDITED = (slots.EDIT, slots.EXCLUDED, slots.FINAL)
COLOURS = f"{slots.FINAL}_colors"
Snapshot = tuple[pd.DataFrame, Any]


class History:
    def __init__(self, source: str) -> None:
        self._undo: list[Snapshot] = []
        self._redo: list[Snapshot] = []
        self._recovery = (
            user_data_path("napari-strata") / "recovery" / f"{sha256(source.encode()).hexdigest()[:24]}.parquet"
        )

    @staticmethod
    def snapshot(data: AnnData) -> Snapshot:
        return data.obs.filter(EDITED).copy(), data.uns.get(COLOURS)

    def record(self, before: Snapshot) -> None:
        self._undo.append(before)
        self._redo.clear()

    def next_step(self, *, back: bool) -> Snapshot | None:
        """What Undo or Redo would go to."""
        steps = self._undo if back else self._redo
        return steps[-1] if steps else None

    def stepped(self, before: Snapshot, *, back: bool) -> None:
        source, target = (self._undo, self._redo) if back else (self._redo, self._undo)
        source.pop()
        target.append(before)

    @staticmethod
    def go_to(snapshot: Snapshot, data: AnnData) -> None:
        from napari_strata.qc.edits import apply_edits

        columns, colours = snapshot
        for name in data.obs.columns.intersection(EDITED):
            del data.obs[name]
        data.uns.pop(COLOURS, None)
        for name, values in columns.items():
            data.obs[name] = values.array
        if colours is not None:
            data.uns[COLOURS] = colours
        apply_edits(data)  # the domains under the edits may have been found again since

    @property
    def can_restore(self) -> bool:
        return not (self._undo or self._redo) and self._recovery.exists()

    def restore(self, data: AnnData) -> None:
        from napari_strata.qc.edits import apply_edits

        with reading(self._recovery, "a recovery copy"):
            kept = pd.read_parquet(self._recovery)
            if not kept.index.equals(data.obs_names):
                raise ValueError("it has other spots")
        for name, values in kept.items():
            data.obs[name] = values.array
        apply_edits(data)

    def saved(self) -> None:
        if self._undo or self._redo:
            self._recovery.unlink(missing_ok=True)

    def keep(self, data: AnnData) -> None:
        """Write the recovery copy, on a worker."""
        if self.can_restore:  # edits from an earlier visit that were not restored
            self._recovery.replace(self._recovery.with_suffix(".earlier.parquet"))
        with writing(self._recovery) as partial:
            data.obs.filter([slots.DOMAIN, slots.CONFIDENCE, slots.EDIT, slots.EXCLUDED]).to_parquet(partial)
