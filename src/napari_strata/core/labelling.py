"""A labelling is any categorical column: found domains, cell types, drawn regions or another tool's clusters.

Its own column is never changed. Corrections lie in a second column, spot by spot, and a third shows the two together.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from napari_strata.core import slots
from napari_strata.core.errors import StrataError
from napari_strata.core.notes import listed
from napari_strata.core.palette import palette, palette_keeping

if TYPE_CHECKING:
    from anndata import AnnData

DOMAINS = "strata_domain"  # where `find_domains` writes by default, and what labels drawn from nothing correct
REGIONS = "strata_region"  # selections that were kept: a labelling with nothing under its corrections
_EDIT, _FINAL = "strata_edit", "strata_final"
_STEPS = ("domains", "segmentation")  # those whose records each describe one labelling


@dataclass(frozen=True)
class Labelling:
    """The names of one labelling's columns."""

    key: str  # as it was found or given

    @property
    def edit_key(self) -> str:
        return _EDIT if self.key == DOMAINS else f"{_EDIT}_{self.key}"

    @property
    def final_key(self) -> str:
        return _FINAL if self.key == DOMAINS else f"{_FINAL}_{self.key}"

    @property
    def confidence_key(self) -> str:
        return "strata_confidence" if self.key == DOMAINS else f"{self.key}_confidence"

    @property
    def leaves_key(self) -> str:
        """In ``obsm``: each spot's leaf in the tree of domains."""
        return f"{slots.FITTED}leaves_{self.key}"

    @property
    def features_key(self) -> str:
        """In ``obsm``: the leading components of the embeddings that it was made from."""
        return f"{slots.FITTED}features_{self.key}"

    def is_in(self, section: AnnData) -> bool:
        return self.key in section.obs or self.edit_key in section.obs

    def shown_key(self, section: AnnData) -> str:
        """The column to show and export: the one with the corrections, if there are any."""
        return self.final_key if self.final_key in section.obs else self.key


def labelling_of(section: AnnData, key: str | None = None) -> Labelling:
    """The labelling that a column is part of. By default the domains, or else the only labelling that was found."""
    if key is None:
        found = [made for step in _STEPS for made in _records(section, step) if made in section.obs]
        return Labelling(found[0] if len(found) == 1 and not Labelling(DOMAINS).is_in(section) else DOMAINS)
    if key == _FINAL:
        return Labelling(DOMAINS)
    return Labelling(key.removeprefix(f"{_FINAL}_"))


def labellings(section: AnnData) -> list[Labelling]:
    """Every labelling of the section, the default one first."""
    default = labelling_of(section)
    given = [Labelling(name) for name in slots.label_columns(section) if not is_correction(name)]
    return [each for each in dict.fromkeys([default, *given, *corrected(section)]) if each.is_in(section)]


def corrected(section: AnnData) -> list[Labelling]:
    """The labellings that have a column of corrections, and the domains, whose exclusions are shown too."""
    keys = [name.removeprefix(f"{_EDIT}_") for name in map(str, section.obs) if name.startswith(f"{_EDIT}_")]
    return list(map(Labelling, [DOMAINS, *keys]))


def worked_on(section: AnnData) -> Labelling | None:
    """The first labelling that Strata made or that was corrected, if there is one."""
    made = (
        each
        for each in labellings(section)
        if (is_own(each.key) and each.key != slots.ARTEFACT) or each.edit_key in section.obs
    )
    return next(made, None)


def is_correction(name: str) -> bool:
    """Whether this column, or these colours, come of corrections by hand."""
    return str(name).startswith((_EDIT, _FINAL, slots.EXCLUDED))


def is_own(name: str) -> bool:
    """Whether Strata wrote this column under a name of its own."""
    return str(name).startswith(f"{slots.UNS}_")


def shown_key(section: AnnData, key: str | None = None) -> str:
    """The column that ``key=`` means. ``"strata_domain"`` alone always means the domains as they were found."""
    return key if key == DOMAINS else labelling_of(section, key).shown_key(section)


def labels_of(section: AnnData, key: str | None = None) -> pd.Categorical:
    """Each spot's label as text, with the corrections on top, and missing for the spots that are left out."""
    labelling = labelling_of(section, key)
    if key is None and not labelling.is_in(section):
        others = listed([each.key for each in labellings(section)])
        raise StrataError(f"The section has no domains; find them{others and f', or set key= to one of {others}'}.")
    if key == DOMAINS or not labelling.is_in(section):
        labels = as_labels(slots.column(section.obs, str(key)))
    else:
        labels = with_corrections(section, labelling)
    labels = _without(labels, slots.left_out(section))
    if not 0 < len(labels.categories) <= slots.MOST_TYPES:
        raise StrataError(f"obs[{labelling.key!r}] has {len(labels.categories)} values; choose a column of labels.")
    return labels


