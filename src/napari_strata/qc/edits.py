"""Corrections by hand. They live in their own columns, which running `find_domains` again never touches."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from napari_strata import slots
from napari_strata.errors import StrataError
from napari_strata.render.colouring import column_colouring
from napari_strata.render.colours import palette

if TYPE_CHECKING:
    from anndata import AnnData


def assign(section: AnnData, spots: ArrayLike, domain: str) -> None:
    """Put the spots (a mask, or names) into a domain, old or new.

    The edit goes to ``obs["strata_edit"]``; ``obs["strata_final"]`` is the found domains with the edits on top.
    """
    if not domain.strip():
        raise StrataError("The domain's name is empty; type one.")
    edits = _labels(section, slots.EDIT)
    edits = edits.set_categories(sorted({*edits.categories, domain.strip()})).copy()
    edits[_mask(section, spots)] = domain.strip()
    section.obs[slots.EDIT] = edits.remove_unused_categories()
    apply_edits(section)


def merge_domains(section: AnnData, domains: Iterable[str], into: str) -> None:
    """Give these domains one name. With a single domain, that renames it, and it keeps its colour."""
    names, colours = [domains] if isinstance(domains, str) else list(domains), _colours(section)
    if unknown := [name for name in names if name not in colours]:
        raise StrataError(
            f"There is no domain {unknown[0]!r}; the domains are {', '.join(colours) or 'not found yet'}."
        )
    assign(section, section.obs[slots.domain_key(section)].isin(names), into)
    if into.strip() not in colours:
        recolour(section, slots.FINAL, into.strip(), colours[names[0]])


def split_domain(section: AnnData, domain: str, *, parts: int = 2, seed: int = 0) -> None:
    """Divide a domain by k-means on the best-ranked embedding, into ``{domain}a``, ``{domain}b``, and so on."""
    from napari_strata.clustering.kmeans import kmeans

    ranking = slots.recorded(section, "ranking").get("table")
    if ranking is None or not 2 <= parts <= 26:
        raise StrataError("A split needs a ranked embedding and 2 to 26 parts; find the domains first.")
    values = slots.embedding(section, ranking.index[0])
    rows = np.flatnonzero((slots.column(section.obs, slots.domain_key(section)) == domain) & slots.complete(values))
    if len(rows) < parts:
        raise StrataError(f"The domain {domain!r} has {len(rows)} spots, too few to split; choose another.")
    labels = kmeans(values[rows], parts, seed=seed)
    for part in range(parts):
        assign(section, np.isin(np.arange(section.n_obs), rows[labels == part]), domain + chr(ord("a") + part))


def exclude(section: AnnData, spots: ArrayLike, *, excluded: bool = True) -> None:
    """Leave the spots out of every later step, or with ``excluded=False`` take them back."""
    section.obs[slots.EXCLUDED] = np.where(_mask(section, spots), excluded, slots.excluded(section))
    apply_edits(section)


def recolour(section: AnnData, key: str, label: str, colour: str) -> None:
    """Set one label's colour where scanpy looks for it."""
    section.uns[f"{key}_colors"] = list(((column_colouring(section, key).key or {}) | {label: colour}).values())
    slots.mark_by_hand(section)


def apply_edits(section: AnnData) -> None:
    """Bring ``obs["strata_final"]`` up to date. Each domain keeps its colour."""
    if slots.EDIT not in section.obs and slots.EXCLUDED not in section.obs:
        return
    colours = _colours(section, slots.DOMAIN) | _colours(section, slots.FINAL)
    found, edits = _labels(section, slots.DOMAIN), _labels(section, slots.EDIT)
    names = sorted(
        {*found.categories, *edits.categories}, key=lambda name: (len(name) if name.isdigit() else np.inf, name)
    )
    codes = np.where(edits.isna(), found.set_categories(names).codes, edits.set_categories(names).codes)
    final = pd.Categorical.from_codes(np.where(slots.excluded(section), -1, codes), names).remove_unused_categories()
    names = list(final.categories)
    spare = iter(colour for colour in palette(len(names) + len(colours)) if colour not in colours.values())
    section.obs[slots.FINAL] = final
    section.uns[f"{slots.FINAL}_colors"] = [colours.get(name) or next(spare) for name in names]


def _labels(section: AnnData, key: str) -> pd.Categorical:
    if key in section.obs:
        return pd.Categorical(section.obs[key]).rename_categories(str)
    return pd.Categorical.from_codes(np.full(section.n_obs, -1), [])


def _colours(section: AnnData, key: str | None = None) -> dict[str, str]:
    key = key or slots.domain_key(section)
    return (column_colouring(section, key).key or {}) if key in section.obs else {}


def _mask(section: AnnData, spots: ArrayLike) -> np.ndarray:
    given = np.atleast_1d(np.asarray(spots))
    if given.dtype == bool and given.shape == (section.n_obs,):
        return given
    if len(unknown := pd.Index(given).difference(section.obs_names)):
        raise StrataError(
            f"The section has no spot {unknown[0]!r}; give barcodes, or a mask with a value for each spot."
        )
    return np.asarray(section.obs_names.isin(given))
