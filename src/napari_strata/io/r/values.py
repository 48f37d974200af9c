"""R's lists, slots, vectors, tables and matrices as Python's."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from rdata.parser import RObject, RObjectType
from scipy import sparse

ATOMS = (RObjectType.LGL, RObjectType.INT, RObjectType.REAL, RObjectType.STR)


class OnDisk(Exception):  # noqa: N818
    """A matrix that only points to its values."""


class Value:
    """``value["name"]`` is an attribute, which is also how R keeps an object's slots. What is missing is false."""

    def __init__(self, node: RObject | None) -> None:
        while node is not None and node.referenced_object is not None:
            node = node.referenced_object
        self._node, self._type = node, None if node is None else node.info.type

    def __bool__(self) -> bool:
        return self._type not in (None, RObjectType.NILVALUE, RObjectType.SYM)  # an empty slot holds a symbol

    def __getitem__(self, name: str) -> Value:
        return self._attributes.get(name, Value(None))

    @cached_property
    def _attributes(self) -> dict[str, Value]:
        return Value(self._node.attributes).entries if self._node is not None else {}

    @property
    def kind(self) -> str:
        return str(next(iter(self["class"].array), ""))

    @property
    def items(self) -> list[Value]:
        return list(map(Value, self._node.value)) if self._node and self._type is RObjectType.VEC else []

    @cached_property
    def entries(self) -> dict[str, Value]:
        """The named members of a list, an environment, or one of Bioconductor's lists."""
        if self._node and self._type is RObjectType.ENV:
            frames = [Value(self._node.value.frame), *Value(self._node.value.hash_table).items]
            return {name: value for frame in frames for name, value in frame.entries.items()}
        if self._type is RObjectType.S4:
            return (self["listData"] or self[".xData"]).entries
        if self._type is RObjectType.LIST:
            return dict(self._pairs())
        return dict(zip(map(str, self["names"].array), self.items, strict=False)) if self.items else {}

    def entry(self, name: str) -> Value:
        return self.entries.get(name, Value(None))

    def _pairs(self) -> Iterator[tuple[str, Value]]:
        node = self._node
        while node is not None and node.info.type is RObjectType.LIST:
            if (symbol := Value(node.tag)._node) is not None:
                yield symbol.value.value.decode(errors="replace"), Value(node.value[0])
            node = node.value[1]

    @cached_property
    def array(self) -> np.ndarray:
        """Flat, with NaN or None for NA. Empty for what is no vector."""
        if self._node is None or self._type not in ATOMS:
            return np.zeros(0)
        values = self._node.value
        if self._type is RObjectType.STR:  # rdata gives numbers that were turned into text as objects
            return np.array([each.value.decode() if isinstance(each, RObject) else each for each in values], object)
        return np.asarray(values.astype(float).filled(np.nan) if np.ma.is_masked(values) else values)

    @property
    def shaped(self) -> np.ndarray:
        return self.array.reshape(self["dim"].array, order="F")

    def names_along(self, axis: int) -> pd.Index:
        names = (self["dimnames"] or self["Dimnames"]).items
        return pd.Index(names[axis].array if names else [], dtype=object).astype(str)

    @property
    def column(self) -> Any:
        if self.kind == "Rle":
            return self["values"].column.repeat(self["lengths"].array)
        if self["levels"]:
            codes = np.nan_to_num(self.array).astype(int) - 1
            levels = pd.Categorical(self["levels"].array, pd.Index(self["levels"].array).dropna().unique())
            return levels.take(codes, allow_fill=True)
        return pd.Categorical(self.array) if self._type is RObjectType.STR else self.array

    def frame(self, index: pd.Index | None = None) -> pd.DataFrame:
        """A data.frame or DataFrame, without the columns that are lists or matrices."""
        names = (self["row.names"] or self["rownames"]).array
        columns = {name.replace("/", "_"): value.column for name, value in self.entries.items()}
        if index is None:
            n_rows = len(next(iter(columns.values()), names))
            index = pd.Index(names if len(names) == n_rows else np.arange(1, n_rows + 1)).astype(str)
        return pd.DataFrame({name: values for name, values in columns.items() if len(values) == len(index)}, index)

    def cells_by_genes(self) -> sparse.csr_matrix:
        """From R's genes × cells."""
        if self._type in ATOMS:
            return sparse.csr_matrix(self.shaped.T, dtype=np.float32)
        if self.kind == "DelayedMatrix" or self.kind.startswith("DelayedDimnames"):
            return self["seed"].cells_by_genes()
        if self.kind[:2] != "dg" or not self["x"]:
            raise OnDisk(self.kind)
        values, shape = self["x"].array.astype(np.float32), tuple(self["Dim"].array[::-1])
        if not self["p"]:
            where = (self["j"].array, self["i"].array)
            return sparse.csr_matrix((values, where) if self["i"] else values.reshape(shape), shape)
        form = sparse.csr_matrix if self["i"] else sparse.csc_matrix
        matrix = form((values, (self["i"] or self["j"]).array, self["p"].array), shape)
        matrix.check_format()
        return matrix.tocsr()
