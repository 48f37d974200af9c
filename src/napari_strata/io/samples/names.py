"""The sample that a file's path speaks of: what is left of it without the instrument's own words."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, Self

from napari_strata.io import packed
from napari_strata.io.samples.listing import INSTRUMENT_FOLDER, is_matrix_folder

POSITIONS, COUNTS = "positions", "counts"  # the roles that every format has
BOTH = "positions and counts"
_BIN = re.compile(r"(?:square_)?(?<!\d)0\d\dum(?![a-z])", re.IGNORECASE)
_ACCESSION = re.compile(r"gsm\d+")


class Wish(NamedTuple):
    """What the user has said of the sample."""

    sample: str | None = None
    file: Path | None = None  # one of its files, which is preferred to the others of its role
    x: str | None = None  # a column that its table of positions has


class Match(NamedTuple):
    """What a format makes of a file."""

    role: str
    rank: int  # among the files of one role, the lowest is preferred
    rest: str  # the file's name without the instrument's words


def match_name(file: Path, names: Mapping[str, Sequence[tuple[str, str]]]) -> Match | None:
    """``names`` gives each role's patterns, for the stem and the suffix, best first. Text may stand around a stem."""
    for role, patterns in names.items():
        for rank, (stem, suffix) in enumerate(patterns):
            pattern = rf"(?P<before>.*?)(?:{stem})(?P<after>[-_. (].*?)??\.(?:{suffix})"
            if found := re.fullmatch(pattern, packed.plain_name(file), re.IGNORECASE):
                return Match(role, rank, found["before"].rstrip("-_. ") + (found["after"] or ""))
    return None


@dataclass(frozen=True)
class SampleName:
    """Names are equal if their words are, whatever their letter case and separators."""

    words: tuple[str, ...]
    text: str = field(compare=False)

    @classmethod
    def of(cls, text: str) -> Self:
        words = re.findall(r"[^\W_]+", re.sub(r"\(\d+\)", " copy", text.lower()))  # as a browser numbers downloads
        return cls(tuple(words), text.strip("-_. "))

    @classmethod
    def of_file(cls, file: Path, rest: str, root: Path) -> Self:
        """From the folders below ``root`` and the rest of the file's name. What is said twice counts once."""
        parts = [cls.of(_BIN.sub("", text)) for text in (*_folder_names(file, root), rest)]
        distinct = [part for part in dict.fromkeys(parts) if part.words]
        return cls.of("_".join(part.text for part in distinct if not any(map(part.is_part_of, set(distinct) - {part}))))

    def is_part_of(self, other: SampleName) -> bool:
        """``S1`` is part of ``GSM7_S1`` and not of ``S10``. No name at all is part of every name."""
        size = len(self.words)
        return any(other.words[at : at + size] == self.words for at in range(len(other.words) - size + 1))

    def could_be(self, other: SampleName) -> bool:
        """Whether both may name one sample. A word with a digit tells samples apart: ``S1`` is not ``S1_rep2``."""
        shorter, longer = sorted((self, other), key=lambda name: len(name.words))
        if not shorter.words:
            return True
        extra = [word for word in longer.words if word not in shorter.words and not _ACCESSION.fullmatch(word)]
        if any(_ACCESSION.fullmatch(word) and word in longer.words for word in shorter.words):
            return not set(shorter.words) - set(longer.words) or not re.search(r"\d", "".join(extra))
        return shorter.is_part_of(longer) and not re.search(r"\d", "".join(extra))


def named(wanted: str, names: Iterable[str]) -> str | None:
    """The name that the user means: this very one, or the only one that holds its words."""
    names, part = list(names), SampleName.of(wanted)
    if wanted in names:
        return wanted
    equal = [name for name in names if SampleName.of(name) == part]
    holding = equal or [name for name in names if part.words and part.is_part_of(SampleName.of(name))]
    return holding[0] if len(holding) == 1 else None


def _folder_names(file: Path, root: Path) -> list[str]:
    """A folder that only wraps an archive's content says nothing of the sample."""
    folders = [folder for folder in reversed(file.parents) if folder.is_relative_to(root) and folder != root]
    named = [folder for folder in folders if INSTRUMENT_FOLDER.search(folder.name) or is_matrix_folder(folder)]
    return [INSTRUMENT_FOLDER.sub("", packed.folder_name(folder)) for folder in named]
