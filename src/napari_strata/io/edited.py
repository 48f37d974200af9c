"""Keeps commands from replacing a result that someone has edited.

A command leaves a digest of each file it writes in the user's data folder, and replaces the file only while that
still fits. An ``.h5ad`` that no command of this user wrote is judged by what it holds.
"""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from hashlib import file_digest, sha256
from pathlib import Path

from platformdirs import user_data_path

from napari_strata.core import log, slots
from napari_strata.core.errors import StrataError
from napari_strata.core.labelling import is_correction

_is_sparing = ContextVar("strata_sparing_edits", default=False)


@contextmanager
def sparing_edits(*outputs: Path) -> Iterator[None]:
    """Nothing that the block writes replaces an edited file. The outputs are also checked now, before any work."""
    token = _is_sparing.set(True)
    try:
        for output in outputs:
            refuse_to_replace(output)
        yield
    finally:
        _is_sparing.reset(token)


def is_sparing() -> bool:
    return _is_sparing.get()


def refuse_to_replace(path: Path) -> None:
    if _is_sparing.get() and path.is_file() and (reason := _why_keep(path)):
        raise StrataError(f"{path} {reason}, so it is not replaced; move it, or choose another name with --out.")


def remember(path: Path) -> None:
    if _is_sparing.get():
        with suppress(OSError):  # a cluster's home folder may be read-only
            _entry_for(path).parent.mkdir(parents=True, exist_ok=True)
            _entry_for(path).write_text(_digest(path))


def _why_keep(path: Path) -> str | None:
    import h5py

    if (entry := _entry_for(path)).exists():
        return None if entry.read_text() == _digest(path) else "was changed after a command wrote it"
    with suppress(OSError), h5py.File(path, locking=False) as file:  # what is not HDF5 holds no edits that we know of
        if "obs" in file and f"uns/{slots.UNS}/format_version" not in file:
            return "was saved by another program"
        entries = file[key].asstr()[()] if (key := f"uns/{slots.UNS}/log") in file else ()
        is_logged = any(operation.call in log.BY_HAND for operation in log.operations_in(entries))
        if is_logged or ("obs" in file and any(map(is_correction, file["obs"]))):  # earlier versions kept no log
            return "holds edits made by hand"
    return None


def _entry_for(path: Path) -> Path:
    return user_data_path("napari-strata") / "written" / sha256(os.fsencode(path.resolve())).hexdigest()[:32]


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return file_digest(file, "sha256").hexdigest()
