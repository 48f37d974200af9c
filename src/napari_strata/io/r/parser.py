"""rdata's parser, fed from a stream, so that limits hold before memory is spent and a read can be cancelled."""

from __future__ import annotations

import struct
from pathlib import Path
from typing import IO, Any

import numpy as np
from rdata.parser import DEFAULT_ALTREP_MAP, RObject, RObjectType
from rdata.parser._parser import parse_r_object_info
from rdata.parser._xdr import ParserXDR
from xopen import xopen

from napari_strata.core.errors import StrataError
from napari_strata.core.progress import checkpoint
from napari_strata.io import limits

WORKSPACES, XDR = (b"RDX2\n", b"RDX3\n"), b"X\n"  # how an .rda begins, and then any file in R's usual form
BLOCK = 1 << 24  # bytes
BYTES_OF_A_TEXT = 60  # in memory, however short it is in the file
LATIN_1 = 1 << 14  # among a text's flags
UNBOUND, BASE_NAMESPACE, PACKAGE = 252, 247, 250  # types in saved functions, which rdata lacks


def parse(path: Path) -> RObject:
    with xopen(path, "rb", threads=0) as file:
        start = file.read(len(XDR))
        if start != XDR and start + file.read(3) in WORKSPACES:
            start = file.read(len(XDR))
        if start != XDR:
            raise StrataError(f"{path} is not in R's usual form; save it again with saveRDS(), without ascii = TRUE.")
        return _Parser(file, path).parse_all().object


class _Parser(ParserXDR):
    def __init__(self, file: IO[bytes], path: Path) -> None:
        expansions = {**DEFAULT_ALTREP_MAP, b"compact_intseq": self._sequence, b"compact_realseq": self._sequence}
        super().__init__(memoryview(b""), expand_altrep=True, altrep_constructor_dict=expansions)
        self._stream, self._path, self._spent = file, path, 0
        self._put_back: list[int] = []

    def parse_int(self) -> int:
        return self._put_back.pop() if self._put_back else int(struct.unpack(">i", self._stream.read(4))[0])

    def parse_string(self, length: int) -> bytes:
        return self._parse_array_values(np.uint8, length).tobytes()

    def parse_R_object(self, references: Any = None, repeats: Any = None, info_int: int | None = None) -> RObject:  # noqa: N802
        self._spend(8 * BYTES_OF_A_TEXT)
        references = [] if references is None else references
        if info_int is not None:
            return super().parse_R_object(references, repeats, info_int)
        flags = self.parse_int()
        if (kind := flags & 255) not in (RObjectType.STR.value, RObjectType.RAW.value):
            stand_in = {
                UNBOUND: RObjectType.NILVALUE,
                BASE_NAMESPACE: RObjectType.BASEENV,
                PACKAGE: RObjectType.NAMESPACE,
            }
            self._put_back.append(stand_in[kind].value if kind in stand_in else flags)
            return super().parse_R_object(references, repeats)
        info, length = parse_r_object_info(flags), self.parse_int()
        value = self._texts(length) if info.type is RObjectType.STR else self.parse_string(length)
        return RObject(info, value, self.parse_R_object(references, repeats) if info.attributes else None)

    def _texts(self, length: int) -> list[str | None]:
        """Ten times as fast as rdata, which makes an object of every barcode."""
        self._spend(BYTES_OF_A_TEXT * length)
        read, header = self._stream.read, struct.Struct(">ii").unpack
        texts: list[str | None] = []
        for _ in range(length):
            flags, size = header(read(8))
            if size > BYTES_OF_A_TEXT:
                self._spend(size)
            texts.append(None if size < 0 else read(size).decode("cp1252" if flags & LATIN_1 else "utf-8", "replace"))
        return texts

    def _parse_array_values(self, dtype: Any, length: int) -> np.ndarray:
        if length == -1:  # a long vector
            length = self.parse_int() << 32 | self.parse_int() & 0xFFFFFFFF
        self._spend(length * np.dtype(dtype).itemsize)
        values = np.empty(length, dtype)
        for start in range(0, length, step := BLOCK // values.itemsize):
            part = values[start : start + step]
            part[:] = np.frombuffer(self._stream.read(part.nbytes), values.dtype.newbyteorder(">"), len(part))
            checkpoint()
        return values

    def _sequence(self, state: RObject) -> tuple[Any, np.ndarray]:
        length, start, step = map(int, state.value)
        self._spend(8 * length)
        return parse_r_object_info(RObjectType.INT.value), start + step * np.arange(length)

    def _spend(self, n_bytes: int) -> None:
        self._spent += max(n_bytes, 0)
        limits.check(self._path, "bytes of R objects", self._spent)
