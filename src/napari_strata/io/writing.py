"""Writes that never leave half a file, and that keep the links and permissions of the file they replace."""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from napari_strata.core.errors import StrataError
from napari_strata.core.progress import checkpoint
from napari_strata.io import edited
from napari_strata.io.files import PathLike, cause_of

_SCRATCH = ".strata-partial-"
_FORMULA = re.compile(r"[=+\-@\t\r]")
_SIGNED_LABEL = re.compile(r"[-+][-+\w ./%]*")  # without brackets, | or !, it can call nothing


@contextmanager
def writing(path: PathLike) -> Iterator[Path]:
    """A temporary path that replaces ``path`` once the block has written it whole."""
    named = Path(path).expanduser()
    with _naming(named), _scratch_for(named, Path(os.path.realpath(named)).parent) as scratch:
        yield scratch / named.name
        _put_in_place({scratch / named.name: named})


@contextmanager
def writing_folder(path: PathLike) -> Iterator[Path]:
    """A temporary folder whose files move into ``path`` once the block has written them all."""
    named = Path(path).expanduser()
    with _naming(named), _scratch_for(named, named if named.is_dir() else named.parent) as scratch:
        yield scratch
        named.mkdir(exist_ok=True)
        _put_in_place({file: named / file.name for file in scratch.iterdir()})


@contextmanager
def writing_store(path: Path) -> Iterator[Path]:
    """A temporary path for a folder that takes the place of ``path`` once the block has written it whole."""
    target = Path(os.path.realpath(path))
    with _naming(path), _scratch_for(path, target.parent) as scratch:
        yield scratch / path.name
        checkpoint()
        old = scratch / f"{path.name}.old"
        if target.exists():
            _take_over_permissions(scratch / path.name, target)
            target.replace(old)
        try:
            (scratch / path.name).replace(target)
        finally:
            if old.exists() and not target.exists():
                old.replace(target)


def write_table(table: pd.DataFrame, path: PathLike, *, keep_signs: bool = False) -> None:
    """Write a CSV in which no text from a user's file can run as a spreadsheet formula.

    ``keep_signs`` leaves labels such as ``+ve`` as they are, for programs that would show the apostrophe.
    """

    def as_text(cell: object) -> object:
        is_formula = isinstance(cell, str) and _FORMULA.match(cell)
        return f"'{cell}" if is_formula and not (keep_signs and _SIGNED_LABEL.fullmatch(str(cell))) else cell

    safe = table.reset_index(allow_duplicates=True).rename(columns=as_text)
    safe = safe.apply(lambda column: column if column.dtype.kind in "fiub" else column.astype(object).map(as_text))
    with writing(path) as partial:
        safe.to_csv(partial, index=False)


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        shown = Path(*(part for part in path.parts if not part.startswith(_SCRATCH)))
        raise StrataError(f"{shown} cannot be written ({cause_of(error)}); choose another place.") from error


@contextmanager
def _scratch_for(named: Path, folder: Path) -> Iterator[Path]:
    """A private folder on the same disk. Its name tells the next write what a killed one left behind."""
    prefix = f"{_SCRATCH}{sha256(os.fsencode(named.name)).hexdigest()[:12]}-"
    folder.mkdir(parents=True, exist_ok=True)
    for left in folder.glob(f"{prefix}*"):
        shutil.rmtree(left, ignore_errors=True)
    with TemporaryDirectory(prefix=prefix, dir=folder, ignore_cleanup_errors=True) as scratch:
        yield Path(scratch)


def _put_in_place(places: dict[Path, Path]) -> None:
    """Everything that can fail or be cancelled comes before the first file moves."""
    targets = {file: Path(os.path.realpath(named)) for file, named in places.items()}
    for file, target in targets.items():
        with file.open("rb+") as written:
            os.fsync(written.fileno())
        if target.exists():
            if not target.is_file() or not os.access(target, os.W_OK):
                raise PermissionError("it is read-only" if target.is_file() else "it is not a file")
            edited.refuse_to_replace(target)
            _take_over_permissions(file, target)
    checkpoint()
    for file, target in targets.items():
        try:
            file.replace(target)
        except OSError:
            if target.parent == places[file].parent.resolve():
                raise
            with writing(target) as partial:  # one of a folder's files is a link to another disk
                shutil.copyfile(file, partial)
        if _SCRATCH not in str(target):
            edited.remember(target)


def _take_over_permissions(file: Path, old: Path) -> None:
    status = old.stat()
    for owner in (-1, status.st_uid):  # only root may give a file away, but its group can usually be kept
        with suppress(OSError, AttributeError):  # Windows has no owners to set
            os.chown(file, owner, status.st_gid)
    with suppress(OSError):  # nor has a FAT disk modes
        shutil.copymode(old, file)