def as_labels(column: pd.Series) -> pd.Categorical:
    return pd.Categorical(column).rename_categories(str)


def column_or_empty(section: AnnData, key: str) -> pd.Categorical:
    if key in section.obs:
        return as_labels(section.obs[key])
    return pd.Categorical.from_codes(np.full(section.n_obs, -1), pd.Index([], object))


def with_corrections(section: AnnData, labelling: Labelling) -> pd.Categorical:
    """A typed name takes the place of the label that it replaced; one that replaced none comes last."""
    given, edits = column_or_empty(section, labelling.key), column_or_empty(section, labelling.edit_key)
    typed = sorted(edits.categories.difference(given.categories), key=lambda name: (not name.isdigit(), name.zfill(9)))
    n_given, n_edits = len(given.categories) + 1, len(edits.categories) + 1  # each with "none" first
    pairs = (edits.codes.astype(np.intp) + 1) * n_given + given.codes + 1
    overlap = np.bincount(pairs, minlength=n_edits * n_given).reshape(n_edits, n_given)
    is_replaced = np.append(False, overlap[0, 1:] == 0)
    places = {name: place for place, name in enumerate(given.categories, 1)}
    for name in typed:
        source = overlap[edits.categories.get_loc(name) + 1].argmax()
        places[name] = source if is_replaced[source] else n_given
    names = sorted(places, key=places.__getitem__)
    codes = np.where(edits.codes < 0, given.set_categories(names).codes, edits.set_categories(names).codes)
    return pd.Categorical.from_codes(codes, names)


def update_final(section: AnnData) -> None:
    """Bring every corrected column up to date. Each label keeps its colour."""
    for labelling in corrected(section):
        is_touched = labelling.edit_key in section.obs or slots.EXCLUDED in section.obs
        if is_touched and labelling.is_in(section):
            final = _without(with_corrections(section, labelling), slots.excluded(section))
            kept = colours_of(section, labelling.final_key)
            taken = {kept[name] for name in final.categories if name in kept}  # a renamed label took its colour along
            given = {name: colour for name, colour in colours_of(section, labelling.key).items() if colour not in taken}
            set_labels(section, labelling.final_key, final, given | kept)


def set_labels(section: AnnData, key: str, labels: pd.Categorical, colours: dict[str, str]) -> None:
    """Write a column and, where scanpy looks for them, its colours: these, and the palette's for the other labels."""
    section.obs[key] = labels
    section.uns[f"{key}_colors"] = palette_keeping(list(labels.categories), colours)


def colours_of(section: AnnData, key: str) -> dict[str, str]:
    """Each label's colour: as saved with the column, or else the palette's. Empty if there is no such column."""
    from matplotlib.colors import is_color_like, to_hex

    names, saved = list(column_or_empty(section, key).categories), list(section.uns.get(f"{key}_colors", ()))
    is_usable = len(saved) >= len(names) and all(map(is_color_like, saved))
    return dict(zip(names, map(to_hex, saved) if is_usable else palette(len(names)), strict=False))


def require_free(section: AnnData, key: str) -> None:
    """A step may write over its own labels, but not over the user's."""
    is_ours = is_own(key) or any(key in _records(section, step) for step in _STEPS)
    if is_correction(key) or (key in section.obs and not is_ours):
        raise StrataError(f"obs[{key!r}] is taken, and would be overwritten; choose another key_added.")


def record_of(section: AnnData, step: str, key: str | None = None) -> dict[str, Any]:
    """How this step made a labelling; empty if it did not."""
    return _records(section, step).get(labelling_of(section, key).key, {})


def record_making(section: AnnData, step: str, key: str, **entries: Any) -> None:
    """Keep the record as ``uns["strata"][step]`` or, where that is another labelling's, as ``{step}_{key}``.

    Strata's own key always gets the plain name, and the other's record moves aside.
    """
    holder = slots.recorded(section, step).get("key_added", key)
    if holder != key and is_own(key):
        slots.record(section, f"{step}_{holder}", **slots.recorded(section, step))
    slots.record(section, step if holder == key or is_own(key) else f"{step}_{key}", key_added=key, **entries)


def _records(section: AnnData, step: str) -> dict[str, dict[str, Any]]:
    names = sorted((name for name in section.uns.get(slots.UNS, {}) if name.partition("_")[0] == step), reverse=True)
    records = (slots.recorded(section, name) for name in names)
    return {record["key_added"]: record for record in records if "key_added" in record}


def _without(labels: pd.Categorical, spots: np.ndarray) -> pd.Categorical:
    """With these spots' labels missing, and no label that no spot has."""
    codes = np.where(spots, -1, labels.codes)
    is_used = np.bincount(codes + 1, minlength=len(labels.categories) + 1)[1:] > 0
    renumbered = np.append(np.cumsum(is_used) - 1, -1)
    return pd.Categorical.from_codes(renumbered[codes], labels.categories[is_used])
