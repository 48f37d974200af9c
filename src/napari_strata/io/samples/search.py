"""Finds the sample that a path means, and asks where it could mean several."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType

from napari_strata.core.errors import choose
from napari_strata.io import packed
from napari_strata.io.samples.grouping import samples_among
from napari_strata.io.samples.listing import files_of, other_folders, root_of, with_sheets
from napari_strata.io.samples.names import POSITIONS, SampleName, Wish, named
from napari_strata.io.samples.sample import Sample

DEEPEST, MOST_FOLDERS = 2, 300  # of the user's own folders, so that a whole disk is never searched


@dataclass(frozen=True)
class Search:
    by_name: Sequence[ModuleType]  # the formats that an instrument's file names give away
    by_content: Sequence[ModuleType] = ()  # tried only where those find nothing, since they look into the files
    last: Sequence[ModuleType] = ()  # tried only beside the folders further down, since results are saved like them
    unpack: bool = True  # without it, `PackedError` is raised where an archive would have to be opened

    def find(self, path: Path, wish: Wish) -> Sample | None:
        """The sample in a folder or archive, or the one that a file is part of; None if there is none."""
        if not (samples := self._samples_in(path, wish, DEEPEST)):
            return None
        wanted = wish.sample
        meant = _meant_by(wanted, samples) if wanted else None
        is_nameless = len(samples) == 1 and not any(each.name.words or each.lender for each in samples.values())
        sample = samples[meant or choose(path, "samples", "sample", None if is_nameless else wanted, list(samples))]
        if rivals := sample.rivals.get(sample.positions):
            files = {file.name: file for file in (sample.positions, *rivals)}
            chosen = choose(path, "tables of coordinates", "sample", wanted if wanted in files else None, list(files))
            sample.files[POSITIONS] = [files[chosen]]
        return sample

    def _samples_in(self, path: Path, wish: Wish, depth: int) -> dict[str, Sample]:
        is_folder = packed.is_folder(path)
        root, wish = root_of(path if is_folder else path.parent), wish._replace(file=None if is_folder else path)
        files = files_of(root, unpack=self.unpack)
        if samples := _samples_of(self.by_name, files, root, path, wish):
            return samples
        if self.by_content and (samples := _samples_of(self.by_content, with_sheets(files), root, path, wish)):
            return samples
        further = self._samples_further_down(path, wish, depth) if is_folder and depth else {}
        return _samples_of(self.last, files, root, path, wish) | further

    def _samples_further_down(self, path: Path, wish: Wish, depth: int) -> dict[str, Sample]:
        """Called by their folder, and by their own name too where it holds several."""
        folders = {packed.folder_name(each): each for each in other_folders(path, unpack=self.unpack)[:MOST_FOLDERS]}
        several, wanted = len(folders) > 1, wish.sample
        if wanted and (meant := named(wanted.partition("/")[0], folders)):
            folders, wanted = {meant: folders[meant]}, wanted.partition("/")[2] or wanted
        elif several and all(map(packed.is_archive, folders.values())):  # to open them all could take an hour
            choose(path, "archives", "sample", wanted, list(folders))
        found = {}
        for name, folder in folders.items():
            inner = self._samples_in(folder, wish._replace(sample=wanted), depth - 1)
            for own, sample in inner.items():
                found[name if len(inner) == 1 else f"{name}/{own}" if several else own] = sample
        return found


def _meant_by(wanted: str, samples: dict[str, Sample]) -> str | None:
    """A sample also answers to the name of its counts, and to that of its table of positions."""
    by_file = [name for name, sample in samples.items() if wanted in (file.name for file in sample.files[POSITIONS])]
    by_own = [name for name, sample in samples.items() if named(wanted, [sample.name.text, sample.lender])]
    return named(wanted, samples) or next((names[0] for names in (by_file, by_own) if len(names) == 1), None)


def _samples_of(
    formats: Sequence[ModuleType], files: list[Path], root: Path, path: Path, wish: Wish
) -> dict[str, Sample]:
    every = [sample for form in formats for sample in samples_among(files, root, form, wish)]
    meant = [within for sample in every if (within := _within(sample, path))]
    _deal_out_the_rest(meant, every, files)
    names = [sample.library for sample in meant]
    return {
        name if names.count(name) == 1 else sample.relative([sample.positions])[0]: sample
        for name, sample in zip(names, meant, strict=True)
    }


def _within(sample: Sample, path: Path) -> Sample | None:
    """The sample, if that path is one of its files or holds some. Positions there are the only ones that count."""
    if any(file.is_relative_to(path) for file in sample.files[POSITIONS]):
        return sample.only(lambda role, file: role != POSITIONS or file.is_relative_to(path))
    return sample if any(file.is_relative_to(path) for files in sample.files.values() for file in files) else None


def _deal_out_the_rest(meant: list[Sample], every: list[Sample], files: list[Path]) -> None:
    """Files without a role, such as a slide, go to the sample whose name theirs holds."""
    taken = {file for sample in every for each in (*sample.files.values(), sample.look_alikes) for file in each}
    strays = {file for sample in every for file in sample.stray_counts}
    for sample in meant:
        if not sample.is_look_alike:  # which is offered the counts of the sample that it resembles
            sample.stray_counts = [file for file in sample.stray_counts if file not in taken]
    for file in files if meant else ():
        if file not in taken and file not in strays:
            name = SampleName.of_file(file, packed.plain_name(file), meant[0].root)
            owners = [sample.name for sample in every if len(every) == 1 or sample.name.is_part_of(name)]
            owner = max(owners, key=lambda each: len(each.words), default=None)
            for sample in meant:
                if owner is None or owner == sample.name:
                    (sample.unowned if owner is None else sample.spare).append(file)
