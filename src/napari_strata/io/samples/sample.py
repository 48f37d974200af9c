"""The files of one sample, and what is said of those that its reader did not use."""

from __future__ import annotations

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from types import ModuleType
from typing import Self

from napari_strata.core.errors import Ambiguous, StrataError
from napari_strata.core.notes import listed, note
from napari_strata.io import packed
from napari_strata.io.files import PathLike
from napari_strata.io.images import IMAGE_SUFFIXES, is_image
from napari_strata.io.samples.names import COUNTS, POSITIONS, SampleName

NO_COUNTS = "none"  # as expression=, it opens the positions alone
_PICTURES = (*IMAGE_SUFFIXES, ".czi", ".mrxs", ".vsi", ".scn", ".nd2", ".jp2")
ALIGNMENT = re.compile(r"(alignment.*|matrix|transform)\.csv(\.gz)?$", re.IGNORECASE)
_MAY_HOLD_COUNTS = re.compile(
    r"\.(h5|h5ad|loom|rds|rdata|mtx|gef|bz2|xz|7z|rar|zst|tar|zip)$|count|expr|matrix", re.IGNORECASE
)
_PICTURES_FOR_QC = re.compile(r"aligned_(fiducials|tissue_image)|detected_tissue_image|cytassist_image", re.IGNORECASE)


@dataclass
class Sample:
    name: SampleName
    format: ModuleType
    root: Path  # the folder that was searched
    files: dict[str, list[Path]]  # by role, best first
    rivals: dict[Path, list[Path]] = field(default_factory=dict)  # for a file, the others that are just as good
    stray_counts: list[Path] = field(default_factory=list)  # counts that no sample's name claims
    look_alikes: list[Path] = field(default_factory=list)  # other tables of its positions, such as a user's copy
    spare: list[Path] = field(default_factory=list)  # its files that have no role
    unowned: list[Path] = field(default_factory=list)  # files without a role that could be any sample's
    lender: str = ""  # the name of its counts, where the positions have another or none
    is_look_alike: bool = False  # it is made of such a copy, which the user asked for
    was_opened_by_file: bool = False
    shows: Path | None = None  # a picture that its reader has placed by an alignment

    @property
    def every_file(self) -> list[Path]:
        return [*(files[0] for files in self.files.values() if files), *filter(is_image, self.spare)]

    @property
    def positions(self) -> Path:
        return self.files[POSITIONS][0]

    @property
    def library(self) -> str:
        """Its key in ``uns["spatial"]``."""
        folder = self.root.absolute()
        return self.name.text or packed.folder_name(folder.parent if folder.name == "outs" else folder) or "section"

    def file(self, role: str) -> Path | None:
        return next(iter(self.files.get(role, ())), None)

    def only(self, keep: Callable[[str, Path], bool]) -> Self:
        """With those of its files that ``keep(role, file)`` accepts."""
        return replace(self, files={role: [f for f in files if keep(role, f)] for role, files in self.files.items()})

    def use(self, *files: Path) -> None:
        """These spare files are accounted for."""
        for pool in (self.spare, self.unowned):
            pool[:] = [file for file in pool if file.absolute() not in map(Path.absolute, files)]

    def counts(self, expression: PathLike | None) -> Path | None:
        """The file of counts: the one that the user named, or else its own. Another sample's is never taken."""
        if expression is not None:
            return None if str(expression) == NO_COUNTS else self.locate(expression)
        own = self.file(COUNTS)
        if own is not None and self.rivals.get(own):
            choices = self.relative([own, *self.rivals[own]])
            raise Ambiguous(f"{self.root} holds {len(choices)} tables of expression", "expression", choices)
        if own is None and self.stray_counts:
            question = f"No name, of a file or in sample=, says which counts go with {self.positions}"
            raise Ambiguous(question, "expression", [*self.relative(self.stray_counts), NO_COUNTS])
        return own

    def locate(self, path: PathLike) -> Path:
        """A file that the user named, among the sample's or from the working folder."""
        for folder in (self.root, self.positions.parent):
            with suppress(StrataError):
                return packed.found(folder / Path(path).expanduser())
        return packed.found(path)

    def relative(self, files: list[Path]) -> list[str]:
        return [(file.relative_to(self.root) if file.is_relative_to(self.root) else file).as_posix() for file in files]

    def note_unused(self, *, has_counts: bool, chose_counts: bool) -> None:
        """Say which counts, positions, pictures and alignments lie beside those that were read."""
        others = [*self.spare, *self.unowned]
        if not has_counts:
            maybe = [file for file in others if _MAY_HOLD_COUNTS.search(packed.plain_name(file))]
            hint = f" If {listed(self.relative(maybe))} holds them, unpack or convert that and set expression=."
            note(f"No counts were found for {self.positions}, so the section has no genes.{hint * bool(maybe)}")
        elif self.stray_counts and not chose_counts:
            note(f"Not used: the counts in {listed(self.relative(self.stray_counts))}. To use them, set expression=.")
        if self.look_alikes:
            note(f"Not used: the positions in {listed(self.relative(self.look_alikes))}. To use them, open that file.")
        if pictures := [file for file in others if _is_picture(file) or ALIGNMENT.search(file.name)]:
            note(f"Not used: {listed(self.relative(pictures))}. To see a picture, add it, or open with image=.")


def _is_picture(file: Path) -> bool:
    return packed.plain_name(file).lower().endswith(_PICTURES) and not _PICTURES_FOR_QC.search(file.name)
