"""Where things live in a section's AnnData."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from napari_strata.core.errors import StrataError

if TYPE_CHECKING:
    import pandas as pd
    from anndata import AnnData

SPATIAL = "spatial"
GRID = ("array_row", "array_col")
UNS = "strata"
EXCLUDED = "strata_excluded"
SECTION, CONDITION, DONOR = "section", "condition", "donor"  # in a study
MEASURED = "strata_measured"  # in varm: genes × sections, where not all have every gene
SUMMED = "strata_spots"  # in a table of sums, how many spots each row stands for
SEGMENT, ARTEFACT = "strata_segment", "strata_artefact"
LABEL, PROPORTIONS, IMPUTED = "strata_label", "strata_proportions", "strata_imputed"
LATENT, POSITION, UNEXPLAINED = "strata_latent", "strata_position", "strata_unexplained"
FITTED = "strata_fitted_"  # starts the names of what a labelling keeps in obsm, which are no candidates
PASSED_SUFFIX = "_passed"
_MEASURED = re.compile(r"counts?$|^n_|_confidence$|area|volume|^(mean|max)\W|^(width|height)$", re.IGNORECASE)
FORMAT_VERSION = 2  # of a saved section; docs/saved.md lists the differences
MOST_LABELS = 60  # more cannot be told apart by colour
MOST_TYPES = 1000  # an atlas has hundreds; a column with more holds names, not groups
# The records of Strata's own steps, which key_added= must not overwrite.
STEPS = (
    "conditions", "counts", "domains", "format_version", "genes", "log", "mapping", "measured", "outlines", "passed",
    "ranking", "reading", "sampling", "sections", "segmentation", "validation", "view",
)  # fmt: skip


def complete(values: np.ndarray) -> np.ndarray:
    """Which rows hold nothing but finite numbers."""
    finite = np.isfinite(values)
    return np.full(len(values), True) if finite.all() else np.asarray(finite.all(axis=1))  # by row is ten times slower


def coordinates(section: AnnData) -> np.ndarray:
    """Each spot's (x, y)."""
    if SPATIAL not in section.obsm:
        raise StrataError(f"The section has no obsm[{SPATIAL!r}]; put each spot's x and y there.")
    return as_xy(section.obsm[SPATIAL], f"obsm[{SPATIAL!r}]")


def as_xy(values: Any, source: str) -> np.ndarray:
    xy = np.asarray(values)
    if xy.ndim != 2 or xy.shape[1] < 2 or not len(xy):
        raise StrataError(f"{source} has shape {xy.shape}; it needs a row of x and y for each spot.")
    try:
        xy = xy[:, :2].astype(np.float64)
    except ValueError as error:
        raise StrataError(f"{source} holds text; it needs numbers for x and y.") from error
    xy[~complete(xy)] = np.nan
    if np.isnan(xy).all():
        raise StrataError(f"{source} holds no numbers; it needs an x and a y for each spot.")
    return xy


def libraries(section: AnnData) -> dict[str, Any]:
    """The entries of ``uns["spatial"]``, each with a section's pictures and scale factors."""
    return libraries_in(section.uns.get(SPATIAL))


def libraries_in(stored: Any) -> dict[str, Any]:
    """CELLxGENE keeps a flag, ``is_single``, among them."""
    entries = stored.items() if isinstance(stored, Mapping) else []
    return {str(name): entry for name, entry in entries if isinstance(entry, Mapping)}


def set_library(section: AnnData, name: str, library: Mapping[str, Any]) -> None:
    stored = section.uns.get(SPATIAL)
    section.uns[SPATIAL] = {**(stored if isinstance(stored, Mapping) else {}), name: library}


def library_name(section: AnnData) -> str | None:
    """The library of a single section. One that was cut from several still has them all, and a column names its own."""
    names = list(libraries(section))
    if len(names) > 1 and section.n_obs:
        for _, values in section.obs.items():
            if str(values.iloc[0]) in names and values.nunique() == 1:
                return str(values.iloc[0])
    return next(iter(names), None)


def embedding_keys(section: AnnData) -> list[str]:
    """Every numeric table in ``obsm`` but the coordinates and what Strata's results keep there."""

    def is_numeric(values: Any) -> bool:
        dtypes = values.dtypes if hasattr(values, "columns") else [getattr(values, "dtype", np.dtype(object))]
        return all(dtype.kind in "fiu" for dtype in dtypes)

    return [
        key
        for key, values in section.obsm.items()
        if key not in (SPATIAL, PROPORTIONS, IMPUTED) and not key.startswith(FITTED) and is_numeric(values)
    ]


