"""Says why a path is not a section, and what would make it one."""

from __future__ import annotations

from pathlib import Path

from napari_strata.core.errors import StrataError
from napari_strata.io import count_files, packed, workbooks
from napari_strata.io.formats import cosmx, merscope
from napari_strata.io.samples.listing import files_of
from napari_strata.io.samples.names import COUNTS, match_name

_PACKED = "is packed in a way that cannot be read here; unpack it first"
ADVICE = {
    (".h5seurat", ".qs", ".qs2"): "can be read only in R; load it there, save it with saveRDS(), and open that",
    (".cloupe",): "can be read only by Loupe Browser; open the Space Ranger folder it came from, and export its "
    "clusters from Loupe as CSV to add them as annotations",
    (".gef",): "is Stereo-seq's binary format; convert it to a GEM with SAW's gef2gem, and open that",
    (".7z", ".rar", ".zst", ".bz2", ".xz", ".zarr.zip", ".zarr.tar"): _PACKED,
}


def is_foreign(path: Path) -> bool:
    return _advice(path) is not None


def explains(path: Path) -> bool:
    """Whether there is more to say than that it is no section."""
    return is_foreign(path) or bool(_counts_in(path))


def not_a_section(path: Path) -> StrataError:
    if advice := _advice(path):
        return StrataError(f"{path} {advice}.")
    files = files_of(path) if packed.is_folder(path) else [path]
    for archive in filter(packed.is_archive, files):
        packed.children(archive)  # one that is listed as a file is broken, and this says how
    if workbooks.is_workbook(path):
        workbooks.sheets_of(path)  # likewise
    packed_ones = [file for file in files if _advice(file) == _PACKED]
    if counts := _counts_in(path):
        remedy = f"unpack {packed_ones[0].name}" if packed_ones else f"put {_positions_for(counts[0])} beside it"
        return StrataError(f"{counts[0]} holds counts, but the spots' positions are missing; {remedy}.")
    if foreign := next(filter(is_foreign, files), None):
        return StrataError(f"{foreign} {_advice(foreign)}.")
    return StrataError(
        f"{path} is not a section; choose a Space Ranger, Xenium, MERSCOPE or CosMx folder, an .h5ad, .zarr, "
        ".rds or .gem, or a table with x and y columns."
    )


def _advice(path: Path) -> str | None:
    name = packed.plain_name(path).lower()
    if name.endswith((".tar.bz2", ".tar.xz")):
        return None
    return next((advice for suffixes, advice in ADVICE.items() if name.endswith(suffixes)), None)


def _counts_in(path: Path) -> list[Path]:
    return list(filter(count_files.recognise, files_of(path) if packed.is_folder(path) else [path]))


def _positions_for(counts: Path) -> str:
    for form, name in ((merscope, "cell_metadata.csv"), (cosmx, "metadata_file.csv")):
        if match_name(counts, {COUNTS: form.FILES[COUNTS]}):
            return name
    path = f"{counts.parent.name}/{counts.name}"
    if "cell_feature_matrix" in path:
        return "cells.parquet or cells.csv.gz"
    if "feature_cell_matrix" in path:
        return "cell_segmentations.geojson"
    return "the folder spatial, with tissue_positions.csv, or a table with x and y columns"
