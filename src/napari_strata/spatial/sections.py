"""Which section each spot lies in, where an AnnData holds several."""

from __future__ import annotations

import re
import zlib
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from napari_strata.core import slots
from napari_strata.core.errors import Ambiguous, StrataError
from napari_strata.core.labelling import is_own
from napari_strata.spatial.overlap import INTERLEAVED, Overlap
from napari_strata.spatial.patches import in_patches
from napari_strata.spatial.spacing import spot_spacing

if TYPE_CHECKING:
    from anndata import AnnData

SURE_NAMES = ("library_id", "section", "section_id", "slice", "slice_id", "sample", "sample_id")
DOUBTFUL_NAMES = ("slide", "batch")  # one tissue may be imaged in several batches
THIRD, SUFFIX, NONE = "z", "barcode suffix", "none"  # keys that are no columns
_DEPTH = re.compile(r"(^|[\W_])z($|[\W_\d])|plane|focus|optical|zstack", re.IGNORECASE)
_SUFFIX = r"[-_.]([^-_.]+)$"
FEWEST_SPOTS = 20  # in the usual section; a column with smaller groups holds measurements or names
MOST_JUDGED, PATCHES_ACROSS = 20_000, 30  # spots of a large file, taken in patches
FAR = 5  # steps between neighbours; planes so far apart share no tissue
MOSTLY_REPEATED = 0.3  # of the positions

_found: dict[int, tuple[str, ...]] = {}  # by what was judged, since every step asks


def sections_of(table: AnnData) -> pd.Categorical | None:
    """By the key that the user gave. Otherwise by a column that names the pictures or sections, and by evidence."""
    if "key" in (record := slots.recorded(table, "sections")):
        keys = [key for key in [str(record["key"])] if _has(table, key)]
    else:
        keys = _keys_of(table)
    if not keys:
        return None
    labels = [_as_text(_values(table, key)) for key in keys]
    codes = _combined([each.codes for each in labels])
    if not codes.any():
        return None
    if finest := [each for each in labels if len(each.categories) > codes.max()]:
        return finest[0]
    firsts = np.unique(codes, return_index=True)[1]
    return pd.Categorical([" ".join(each[row] for each in labels) for row in firsts])[codes]


def conditions_of(table: AnnData, sections: pd.Categorical, name: str = slots.CONDITION) -> dict[str, str]:
    """Each section's value in the column so called; empty where it has none, or several."""
    column = slots.column_called(table.obs, [name])
    values = by_section(table.obs[column], sections) if column else None
    return {each: "" if values is None or pd.isna(values[each]) else str(values[each]) for each in sections.categories}


def by_section(column: pd.Series, sections: pd.Categorical) -> pd.Series | None:
    """Each section's value, if all its spots have the same."""
    codes, firsts = _codes(column.array), np.unique(sections.codes, return_index=True)[1]
    is_constant = (codes == codes[firsts][sections.codes]).all()
    return column.iloc[firsts].set_axis(sections.categories) if is_constant else None


def name_key(table: AnnData, key: str) -> None:
    """Record what the user says tells the sections apart."""
    if key not in ("", NONE) and not _has(table, key):
        slots.column(table.obs, key)
    if _has(table, key) and (n := len(pd.unique(_values(table, key)))) > slots.MOST_TYPES:
        raise StrataError(f"obs[{key!r}] has {n:,} values; name a column with one for each section.")
    slots.record(table, "sections", key=key if _has(table, key) else "")


def require_told_apart(table: AnnData) -> None:
    """Spots that share their places are most often sections that were joined without a name."""
    if sections_of(table) is None and not slots.recorded(table, "sections"):
        xy = slots.coordinates(table)
        xy = xy[_judged_rows(xy)]
        if len(xy) >= 2 * FEWEST_SPOTS and (share := Overlap(xy, np.zeros(len(xy), int)).repeated) > MOSTLY_REPEATED:
            question = f"{share:.0%} of the spots share their place with another, and no column tells them apart"
            raise Ambiguous(question, "section_key", [*slots.label_columns(table), NONE])


