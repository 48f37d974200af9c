"""Deals a folder's files out to samples. A table of positions makes a sample, and the other files follow by name."""

from __future__ import annotations

import os
from collections import defaultdict
from pathlib import Path
from types import ModuleType

from napari_strata.io import packed
from napari_strata.io.samples.names import BOTH, COUNTS, POSITIONS, Match, SampleName, Wish, named
from napari_strata.io.samples.sample import Sample

Roles = dict[str, list[Path]]


def samples_among(files: list[Path], root: Path, form: ModuleType, wish: Wish) -> list[Sample]:
    """The samples that this format recognises."""
    matches: dict[Path, Match] = {file: match for file in files if (match := form.recognise(file, wish))}
    by_name: dict[SampleName, Roles] = defaultdict(lambda: defaultdict(list))
    for file, match in matches.items():
        for role in (POSITIONS, COUNTS) if match.role == BOTH else (match.role,):
            by_name[SampleName.of_file(file, match.rest, root)][role].append(file)
    placed = {name: roles for name, roles in by_name.items() if POSITIONS in roles}
    loose = {name: roles for name, roles in by_name.items() if POSITIONS not in roles}

    look_alikes = {name: original for name in placed if (original := _original_of(name, by_name)) is not None}
    samples = {name: Sample(name, form, root, dict(roles)) for name, roles in placed.items() if name not in look_alikes}
    _lend(loose, samples, wish)
    strays = [_best(roles[COUNTS], matches, root, wish)[0] for roles in loose.values() if roles.get(COUNTS)]
    for sample in samples.values():
        sample.stray_counts = list(strays)
    for name, original in look_alikes.items():
        if original in samples:
            samples[original].look_alikes += placed[name][POSITIONS][:1]
        if wish.file in placed[name][POSITIONS] or (wish.sample and SampleName.of(wish.sample) == name):
            counts = samples[original].files.get(COUNTS, []) if original in samples else []
            samples[name] = Sample(name, form, root, dict(placed[name]), stray_counts=[*counts[:1], *strays])
            samples[name].is_look_alike = True

    for sample in samples.values():
        sample.was_opened_by_file = wish.file is not None
        for role in (POSITIONS, *sample.files):
            near = root if role == POSITIONS else sample.positions
            best, *others = sample.files[role] = _best(sample.files[role], matches, near, wish)
            if best != wish.file:
                sample.rivals[best] = [file for file in others if _are_rivals(best, file, matches)]
    is_confirmed = not hasattr(form, "confirms") or any(map(form.confirms, samples.values()))
    return list(samples.values()) if is_confirmed else []


def _original_of(name: SampleName, by_name: dict[SampleName, Roles]) -> SampleName | None:
    """The sample whose positions these only resemble, as ``QC_cell_metadata.csv`` resembles ``cell_metadata.csv``.

    Positions with counts of their own are a sample, whatever they are called.
    """
    if COUNTS in by_name[name]:
        return None
    related = {other: roles for other, roles in by_name.items() if other != name and other.could_be(name)}
    placed = [other for other, roles in related.items() if POSITIONS in roles]
    if shorter := [other for other in placed if other.is_part_of(name)]:
        return min(shorter, key=lambda other: len(other.words))
    could_borrow = any(COUNTS in roles for other, roles in related.items() if other not in placed)
    return None if could_borrow else next((other for other in placed if COUNTS in related[other]), None)


def _lend(loose: dict[SampleName, Roles], samples: dict[SampleName, Sample], wish: Wish) -> None:
    """Files under a name without positions go to the one sample that they could be of, if it has none like them.

    So ``Brain_filtered_feature_bc_matrix.h5`` goes with a plain ``spatial``. What is lent leaves ``loose``.
    """
    for sample in samples.values():
        offers = {name: roles for name, roles in loose.items() if _owner(name, list(samples)) == sample.name}
        with_counts = {name.text: name for name, roles in offers.items() if COUNTS in roles}
        lender = None if COUNTS in sample.files else _lender(with_counts, offers, wish)
        if lender is not None:
            sample.lender = lender.text
        # Counts that stay behind are another sample's, and so are the files that share their name.
        offers = {name: roles for name, roles in offers.items() if name == lender or COUNTS not in roles}
        for role in {role for roles in offers.values() for role in roles} - set(sample.files):
            names = [name for name, roles in offers.items() if role in roles]
            if len(names := [name for name in names if name == lender] or names) == 1:
                sample.files[role] = offers[names[0]].pop(role)


def _lender(with_counts: dict[str, SampleName], offers: dict[SampleName, Roles], wish: Wish) -> SampleName | None:
    if opened := [name for name in with_counts.values() if wish.file in offers[name][COUNTS]]:
        return opened[0]
    if len(with_counts) == 1:
        return next(iter(with_counts.values()))
    wanted = named(wish.sample, with_counts) if wish.sample else None
    return None if wanted is None else with_counts[wanted]


def _owner(name: SampleName, samples: list[SampleName]) -> SampleName | None:
    possible = [sample for sample in samples if sample.could_be(name)]
    closer = [sample for sample in possible if sample.words] if name.words and len(possible) > 1 else possible
    return closer[0] if len(closer) == 1 else None


def _best(files: list[Path], matches: dict[Path, Match], near: Path, wish: Wish) -> list[Path]:
    def demerit(file: Path) -> tuple[bool, int, bool, int, bool, int]:
        shared = len(Path(os.path.commonpath([file, near])).parts) if file.root == near.root else 0
        is_broken = file.is_symlink() and not file.exists()
        return file != wish.file, -shared, is_broken, matches[file].rank, packed.is_packed(file), len(file.parts)

    return sorted(files, key=demerit)


def _are_rivals(first: Path, second: Path, matches: dict[Path, Match]) -> bool:
    """Equally good, and not one table in two forms."""
    stems = {packed.plain_name(file).lower().rpartition(".")[0] or file.name for file in (first, second)}
    return matches[first].rank == matches[second].rank and first.parent == second.parent and len(stems) == 2
