"""Errors that name the file, and writes that never leave half of one."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from napari_strata.errors import StrataError
from napari_strata.progress import Cancelled

PathLike = str | os.PathLike[str]


def existing(path: PathLike) -> Path:
    found = Path(path).expanduser()
    if not found.exists():
        raise StrataError(f"{found} does not exist; check the path.")
    return found


def section_name(path: Path) -> str:
    """Every instrument calls its folder ``outs``, so that takes the name of the one above it."""
    return (path.parent if path.name == "outs" else path).name.removesuffix(".h5ad")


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
    with writing_folder(target.parent, named=target) as scratch:
        yield scratch / target.name


@contextmanager
def writing_folder(path: PathLike, named: Path | None = None) -> Iterator[Path]:
    """A temporary folder whose files move into ``path`` once the block has written them all."""
    target = Path(path).expanduser()
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=".", dir=target if target.is_dir() else target.parent) as scratch:
            yield Path(scratch)
            target.mkdir(exist_ok=True)
            for file in Path(scratch).iterdir():
                with file.open("rb+") as written:
                    os.fsync(written.fileno())
                file.replace(target / file.name)
    except OSError as error:
        cause = error.strerror or " ".join(str(error).split())
        raise StrataError(f"{named or target} cannot be written ({cause}); choose another place.") from error
