"""The tree of domains as it is kept in a section, and cutting it into a number of domains."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from napari_strata.core.errors import StrataError
from napari_strata.core.labelling import (
    Labelling,
    colours_of,
    labelling_of,
    record_making,
    record_of,
    set_labels,
    update_final,
)
from napari_strata.core.log import logged
from napari_strata.core.palette import palette
from napari_strata.domains.confidence import confidence
from napari_strata.domains.tree import Tree

if TYPE_CHECKING:
    from anndata import AnnData


@logged
def set_domain_count(section: AnnData, n_domains: int, *, key: str | None = None) -> pd.Series:
    """Cut the tree that `find_domains` kept into another number of domains, without fitting again.

    The domains are those that ``find_domains(section, n_domains)`` gives, and each lies within one domain of any
    smaller number. A domain that is not split or merged keeps its number and colour. The larger part of a split one
    does too. Corrections and names stay on their spots, so going back to a number gives what was there before.

    Parameters
    ----------
    section
        Its domains, their confidence and their record are replaced.
    n_domains
        From 2 to 60, or to the number of spots.
    key
        The ``key_added`` of that run; by default the domains.

    Returns
    -------
    Each spot's domain, without the corrections.

    Examples
    --------
    >>> section = strata.simulate_section(n_spots=200)
    >>> few = strata.find_domains(section, 3)
    >>> many = strata.set_domain_count(section, 6)
    >>> bool((few.groupby(many, observed=True).nunique() == 1).all())
    True
    """
    labelling = labelling_of(section, key)
    if (tree := tree_of(section, labelling)) is None:
        raise StrataError(f"obs[{labelling.key!r}] has no tree of domains; find the domains first, or again.")
    require_count(n_domains, len(tree))
    record = record_of(section, "domains", labelling.key)
    del record["key_added"]
    write_cut(section, labelling, int(n_domains), record)
    update_final(section)
    return section.obs[labelling.key]


def require_count(n_domains: int, most: int) -> None:
    if n_domains not in range(2, most + 1):
        raise StrataError(f"n_domains={n_domains} is out of range; use a whole number from 2 to {most}.")


def tree_of(section: AnnData, labelling: Labelling) -> Tree | None:
    """None for other labels, and for domains that an earlier release found."""
    stored = record_of(section, "domains", labelling.key).get("tree")
    if stored is None or not {labelling.leaves_key, labelling.features_key} <= set(section.obsm):
        return None
    return _as_tree(stored)


def _as_tree(stored: dict[str, Any]) -> Tree:
    return Tree(np.asarray(stored["parents"]), np.asarray(stored["likeness"]))


def leaves_of(section: AnnData, labelling: Labelling) -> np.ndarray:
    """-1 for the spots that took no part."""
    return np.asarray(section.obsm[labelling.leaves_key]).ravel()


def write_cut(section: AnnData, labelling: Labelling, k: int, record: dict[str, Any]) -> None:
    """The leaves and features are in the section already, and the rest of the tree in the record."""
    tree = _as_tree(record["tree"])
    leaves, numbers = leaves_of(section, labelling), np.asarray(record["tree"]["numbers"])[:k]
    code_of_leaf = np.append(np.argsort(np.argsort(numbers))[tree.cut(k)], -1).astype(np.int8)
    found = pd.Categorical.from_codes(code_of_leaf[leaves], list(map(str, np.sort(numbers))))
    usual = dict(zip(map(str, range(1, len(tree) + 1)), palette(len(tree)), strict=True))
    chosen = colours_of(section, labelling.key)
    set_labels(
        section,
        labelling.key,
        found,
        {name: colour for name, colour in usual.items() if colour not in chosen.values()} | chosen,
    )

    sure, known = np.full(section.n_obs, np.nan, np.float32), slice(None) if leaves.min() >= 0 else leaves >= 0
    sure[known] = confidence(
        tree, k, leaves[known], np.asarray(section.obsm[labelling.features_key])[known], record["signal"]
    )
    section.obs[labelling.confidence_key] = sure
    record_making(
        section, "domains", labelling.key, **record | {"n_domains": k, "suggested": k == record["suggestion"]}
    )