def may_be_several(xy: np.ndarray, columns: Iterable[np.ndarray]) -> bool:
    """From the positions and the columns' values alone, so that a first picture need not wait for the counts."""
    if len(rows := _judged_rows(xy)) < 2 * FEWEST_SPOTS:
        return False
    overlap = Overlap(xy[rows], np.zeros(len(rows), int))
    if overlap.is_one_lattice:
        return False
    groupings = (groups for values in columns if (groups := _groups(values[rows])) is not None)
    return overlap.repeated > MOSTLY_REPEATED or any(
        overlap.collide(groups) or (overlap.is_crowded and overlap.mingling(groups) > INTERLEAVED)
        for groups in groupings
    )


def _keys_of(table: AnnData) -> list[str]:
    obs, pictured = table.obs, set(slots.libraries(table))
    named = [name for usual in SURE_NAMES for name in obs if str(name).lower() == usual]
    if len(pictured) > 1:
        named[:0] = [
            name for name in obs if obs[name].dtype.kind != "f" and set(map(str, obs[name].unique())) <= pictured
        ]
    keys = [name for name in named if slots.is_labelling(obs[name], slots.MOST_TYPES)][:1]
    if slots.SPATIAL not in table.obsm or table.n_obs < 2 * FEWEST_SPOTS:
        return keys
    others = [name for name in obs if not is_own(name) and name not in (*keys, *slots.GRID, "in_tissue")]
    others += [name for name in (THIRD, SUFFIX) if name not in obs and _has(table, name)]
    glimpse = slice(None, None, table.n_obs // 2000 + 1)
    seen = {name: groups for name in others if (groups := _groups(_values(table, name, glimpse))) is not None}
    candidates = sorted((name for name in seen if not slots.is_measurement(name)), key=lambda name: seen[name].max())
    xy = np.asarray(table.obsm[slots.SPATIAL])[glimpse]
    stamp = zlib.crc32(repr((table.shape, keys, candidates, table.X is None or table.X[:9].sum())).encode() + b"".join(
        each.tobytes() for each in (xy, *(seen[name] for name in candidates))
    ))  # fmt: skip
    if stamp not in _found:
        _found[stamp] = _by_evidence(table, keys, candidates)
    return list(_found[stamp])


def _by_evidence(table: AnnData, named: list[str], candidates: list[str]) -> tuple[str, ...]:
    """Each column is judged within the parts that the coarser ones have made."""
    keys, xy = list(named), slots.coordinates(table)
    if not (candidates or _has(table, THIRD)) or len(rows := _judged_rows(xy)) < 2 * FEWEST_SPOTS:
        return tuple(keys)
    if THIRD not in table.obs and _has(table, THIRD) and _slabs(table) is not None:
        keys.append(THIRD)

    def overlap_of(names: list[str]) -> tuple[np.ndarray, Overlap]:
        parts = _combined([np.zeros(len(rows), int), *(_codes(_values(table, name, rows)) for name in names)])
        return parts, Overlap(xy[rows], parts, lambda: None if table.X is None else table.X[rows])

    planes: list[str] = []
    unclear: list[str] = []
    parts, overlap = overlap_of(keys)
    for name in sorted(candidates, key=lambda name: name == SUFFIX):
        groups = _codes(_values(table, name, rows))
        if _combined([parts, groups]).max() > parts.max() and groups.max() < len(rows) / FEWEST_SPOTS:
            verdict = _verdict(name, groups, overlap)
            {"samples": keys, "planes": planes, "unclear": unclear, "": []}[verdict].append(name)
            if verdict in ("samples", "planes"):
                parts, overlap = overlap_of(keys + planes)
    for name in unclear:  # a finer column may have settled it
        if name != SUFFIX and (verdict := _verdict(name, _codes(_values(table, name, rows)), overlap)) == "samples":
            parts, overlap = overlap_of([*(keys := [*keys, name]), *planes])
        elif name != SUFFIX and verdict == "unclear":
            raise Ambiguous(
                f"The groups of {name!r} may be samples that lie on each other", "section_key", [name, NONE]
            )
    return tuple(keys)


def _verdict(name: str, groups: np.ndarray, overlap: Overlap) -> str:
    """Either "samples", "planes" of one tissue, "unclear", or "" for any other parts of one tissue."""
    is_depth, is_batch = bool(_DEPTH.search(str(name))), str(name).lower() in DOUBTFUL_NAMES
    mingling = overlap.mingling(groups)
    if is_batch and mingling < 1e-3:  # they lie apart
        return "samples"
    if not mingling or overlap.is_one_lattice:
        return ""
    if overlap.collide(groups):
        if is_batch or overlap.are_lattices(groups) or overlap.repeated > MOSTLY_REPEATED:
            return "samples"
        likeness = overlap.likeness(groups)
        if is_depth:
            return "samples" if likeness.are_unlike else "planes"
        if not likeness.are_alike:
            return "samples"
        return "unclear" if mingling > INTERLEAVED else ""  # fields of view share a strip of cells
    if mingling < INTERLEAVED or not overlap.is_crowded:
        return ""
    likeness = overlap.likeness(groups)
    if is_batch:
        return "" if likeness.are_alike else "samples"
    return "" if not likeness.are_unrelated else "samples" if is_depth else "unclear"


def _has(table: AnnData, key: str) -> bool:
    has_third = np.shape(table.obsm.get(slots.SPATIAL, ()))[1:] >= (3,)
    return key in table.obs or key == SUFFIX or (key == THIRD and has_third)


def _values(table: AnnData, key: str, rows: np.ndarray | slice = slice(None)) -> Any:
    if key in table.obs:
        return table.obs[key].array[rows]
    if key == SUFFIX:
        return table.obs_names[rows].astype(str).str.extract(_SUFFIX, expand=False).to_numpy()
    slabs = _slabs(table)
    return (np.asarray(table.obsm[slots.SPATIAL])[:, 2] if slabs is None else slabs)[rows]


def _slabs(table: AnnData) -> np.ndarray | None:
    """Where the third coordinate has wide gaps: for each spot, the lowest value on its side of them."""
    z = pd.to_numeric(np.asarray(table.obsm[slots.SPATIAL])[:, 2], errors="coerce")
    levels = np.unique(z[np.isfinite(z)])
    starts = levels[np.diff(levels, prepend=-np.inf) > FAR * spot_spacing(slots.coordinates(table))]
    return starts[np.searchsorted(starts, z, "right") - 1] if 1 < len(starts) <= len(z) // FEWEST_SPOTS else None


def _judged_rows(xy: np.ndarray) -> np.ndarray:
    rows = np.flatnonzero(slots.complete(xy))
    if len(rows) <= MOST_JUDGED:
        return rows
    return rows[
        in_patches(xy[rows], MOST_JUDGED / len(rows), (np.ptp(xy[rows[::20]], axis=0).max() or 1) / PATCHES_ACROSS)
    ]


def _groups(values: Any) -> np.ndarray | None:
    """Numbered from 0, if there are a few large ones."""
    codes = _codes(values)
    return codes if 0 < codes.max() < len(codes) // min(FEWEST_SPOTS, max(len(codes) // 200, 2)) else None


def _codes(values: Any) -> np.ndarray:
    try:
        return np.asarray(pd.factorize(pd.Series(values), use_na_sentinel=False)[0])
    except TypeError:  # a column of lists
        return np.zeros(len(values), int)


def _combined(codes: list[np.ndarray]) -> np.ndarray:
    together = np.zeros(len(codes[0]), np.int64)
    for each in codes:
        together = pd.factorize(together * (int(each.max()) + 1) + each)[0]
    return together


def _as_text(values: Any) -> pd.Categorical:
    """In the column's own order if it has one, and else with 2 before 10. A missing value is one more."""
    codes, distinct = pd.factorize(pd.Series(values), use_na_sentinel=False)
    names = [str(name) for name in distinct]
    given = list(map(str, getattr(values, "categories", ())))

    def order(name: str) -> tuple[int, str]:
        return given.index(name) if name in given else len(given), re.sub(r"\d+", lambda run: run[0].zfill(12), name)

    return pd.Categorical(names, sorted(set(names), key=order))[codes]
