"""Keeps the unsaved end of a section's log in the user's data folder, until it is saved, restored or discarded.

Each visit has a file of its own, under the name of the file that the work would be done again on.
"""

from __future__ import annotations

import logging
import time
from concurrent.futures import ThreadPoolExecutor
from hashlib import sha256
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd
from platformdirs import user_data_path

import napari_strata as strata
from napari_strata.core import log, slots
from napari_strata.core.errors import StrataError
from napari_strata.core.labelling import DOMAINS, Labelling
from napari_strata.core.notes import note
from napari_strata.core.progress import track
from napari_strata.gui.workspace.replay import repeat, repeat_by_spot
from napari_strata.io.files import reading
from napari_strata.io.writing import writing

if TYPE_CHECKING:
    from anndata import AnnData

_writer = ThreadPoolExecutor(1, "recovery")  # one, so that writes keep their order and never stall the window


class Recovery:
    def __init__(self, opening: str, saved: list[str]) -> None:
        """``opening`` is the Python that gives the section whose log is ``saved``."""
        self._folder = user_data_path("napari-strata") / "recovery"
        self._saved, self._file = saved, self._file_for(opening)
        self.earlier: list[Path] = _writer.submit(self._files_of, opening).result()  # of other visits, oldest first

    def unsaved(self, entries: list[str]) -> list[str]:
        return entries[log.shared_length(entries, self._saved) :]

    def is_saved(self, entries: list[str]) -> bool:
        return entries == self._saved

    def keep(self, entries: list[str]) -> None:
        _writer.submit(_store, self._file, self.unsaved(entries))

    def saved_as(self, opening: str, saved: list[str]) -> None:
        """From now on, unsaved work is what came after this log, and belongs with that file."""
        _writer.submit(_store, self._file, [])
        self._saved, self._file = saved, self._file_for(opening)

    def restore(self, section: AnnData) -> bool:
        """Do the earlier visits' work again, under this visit's corrections. Returns whether all of it could be."""
        newer = log.operations_in(self.unsaved(log.entries_of(section)))
        is_whole = True
        for file in self.earlier:
            with reading(file, "a recovery copy"):
                if file.suffix == ".parquet":
                    _restore_table(file, section)
                    continue
                operations = log.operations_in(file.read_text("utf-8").splitlines())
            for operation in track(operations, "Restoring"):
                try:
                    repeat(operation, section)
                except StrataError as error:
                    note(f"One step could not be restored: {error}")
                    is_whole = False
        for operation in newer:
            if operation.call in log.CORRECTIONS:
                repeat_by_spot(operation, section)
        return is_whole

    def discard_earlier(self) -> None:
        for file in self.earlier:
            _writer.submit(_store, file, [])
        self.earlier = []

    def _file_for(self, opening: str) -> Path:
        return self._folder / f"{_name_of(opening)}.{time.time_ns()}.jsonl"

    def _files_of(self, opening: str) -> list[Path]:
        return sorted(self._folder.glob(f"{_name_of(opening)}.*"), key=lambda file: file.stat().st_mtime_ns)


def _name_of(opening: str) -> str:
    return sha256(opening.encode()).hexdigest()[:24]


def _store(file: Path, entries: list[str]) -> None:
    try:
        if not entries:
            file.unlink(missing_ok=True)
            return
        with writing(file) as partial:
            partial.write_text("\n".join(entries), "utf-8")
    except (StrataError, OSError) as error:
        logging.getLogger(__name__).warning("No recovery copy was kept: %s", error)


def _restore_table(file: Path, section: AnnData) -> None:
    """Before there was a log, a recovery copy held the domains and their corrections as columns."""
    kept, domains = pd.read_parquet(file), Labelling(DOMAINS)
    if not kept.index.equals(section.obs_names):
        raise ValueError("it has other spots")
    for name, values in kept.filter([domains.key, domains.confidence_key]).items():
        section.obs[name] = values.array
    for name in kept[domains.edit_key].dropna().unique() if domains.edit_key in kept else ():
        strata.assign(section, kept[domains.edit_key] == name, str(name), key=DOMAINS)
    if slots.EXCLUDED in kept:
        strata.exclude(section, kept[slots.EXCLUDED])
