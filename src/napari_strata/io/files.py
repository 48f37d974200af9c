"""Errors that name the file, and writes that never leave half of one."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4

from napari_strata.errors import StrataError
from napari_strata.progress import Cancelled

PathLike = str | os.PathLike[str]


def existing(path: PathLike) -> Path:
    found = Path(path).expanduser()
    if not found.exists():
        raise StrataError(f"{found} does not exist; check the path.")
    return found


@contextmanager
def reading(path: Path, kind: str) -> Iterator[None]:
    """Name the file in whatever a library raises on it."""
    try:
        yield
    except (StrataError, Cancelled, MemoryError):
        raise
    except Exception as error:
        cause = " ".join(str(error).split()) or type(error).__name__
        raise StrataError(f"{path} cannot be read as {kind} ({cause}); copy or export it again.") from error


@contextmanager
def writing(path: PathLike) -> Iterator[Path]:
    """A temporary path that replaces ``path`` once the block has written it whole."""
    target = Path(path).expanduser()
    partial = target.with_name(f".{uuid4().hex}{target.suffix}")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        yield partial
        with partial.open("rb+") as written:
            os.fsync(written.fileno())
        partial.replace(target)
    except OSError as error:
        raise StrataError(f"{target} cannot be written ({error.strerror or error}); choose another place.") from error
    finally:
        if partial.exists():
            partial.unlink()
