"""The largest inputs that are read. Each lies well above real data, and is checked before memory is spent."""

from __future__ import annotations

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any, SupportsInt

from napari_strata.core.errors import StrataError

LIMITS = {
    "spots": 20_000_000,  # a whole Visium HD slide has 11 million 2 µm bins
    "genes": 500_000,
    "stored counts": 5_000_000_000,
    "bytes of text": 8_000_000_000,
    "bytes in a line": 200_000_000,  # the barcodes of 10 million cells as a header
    "bytes in a workbook": 2_000_000_000,  # unpacked; a sheet is read whole
    "bytes of R objects": 32_000_000_000,  # in memory, where R too must hold them whole
    "bytes to unpack": 100_000_000_000,
    "files": 1_000_000,
    "pixels to decode at once": 2_000_000_000,
    "pixels": 200_000_000_000,
}


def check(path: Path, what: str, size: SupportsInt) -> None:
    if (size := int(size)) > LIMITS[what]:
        raise StrataError(f"{path} has at least {size:,} {what}, and the limit is {LIMITS[what]:,}; open a part of it.")


def check_matrix(path: Path, spots: SupportsInt, genes: SupportsInt, stored: SupportsInt) -> None:
    for what, size in {"spots": spots, "genes": genes, "stored counts": stored}.items():
        check(path, what, size)


def check_store(path: Path, store: Any) -> None:
    """Everything in an AnnData's HDF5 or Zarr group, from the arrays' declared shapes."""
    stored = 0
    for name, shape in _shapes(store, ""):
        if name.startswith(("/obs/", "/obsm/spatial")) or name == "/X":
            check(path, "spots", shape[0])
        if name.startswith(("/var/", "/raw/var/")):
            check(path, "genes", shape[0])
        stored += 0 if name.endswith("/indices") else math.prod(shape)  # a sparse count is stored with its column
        check(path, "stored counts", max(stored, math.prod(shape)))


def _shapes(group: Any, above: str) -> Iterator[tuple[str, tuple[int, ...]]]:
    for name in group:
        if not hasattr(element := group[name], "shape"):
            yield from _shapes(element, f"{above}/{name}")
        elif element.shape:
            yield f"{above}/{name}", element.shape
