"""The sections that a user means by a list, a sample sheet or a folder, and what each is called."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from napari_strata.core import slots
from napari_strata.core.errors import StrataError
from napari_strata.io.files import absolute, existing, section_name
from napari_strata.io.read import sample_names
from napari_strata.io.sample_sheet import PATH, is_sample_sheet, read_sample_sheet
from napari_strata.io.tables import table_name


class Source(NamedTuple):
    place: Any  # a path or an AnnData
    reading: dict[str, Any]


def sources_of(given: Any, reading: dict[str, Any]) -> tuple[dict[str, Source], pd.DataFrame | None]:
    """By name, and what a sample sheet says of them."""
    sheet = None
    if isinstance(given, str | os.PathLike):
        if table_name(whole := existing(given)) and not is_sample_sheet(whole):
            raise StrataError(f"{whole} has no column of paths; head one 'path', with each section's folder or file.")
        if not table_name(whole):
            if not (names := sample_names(whole)):
                raise StrataError(f"{whole} is not several sections; give a list of paths, or a sample sheet.")
            return {_tidy(name): Source(whole, reading | {"sample": name}) for name in names}, None
        sheet = read_sample_sheet(whole)
        given = dict(sheet.pop(PATH))
    if hasattr(given, "obs"):
        raise StrataError("One AnnData was given; give a list of sections, or a dict of them by name.")
    places = list(given.values() if isinstance(given, Mapping) else given)
    if not 0 < len(places) <= slots.MOST_TYPES:
        raise StrataError(f"{len(places):,} sections were given; a study has 1 to {slots.MOST_TYPES:,}.")
    paths = [absolute(existing(place)) if isinstance(place, str | os.PathLike) else None for place in places]
    names = list(map(_tidy, given if isinstance(given, Mapping) else _names(places, paths)))
    if len(set(names)) < len(names) or "" in names:
        raise StrataError("Two sections have the same name, or one has none; give each its own.")
    sources = {}
    for name, place, path in zip(names, places, paths, strict=True):
        is_shared = path is not None and paths.count(path) > 1
        if is_shared and not (path and sample_names(path)):
            raise StrataError(f"{path} is given twice, which would count as two replicates; give it once.")
        sources[name] = Source(path or place, reading | ({"sample": name} if is_shared else {}))
    return sources, None if sheet is None else sheet.set_axis(names)


def _names(places: list[Any], paths: list[Path | None]) -> list[str]:
    """Each file's or picture's name; where those repeat, the nearest folders that differ, or else numbers."""
    names = [
        section_name(path) if path else slots.library_name(place) or "section"
        for place, path in zip(places, paths, strict=True)
    ]
    for level in range(3 if all(paths) else 0):
        if len(set(names)) < len(names):
            above = [path.parents[min(level, len(path.parents) - 1)].name for path in filter(None, paths)]
            names = above if len(set(above)) == len(above) else names
    return numbered_where_repeated(names)


def numbered_where_repeated(names: list[str]) -> list[str]:
    return [f"{name} {number}" if names.count(name) > 1 else name for number, name in enumerate(names, 1)]


def _tidy(name: object) -> str:
    """A name is a key in the saved file, where a slash would start a group."""
    return str(name).strip().replace("/", "_")
