"""Files that are gzipped, or lie in an archive, read like any others.

An archive is a folder, so a file in one has a path such as ``download/spatial.tar.gz/spatial/tissue_positions.csv``.
Nothing is ever unpacked under a name that the archive gives.
"""

from __future__ import annotations

import gzip
import os
import re
import tarfile
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import lru_cache
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import IO, Any, cast

from napari_strata.core.progress import checkpoint
from napari_strata.io import limits
from napari_strata.io.files import PathLike, existing, reading, refuse_broken_link

BLOCK = 1 << 22  # bytes read between checks of a limit
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")  # a sheet has a path inside one, as in an archive
_ARCHIVE = re.compile(r"\.(zip|tar|tgz|tar\.bz2|tar\.xz)$", re.IGNORECASE)
_LITTER = re.compile(r"\.|~\$|__MACOSX$")  # what macOS and Office leave beside a file
_GZIP_MARK = b"\x1f\x8b"


def plain_name(path: Path) -> str:
    """The name without ``.gz``."""
    return re.sub(r"(?i)(\.gz)+$", "", path.name)


def folder_name(path: Path) -> str:
    """The name without an archive's suffix."""
    return _ARCHIVE.sub("", plain_name(path))


def is_archive(path: Path) -> bool:
    return bool(_ARCHIVE.search(plain_name(path))) and not path.is_dir()


def is_packed(path: Path) -> bool:
    return plain_name(path) != path.name or _archive_of(path) is not None


def is_folder(path: Path) -> bool:
    if path.is_dir() or is_archive(path):
        return True
    return (archive := _archive_of(path)) is not None and path not in _members(archive)


def found(path: PathLike) -> Path:
    """The path, which must be that of something on the disk or in an archive."""
    inside = Path(path).expanduser()
    archive = _archive_of(inside)
    is_member = archive is not None and any(member.is_relative_to(inside) for member in _members(archive))
    is_sheet = inside.parent.suffix.lower() in WORKBOOK_SUFFIXES and inside.parent.is_file()
    return inside if is_member or is_sheet else existing(path)


def children(folder: Path) -> list[Path]:
    """What a folder, an archive or a folder in one holds, in order of name."""
    if archive := folder if is_archive(folder) else _archive_of(folder):
        inside = (member.relative_to(folder) for member in _members(archive) if member.is_relative_to(folder))
        names = {member.parts[0] for member in inside}
    else:
        with reading(folder, "a folder"):
            names = {child.name for child in folder.iterdir()}
    return [folder / name for name in sorted(names) if not _LITTER.match(name)]


def contents(folder: Path) -> list[Path]:
    """Its `children`, or theirs where one folder is wrapped around everything, as in most archives."""
    inside = children(folder)
    return children(inside[0]) if len(inside) == 1 and is_folder(inside[0]) else inside


def stamp(path: Path) -> tuple[int, int]:
    """The size and date of the file on the disk that holds this one."""
    status = next(each for each in (path, *path.parents) if each.exists()).stat()
    return status.st_size, status.st_mtime_ns


@contextmanager
def opened(path: Path) -> Iterator[IO[bytes]]:
    """The file's own bytes. Browsers unpack downloads without renaming them, so the content says what is gzipped."""
    refuse_broken_link(path)
    with ExitStack() as stack:
        file: Any
        if archive := _archive_of(path):
            member, container = _members(archive)[path], stack.enter_context(_opened_archive(archive))
            file = stack.enter_context((getattr(container, "extractfile", None) or container.open)(member))
        else:
            file = stack.enter_context(path.open("rb"))
        for _ in range(2):  # GEO gzips what is gzipped already
            if file.peek(2).startswith(_GZIP_MARK):
                file = stack.enter_context(gzip.open(file))
        yield cast(IO[bytes], file)


@contextmanager
def unpacked(path: Path) -> Iterator[Path]:
    """For libraries that need a plain file: the file itself, or a private copy that lasts for the block."""
    refuse_broken_link(path)
    if not is_packed(path):
        yield path
        return
    with TemporaryDirectory(prefix="strata-") as scratch:
        copy = Path(scratch, f"unpacked{Path(plain_name(path)).suffix}")
        with opened(path) as source, copy.open("wb") as target:
            while block := source.read(BLOCK):
                checkpoint()
                limits.check(path, "bytes to unpack", target.tell() + len(block))
                target.write(block)
        yield copy


def _archive_of(path: Path) -> Path | None:
    return None if os.path.lexists(path) else next(filter(is_archive, path.parents), None)


@contextmanager
def _opened_archive(archive: Path) -> Iterator[Any]:
    is_zip = plain_name(archive).lower().endswith(".zip")
    with opened(archive) as file, zipfile.ZipFile(file) if is_zip else tarfile.open(fileobj=file) as container:
        yield container


def _members(archive: Path) -> dict[Path, Any]:
    return _listed(archive, stamp(archive))


@lru_cache(maxsize=64)  # listing a .tar.gz means unpacking all of it
def _listed(archive: Path, _stamp: tuple[int, int]) -> dict[Path, Any]:
    members, size = {}, 0
    with reading(archive, "an archive"), _opened_archive(archive) as container:
        is_zip = isinstance(container, zipfile.ZipFile)
        for number, member in enumerate(container.infolist() if is_zip else container):
            checkpoint()
            limits.check(archive, "files", number)
            limits.check(archive, "bytes to unpack", size := size + (member.file_size if is_zip else member.size))
            parts = PurePosixPath((member.filename if is_zip else member.name).replace("\\", "/").lstrip("/")).parts
            if not (member.is_dir() if is_zip else member.isdir()) and ".." not in parts:
                members[archive.joinpath(*parts)] = member
    return members