def embedding(section: AnnData, key: str, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
    if key not in section.obsm:
        raise StrataError(f"The section has no embedding {key!r}; obsm holds {', '.join(section.obsm) or 'nothing'}.")
    values: Any = section.obsm[key]
    values = values.iloc[rows] if hasattr(values, "iloc") else values[rows]
    try:
        dense = np.asarray(values.toarray() if hasattr(values, "toarray") else values, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise StrataError(f"obsm[{key!r}] holds text; an embedding is a table of numbers.") from error
    return dense.reshape(len(dense), -1)


def column(obs: pd.DataFrame, name: str, owner: str = "The section") -> pd.Series:
    if name not in obs:
        raise StrataError(f"{owner} has no column {name!r}; its columns are: {', '.join(obs.columns[:30]) or 'none'}.")
    return obs[name]


def column_called(table: pd.DataFrame, names: Iterable[str]) -> str | None:
    """The first of these that the table has, in any letter case."""
    known = {str(name).lower(): name for name in table.columns[::-1]}
    return next((name if name in table else known[name.lower()] for name in names if name.lower() in known), None)


def label_columns(section: AnnData) -> list[str]:
    """The ``obs`` columns that divide the spots into a few groups."""
    return [name for name in section.obs if name not in (*GRID, "in_tissue") and is_labelling(section.obs[name])]


def is_labelling(column: pd.Series, most: int = MOST_LABELS) -> bool:
    def could_be(distinct: pd.Series) -> bool:
        is_measured = distinct.dtype.kind in "fiu" and ((distinct % 1).any() or is_measurement(column.name))
        return not is_measured and len(distinct) <= most

    glance = _distinct(column.iloc[:: len(column) // 2000 + 1])  # this rules most columns out at once
    if len(glance) >= 2 and column.dtype == "category" and len(column.cat.categories) <= most:
        return True
    return could_be(glance) and could_be(distinct := _distinct(column)) and len(distinct) >= 2


def is_measurement(name: object) -> bool:
    """By its name alone."""
    return bool(_MEASURED.search(str(name)))


def _distinct(column: pd.Series) -> pd.Series:
    return type(column)(column.unique()).dropna()


def excluded(section: AnnData) -> np.ndarray:
    return np.asarray(section.obs.get(EXCLUDED, np.zeros(section.n_obs)), dtype=bool)


def on_glass(section: AnnData) -> np.ndarray:
    """The spots that ``obs["in_tissue"]`` puts beside the tissue, unless that is all of them."""
    off = is_off_tissue(section.obs["in_tissue"]) if "in_tissue" in section.obs else np.zeros(section.n_obs, bool)
    return off & ~off.all()


def is_off_tissue(in_tissue: pd.Series) -> np.ndarray:
    return np.asarray(in_tissue.isin([0, "0", "0.0", "False", "FALSE", "false"]), dtype=bool)


def left_out(section: AnnData) -> np.ndarray:
    """The spots that no analysis uses."""
    return np.asarray(excluded(section) | on_glass(section))


def spot_mask(section: AnnData, spots: ArrayLike) -> np.ndarray:
    """From a mask, or from barcodes."""
    import pandas as pd

    given = np.atleast_1d(np.asarray(spots))
    if given.dtype == bool and given.shape == (section.n_obs,):
        return given
    if len(unknown := pd.Index(given).difference(section.obs_names)):
        raise StrataError(
            f"The section has no spot {unknown[0]!r}; give barcodes, or a mask with a value for each spot."
        )
    return np.asarray(section.obs_names.isin(given))


def require_own_record(key_added: str, step: str) -> None:
    if key_added != step and key_added in STEPS:
        raise StrataError(f"key_added={key_added!r} would overwrite another step's record; choose another name.")


def record(section: AnnData, step: str, /, **entries: Any) -> None:
    """Keep a step's settings and results in ``uns["strata"][step]``, leaving out what an .h5ad cannot hold."""
    kept = {name: value for name, value in entries.items() if value is not None}
    section.uns[UNS] = {**section.uns.get(UNS, {}), step: kept}


def recorded(section: AnnData, step: str) -> dict[str, Any]:
    return dict(section.uns.get(UNS, {}).get(step, {}))


def reading_notes(section: AnnData) -> list[str]:
    """What was said when the section was opened."""
    return list(map(str, recorded(section, "reading").get("notes", ())))
