"""Text files, in whatever encoding a spreadsheet or a program saved them."""

from __future__ import annotations

import io
import json
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, TextIO

from napari_strata.core.errors import StrataError
from napari_strata.core.progress import checkpoint
from napari_strata.io import limits
from napari_strata.io.files import reading
from napari_strata.io.packed import BLOCK, opened

UNICODE = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
WINDOWS = ("cp1252", "cp1250", "cp1251", "cp1253", "cp1254", "cp1255", "cp1256", "cp874", "cp932", "cp949")
ENCODINGS = (*UNICODE, *WINDOWS, "gb18030", "big5", "euc-jp", "koi8-r", "cp866")
HEAD_START = {"cp1252": 0.01}  # of confidence: one µ or è fits several code pages, and this is the commonest by far
MOST_WORDS = 10_000  # plenty to tell an encoding by


@contextmanager
def open_text(path: Path, *, row_for_each_spot: bool = False) -> Iterator[TextIO]:
    """The file as a stream of text, once a first pass has found it to be within the limits."""
    with reading(path, "text"), opened(path) as file:
        limits.check(path, "bytes of text", path.stat().st_size if path.exists() else 0)
        encoding = _encoding(path, _within_limits(file, path, row_for_each_spot))
        file.seek(0)
        yield io.TextIOWrapper(file, encoding)


def read_start(path: Path) -> str:
    """The first lines, for a look at what a file is. A wide table's header is whole."""
    with reading(path, "text"), opened(path) as file:
        start = file.read(BLOCK // 64) + b"".join(file.readline(BLOCK) for _ in range(2))
    return start.decode(_encoding(path, iter([start])), "ignore")


def read_text(path: Path) -> str:
    with open_text(path) as text:
        return text.read()


def read_json(path: Path, object_hook: Callable[[dict[str, Any]], Any] | None = None) -> Any:
    with reading(path, "JSON"):
        return json.loads(read_text(path), object_hook=object_hook)


def _within_limits(file: IO[bytes], path: Path, row_for_each_spot: bool) -> Iterator[bytes]:
    size = lines = 0
    while block := file.read(BLOCK) + file.readline(BLOCK):
        checkpoint()
        limits.check(path, "bytes of text", size := size + len(block))
        if row_for_each_spot:
            limits.check(path, "spots", lines := lines + (block.count(b"\n") or block.count(b"\r")))
        yield block


def _encoding(path: Path, blocks: Iterator[bytes]) -> str:
    """The detector is shown the words that are not ASCII, since thousands of barcodes would drown them."""
    import chardet

    words: set[bytes] = set()
    start = b""
    for block in blocks:
        start = start or block[:4096]
        if len(words) < MOST_WORDS and not block.isascii():
            words.update(word for word in set(re.split(rb'[,;\t\r\n"]', block)) if not word.isascii())
    is_marked = b"\0" in start or start.startswith(b"\xef\xbb\xbf")  # as UTF-16 is, and Excel's UTF-8
    evidence = start if is_marked else b" ".join(sorted(words)) + b"\n"
    guesses = chardet.detect_all(evidence, ignore_threshold=True, include_encodings=ENCODINGS, compat_names=False)
    encoding = max(guesses, key=lambda guess: guess["confidence"] + HEAD_START.get(guess["encoding"] or "", 0))
    if encoding["encoding"] is None:
        raise StrataError(f"{path} is not a text file; export it as CSV.")
    return encoding["encoding"]
