"""The files that may belong to the samples of one folder: its own, and those in the instruments' subfolders."""

from __future__ import annotations

import re
from contextlib import suppress
from pathlib import Path

from napari_strata.core.errors import StrataError
from napari_strata.io import packed, workbooks

# What instruments and their programs call folders. Users and archives put a sample's name before or after these.
INSTRUMENT_FOLDER = re.compile(
    r"spatial|(?<![a-z])(?:outs|images|(?:binned|segmented)_outputs|square_\d+um|morphology_focus|feature_expression"
    r"|(?:(?:filtered|raw)_)?(?:cell_feature|feature_bc|feature_cell)_matrix|alignment_files"
    r"|cellcomposite|celloverlay|morphology2d)(?![a-z])",
    re.IGNORECASE,
)
DEEPEST = 5  # outs/binned_outputs/square_008um/spatial in an archive; it also ends links that run in a circle


class PackedError(Exception):
    """An archive would have to be opened, which the caller has no time for."""


def root_of(folder: Path) -> Path:
    """From ``spatial`` or a bin's folder, the folder above that holds the sample's other files."""
    while _is_instruments(folder) and "outs" not in re.split(r"[\W_]", folder.name) and folder.parent != folder:
        folder = folder.parent
    return folder


def files_of(root: Path, *, unpack: bool = True, depth: int = 0) -> list[Path]:
    """Links are listed as what they lead to, and archives as folders."""
    files, entries = [], _entries(root, unpack)
    is_wrapping = len(entries) == 1 and depth > 0  # as an archive often has one folder around everything
    for entry in entries:
        if not packed.is_folder(entry) or is_zarr(entry):
            files.append(entry)
        elif (
            depth <= DEEPEST
            and (is_wrapping or _is_instruments(entry) or is_matrix_folder(entry))
            and not _was_unpacked(entry, entries)
        ):
            try:
                files += files_of(entry, unpack=unpack, depth=depth + 1)
            except StrataError:  # what cannot be opened matters only if the sample lacks something
                files.append(entry)
    return files


def other_folders(root: Path, *, unpack: bool = True) -> list[Path]:
    """The folders and archives that may each hold a sample."""
    entries = _entries(root, unpack)
    return [
        entry for entry in filter(packed.is_folder, entries) if not (is_zarr(entry) or _was_unpacked(entry, entries))
    ]


def with_sheets(files: list[Path]) -> list[Path]:
    """Each workbook as its sheets."""
    tables = []
    for file in files:
        with suppress(StrataError):  # a workbook that cannot be opened is in nobody's way
            tables += workbooks.sheets_of(file) if workbooks.is_workbook(file) else [file]
    return tables


def is_matrix_folder(folder: Path) -> bool:
    """Whether it holds a Matrix Market file, its lists and nothing else, whatever it is called."""
    with suppress(StrataError):
        names = [packed.plain_name(file).lower() for file in packed.children(folder)] if folder.is_dir() else []
        return len(names) == 3 and any(name.endswith(".mtx") for name in names)
    return False


def is_zarr(path: Path) -> bool:
    is_marked = any((path / mark).exists() for mark in ("zarr.json", ".zgroup"))
    return is_marked or packed.folder_name(path).lower().endswith(".zarr")


def _entries(folder: Path, unpack: bool) -> list[Path]:
    if packed.is_archive(folder) and not unpack:
        raise PackedError
    return packed.children(folder)


def _is_instruments(folder: Path) -> bool:
    """The word must end the name or be followed by a short one, as in ``A_spatial`` and ``spatial_A1``."""
    name = packed.folder_name(folder)
    return any(re.fullmatch(r"([-_. ]\w{0,3}\d*)?", name[word.end() :]) for word in INSTRUMENT_FOLDER.finditer(name))


def _was_unpacked(entry: Path, siblings: list[Path]) -> bool:
    """Whether an archive's content lies beside it, as ``spatial`` does beside the only ``Brain_spatial.tar.gz``."""
    if not packed.is_archive(entry):
        return False
    name, others = packed.folder_name(entry), [each.name.removesuffix(".h5") for each in siblings if each != entry]
    if not (word := INSTRUMENT_FOLDER.search(name)):
        return name in others
    prefixes = {each[: found.start()] for each in others if (found := INSTRUMENT_FOLDER.search(each))}
    return name in others or (word.group() in others and prefixes <= {"", name[: word.start()]})
