"""Paths, and errors that name the file."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from napari_strata.core.errors import StrataError
from napari_strata.core.progress import Cancelled

PathLike = str | os.PathLike[str]


def existing(path: PathLike) -> Path:
    found = Path(path).expanduser()
    refuse_broken_link(found)
    if not found.exists():
        raise StrataError(f"{found} does not exist; check the path.")
    return found


def refuse_broken_link(path: Path) -> None:
    if path.is_symlink() and not path.exists():
        raise StrataError(f"{path} is a link to {path.readlink()}, which is missing; copy that file in its place.")


def absolute(path: PathLike) -> Path:
    """A link is followed only if it leads to a whole section, since other files belong with those beside the link."""
    found = Path(os.path.abspath(Path(path).expanduser()))  # noqa: PTH100 - resolve would follow links
    is_whole = found.suffix.lower() == ".h5ad" or (found.is_dir() and "spatial" not in found.name.lower())
    return found.resolve() if is_whole else found


def section_name(path: Path) -> str:
    """Every instrument calls its folder ``outs``, so that takes the name of the one above it."""
    return (path.parent if path.name == "outs" else path).name.removesuffix(".h5ad")


@contextmanager
def reading(path: Path, kind: str) -> Iterator[None]:
    """Name the file in whatever a library raises on it."""
    try:
        yield
    except (StrataError, Cancelled):
        raise
    except MemoryError as error:
        raise StrataError(f"{path} is past the limit of this computer's memory; open a part of it.") from error
    except Exception as error:
        raise StrataError(f"{path} cannot be read as {kind} ({cause_of(error)}); copy or export it again.") from error


def cause_of(error: Exception) -> str:
    """A library's message on one line."""
    return getattr(error, "strerror", None) or " ".join(str(error).split()) or type(error).__name__
