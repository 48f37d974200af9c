"""Writes AnnData's elements to HDF5, in a way that can be cancelled and that survives a full disk."""

from __future__ import annotations

import io
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import h5py
import pandas as pd

from napari_strata.core.errors import StrataError
from napari_strata.core.progress import Cancelled, checkpoint
from napari_strata.io.files import PathLike, cause_of
from napari_strata.io.writing import writing


def write_elements(path: PathLike, elements: Mapping[str, Any], attributes: Mapping[str, Any]) -> None:
    """Each element goes under its name. One that the format cannot hold is refused by its key."""
    import anndata
    from anndata.experimental import write_dispatched

    def write_one(write: Any, group: Any, key: str, element: Any, *, dataset_kwargs: Any, **_: Any) -> None:
        disk.raise_failure()
        checkpoint()
        write(group, key, _storable(element), dataset_kwargs=dataset_kwargs)

    with writing(path) as partial, _Disk(partial) as disk:
        with h5py.File(disk, "w") as file, anndata.settings.override(allow_write_nullable_strings=True):
            file.attrs.update(attributes)
            for name, element in elements.items():
                try:
                    write_dispatched(file, name, element, write_one)
                except (Cancelled, MemoryError, OSError):
                    raise
                except Exception as error:
                    disk.raise_failure()
                    raise StrataError(
                        f"{path} was not written, because .h5ad cannot hold {_key_of(error, name)} "
                        f"({cause_of(error)}); convert it to text, numbers or a list, or delete it."
                    ) from error
        disk.raise_failure()


def _storable(element: Any) -> Any:
    """HDF5 cannot hold text with gaps, so that becomes categories, as it does in anndata's own writer."""
    if not isinstance(element, pd.DataFrame):
        return element
    texts = element.select_dtypes("object")
    with_gaps = texts.columns[texts.isna().any().to_numpy(bool)]
    return element.astype(dict.fromkeys(with_gaps, "category")) if len(with_gaps) else element


def _key_of(error: Exception, element: str) -> str:
    """As the user would type it, from the note that anndata adds to its errors."""
    found = re.search(r"writing key '?(.*?)'? of <.*> to (.*)", "\n".join(getattr(error, "__notes__", ())))
    key = found and (found[1] if found[1].startswith("/") else f"{found[2]}/{found[1]}")
    slot, *keys = key.strip("/").split("/") if key else [element]
    return slot + "".join(f"[{key!r}]" for key in keys)


class _Disk(io.FileIO):
    """A file whose writes never fail under HDF5, which cannot close a file after that and crashes the process.

    From the first failure on, what HDF5 writes is kept in memory until `raise_failure` is called between elements.
    """

    def __init__(self, path: Path) -> None:
        super().__init__(path, "w+")
        self._failure: OSError | None = None
        self._unwritten: list[tuple[int, bytes]] = []

    def raise_failure(self) -> None:
        if self._failure is not None:
            raise self._failure

    def write(self, data: Any) -> int:
        left = whole = memoryview(data).cast("B")
        try:
            while left and self._failure is None:
                left = left[super().write(left) :]
        except OSError as failure:
            self._failure = failure
        if left:
            self._unwritten.append((self.tell(), bytes(left)))
        return len(whole)

    def readinto(self, buffer: Any) -> int:
        target, start = memoryview(buffer).cast("B"), self.tell()
        filled = super().readinto(target) or 0
        target[filled:] = bytes(len(target) - filled)
        for at, data in self._unwritten:
            if (low := max(at, start)) < (high := min(at + len(data), start + len(target))):
                target[low - start : high - start] = data[low - at : high - at]
        return len(target)

    def truncate(self, size: int | None = None) -> int:
        try:
            return super().truncate(size)
        except OSError as failure:
            self._failure = self._failure or failure
            return 0
