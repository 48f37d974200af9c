"""Joins sections into a study."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from napari_strata.core import slots
from napari_strata.core.errors import StrataError
from napari_strata.core.labelling import is_own, labelling_of, labels_of
from napari_strata.core.log import logged
from napari_strata.core.notes import hearing_notes, note
from napari_strata.core.progress import track
from napari_strata.io.files import PathLike
from napari_strata.io.read import read
from napari_strata.io.sample_sheet import is_sample_sheet
from napari_strata.preprocess.counts import counts_of, has_expression
from napari_strata.spatial.sections import sections_of
from napari_strata.study.genes import Stack, storable
from napari_strata.study.sources import Source, sources_of
from napari_strata.study.table import Table, aligned, write_columns

if TYPE_CHECKING:
    from anndata import AnnData

OWN_DOMAINS = "own_domain"  # what was found in each section alone, whose numbers mean nothing in another


@logged
def join(
    sections: PathLike | Iterable[PathLike | AnnData] | Mapping[str, PathLike | AnnData],
    *,
    table: Table | None = None,
    reading: dict[str, Any] | None = None,
) -> AnnData:
    """Join sections into a study, which every other function takes like a section.

    Parameters
    ----------
    sections
        Paths or AnnData objects, in a list or by name; or a sample sheet; or a folder that holds several samples.
        They are not changed.
    table
        What is known of each, such as its ``condition`` and ``donor``: a DataFrame indexed by name, or a file.
    reading
        Options of `read`, for every path.

    Returns
    -------
    The study. ``obs["section"]`` names each spot's section, and each column of the table is in ``obs`` too. Every
    section keeps its coordinates, and its picture under its name in ``uns["spatial"]``. Where barcodes repeat, all
    get ``_`` and their section's name. Domains that sections had already are in ``obs["own_domain"]``.

    ``X`` has the counts of every gene. Where some sections lack a gene, ``varm["strata_measured"]`` says which; it
    can be shown, but analyses use the shared ones. Embeddings are kept if all have them. Layers are not.

    Examples
    --------
    >>> import pandas as pd
    >>> sections = {name: strata.simulate_section(n_spots=100) for name in "ab"}
    >>> study = strata.join(sections, table=pd.DataFrame({"condition": ["control", "treated"]}, ["a", "b"]))
    >>> study.obs["condition"].unique().tolist()
    ['control', 'treated']
    """
    from anndata import AnnData

    sources, sheet = sources_of(sections, reading or {})
    tables = [aligned(each, list(sources)) for each in (sheet, table) if each is not None]
    notes: list[str] = []
    parts, stack = _opened(sources, notes)
    obs = storable(pd.concat([part.obs for part in parts.values()], ignore_index=True))
    names = [name for part in parts.values() for name in part.obs[slots.SECTION].cat.categories]
    obs[slots.SECTION] = pd.Categorical(obs[slots.SECTION].astype(object), names)
    if slots.EXCLUDED in obs:
        obs[slots.EXCLUDED] = obs[slots.EXCLUDED].astype(object).eq(True)
    obs.index = pd.Index(np.concatenate([part.obs_names for part in parts.values()]), dtype=object)
    if obs.index.has_duplicates:
        obs.index = obs.index + "_" + obs[slots.SECTION].to_numpy(object)

    counts, var, measured = stack.whole() if stack else (None, None, None)
    study = AnnData(counts, obs, var, obsm=_shared_embeddings(list(parts.values())))
    if measured is not None and (n_shared := int(measured.all(axis=1).sum())) < study.n_vars:
        owners = {own: name for name, part in parts.items() for own in part.obs[slots.SECTION].cat.categories}
        study.varm[slots.MEASURED] = np.ascontiguousarray(measured[list(owners.values())])
        slots.record(study, "measured", sections=list(owners))
        notes.append(
            f"The sections share {n_shared:,} of their {study.n_vars:,} genes. Analyses use those, and the others "
            "can be shown where they were measured."
        )
    for part in parts.values():
        for name, library in slots.libraries(part).items():
            slots.set_library(study, name, library)
    slots.record(study, "sections", key=slots.SECTION)
    for each in tables:
        write_columns(study, each, np.repeat(np.arange(len(parts)), [part.n_obs for part in parts.values()]))
    if notes:
        slots.record(study, "reading", notes=notes)
    for text in notes:
        note(text)
    return study


def is_study(paths: list[Path]) -> bool:
    """Whether these are to be joined, and not read as one section."""
    return len(paths) > 1 or is_sample_sheet(paths[0])


def read_or_join(paths: list[Path], **reading: Any) -> AnnData:
    if not is_study(paths):
        return read(paths[0], **reading)
    return join(paths if len(paths) > 1 else paths[0], reading=reading or None)


def _opened(sources: dict[str, Source], notes: list[str]) -> tuple[dict[str, AnnData], Stack | None]:
    """What a study keeps of each section but its counts, and the counts if there are any."""
    parts, stack = {}, Stack()
    for name, source in track(list(sources.items()), "Reading the sections"):
        heard: list[str] = []
        try:
            with hearing_notes(heard.append):
                section = (
                    read(source.place, **source.reading)
                    if isinstance(source.place, str | os.PathLike)
                    else source.place
                )
            parts[name] = _without_counts(name, section)
            if has_expression(section):
                stack.add(name, counts_of(section, "The section"))
        except StrataError as error:
            error.args = (f"{name}: {error}",)
            raise
        notes += [f"{name}: {text}" for text in heard]
    lacking = [name for name in parts if name not in stack]
    if 0 < len(lacking) < len(parts):
        raise StrataError(f"{lacking[0]} has no counts, and the others have; give its counts, or leave it out.")
    return parts, None if lacking else stack


def _without_counts(name: str, section: AnnData) -> AnnData:
    """With its sections named in ``obs["section"]``, and its pictures after them."""
    from anndata import AnnData

    inner, libraries = sections_of(section), slots.libraries(section)
    obs = section.obs[
        [column for column in section.obs if not is_own(column) or column in (slots.EXCLUDED, slots.SUMMED)]
    ].copy()
    if labelling_of(section).is_in(section):
        obs[OWN_DOMAINS] = labels_of(section)
    if inner is None:
        obs[slots.SECTION] = pd.Categorical.from_codes(np.zeros(section.n_obs, int), [name])
        pictures = {name: libraries[own]} if (own := slots.library_name(section)) else {}
    else:
        obs[slots.SECTION] = inner.rename_categories(lambda each: f"{name} {each}")
        only = next(iter(libraries.values())) if len(libraries) == 1 else None
        pictures = {f"{name} {each}": held for each in inner.categories if (held := libraries.get(each, only))}
    keys = [key for key in slots.embedding_keys(section) if not is_own(key)]
    part = AnnData(obs=obs.reset_index(drop=True).rename(index=str), uns={slots.SPATIAL: pictures})
    part.obsm = {key: slots.embedding(section, key).astype(np.float32) for key in keys} | {
        slots.SPATIAL: slots.coordinates(section)
    }
    part.obs_names = section.obs_names
    return part


def _shared_embeddings(parts: list[AnnData]) -> dict[str, np.ndarray]:
    return {
        key: np.vstack([part.obsm[key] for part in parts])
        for key, first in parts[0].obsm.items()
        if all(key in part.obsm and part.obsm[key].shape[1] == first.shape[1] for part in parts)
    }
