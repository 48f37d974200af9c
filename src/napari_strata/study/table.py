"""What is known of each section, such as its condition and donor. It is kept in ``obs``, spot by spot."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
import pandas as pd

from napari_strata.core import slots
from napari_strata.core.errors import StrataError
from napari_strata.core.labelling import is_own
from napari_strata.core.log import logged
from napari_strata.core.notes import listed, note
from napari_strata.io.files import PathLike, existing
from napari_strata.io.sample_sheet import PATH, read_sample_sheet
from napari_strata.spatial.sections import by_section, name_key, sections_of
from napari_strata.study.genes import storable

if TYPE_CHECKING:
    from anndata import AnnData

Table: TypeAlias = pd.DataFrame | Mapping[str, Mapping[str, Any]] | PathLike


def section_table(study: AnnData) -> pd.DataFrame:
    """List a study's sections.

    Parameters
    ----------
    study
        It is not changed.

    Returns
    -------
    By section: its ``spots``, and every column of ``obs`` that has one value throughout each section.

    Examples
    --------
    >>> study = strata.join({name: strata.simulate_section(n_spots=100) for name in "ab"})
    >>> strata.section_table(study).index.tolist()
    ['a', 'b']
    """
    sections = require_sections(study)
    table = pd.DataFrame({"spots": np.bincount(sections.codes)}, sections.categories.rename(slots.SECTION))
    glimpse = slice(None, None, study.n_obs // 5000 + 1)  # this rules most columns out at once
    for name, column in study.obs.items():
        if is_own(name) or name in ("spots", "in_tissue"):
            continue
        if by_section(column.iloc[glimpse], sections[glimpse].remove_unused_categories()) is not None:
            values = by_section(column, sections)
            if values is not None and list(map(str, values)) != list(table.index):
                table[name] = values.array
    return table


@logged
def describe_sections(study: AnnData, table: Table | None = None, *, section_key: str | None = None) -> None:
    """Say what is known of a study's sections, or what tells them apart.

    Parameters
    ----------
    study
        Each column of the table goes to its ``obs``. Sections that the table lacks keep what they had.
    table
        A DataFrame indexed by the sections' names, a dict of ``{column: {section: value}}``, or a file.
    section_key
        As in `read`, for an AnnData that you made yourself.

    Examples
    --------
    >>> study = strata.join({name: strata.simulate_section(n_spots=100) for name in "ab"})
    >>> strata.describe_sections(study, {"condition": {"a": "control", "b": "treated"}})
    >>> strata.section_table(study)["condition"].tolist()
    ['control', 'treated']
    """
    if section_key is not None:
        name_key(study, section_key)
    if table is not None:
        sections = require_sections(study)
        write_columns(study, aligned(table, list(sections.categories), whole=False), sections.codes)


def require_sections(study: AnnData) -> pd.Categorical:
    if (sections := sections_of(study)) is None:
        raise StrataError("This is one section; join several into a study, or name their column with section_key=.")
    return sections


def aligned(table: Table, names: list[str], *, whole: bool = True) -> pd.DataFrame:
    """Its rows, indexed by the positions of their sections among these names, which it may spell in any case."""
    if isinstance(table, str | os.PathLike):
        frame = read_sample_sheet(existing(table)).drop(columns=PATH, errors="ignore")
    else:
        frame = pd.DataFrame(table)
        if (column := slots.column_called(frame, [slots.SECTION])) is not None:
            frame = frame.set_index(column)
    places = {name.casefold(): at for at, name in enumerate(names)} | {name: at for at, name in enumerate(names)}
    typed = [str(name).strip().replace("/", "_") for name in frame.index]
    at = np.array([places.get(name, places.get(name.casefold(), -1)) for name in typed], int)
    missing = [name for place, name in enumerate(names) if place not in at]
    unknown = [name for name, place in zip(typed, at, strict=True) if place < 0]
    if missing and (whole or unknown):
        has = f", but has {listed(unknown)}" if unknown else ""
        raise StrataError(f"The table has no row for {listed(missing)}{has}; name each row after its section.")
    if unknown:
        note(f"The table's rows for {listed(unknown)} are of no section here, and are left out.")
    frame = frame.set_axis(at)[at >= 0].rename(columns=str)
    if frame.index.has_duplicates:
        raise StrataError(f"The table has two rows for {names[frame.index[frame.index.duplicated()][0]]}; keep one.")
    return frame.drop(columns=slots.SECTION, errors="ignore")


def write_columns(study: AnnData, table: pd.DataFrame, rows: np.ndarray) -> None:
    """``rows`` has each spot's place in the `aligned` table's index."""
    for name, values in table.items():
        codes, distinct = pd.factorize(study.obs[name]) if name in study.obs else (np.full(len(rows), -1), [])
        known = np.append(np.asarray(distinct, object), [*values.astype(object), None])
        new = np.full(rows.max() + 1, -1)
        new[table.index] = len(distinct) + np.arange(len(table))
        used, chosen = np.unique(np.where(new[rows] >= 0, new[rows], codes), return_inverse=True)
        study.obs[name] = storable(pd.DataFrame({name: known[used]}))[name].array.take(chosen)
