"""The largest inputs that are read. Each lies well above real data, and is checked before memory is spent."""

from __future__ import annotations

from pathlib import Path
from typing import SupportsInt

from napari_strata.errors import StrataError

LIMITS = {
    "spots": 20_000_000,  # a whole Visium HD slide has 11 million 2 µm bins
    "genes": 500_000,
    "stored counts": 5_000_000_000,
    "bytes of text": 8_000_000_000,
    "pixels to decode at once": 2_000_000_000,
    "pixels": 200_000_000_000,
}


def check(path: Path, what: str, size: int) -> None:
    if size > LIMITS[what]:
        raise StrataError(f"{path} has {size:,} {what}, and the limit is {LIMITS[what]:,}; open a part of it.")


def check_matrix(path: Path, spots: SupportsInt, genes: SupportsInt, stored: SupportsInt) -> None:
    for what, size in {"spots": spots, "genes": genes, "stored counts": stored}.items():
        check(path, what, int(size))
