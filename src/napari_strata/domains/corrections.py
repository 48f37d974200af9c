"""Corrections by hand, to any labelling. They belong to spots, and the labelling's own column is never changed."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import count
from string import ascii_lowercase
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from napari_strata.core import slots
from napari_strata.core.errors import StrataError
from napari_strata.core.labelling import (
    DOMAINS,
    REGIONS,
    Labelling,
    colours_of,
    column_or_empty,
    labelling_of,
    labels_of,
    record_of,
    update_final,
)
from napari_strata.core.log import logged

if TYPE_CHECKING:
    from anndata import AnnData

SIZEABLE = 0.03  # of a domain; a smaller part is the fringe of a neighbour, which a correction brought in
SAME_DOMAIN = 0.9  # of a new domain's spots must lie in a merged group for it to be that group


@logged
def assign(section: AnnData, spots: ArrayLike, domain: str, *, key: str | None = None) -> None:
    """Put spots into a domain, old or new.

    Parameters
    ----------
    section
        The correction goes to ``obs["strata_edit"]``, and ``obs["strata_final"]`` is the domains with all corrections
        on top. For another labelling, both names end in ``_{key}``.
    spots
        A mask, or barcodes.
    domain
        Its name.
    key
        The labelling to correct. By default the domains; if there are none, the labels stand by themselves.
        So do those of ``"strata_region"``, where the window keeps selections as regions.

    Examples
    --------
    >>> section = strata.simulate_section(n_spots=100)
    >>> strata.assign(section, ["spot0", "spot1"], "Fold", key="domain")
    >>> int(strata.domain_table(section, "domain").loc["Fold", "spots"])
    2
    """
    name, labelling = domain.strip(), labelling_of(section, key)
    if not name:
        raise StrataError("The domain's name is empty; type one.")
    if key is None and not record_of(section, "domains"):
        labelling = Labelling(DOMAINS)  # so that dabs go on teaching `segment`, and do not correct its result
    if labelling.key not in (DOMAINS, REGIONS) and not labelling.is_in(section):
        slots.column(section.obs, labelling.key)
    edits = column_or_empty(section, labelling.edit_key)
    edits = edits.set_categories(sorted({*edits.categories, name}))
    codes = np.where(slots.spot_mask(section, spots), edits.categories.get_loc(name), edits.codes)
    section.obs[labelling.edit_key] = pd.Categorical.from_codes(codes, edits.categories).remove_unused_categories()
    update_final(section)


@logged
def merge_domains(section: AnnData, domains: Iterable[str], into: str, *, key: str | None = None) -> None:
    """Give these domains one name. With a single domain, that renames it, and it keeps its colour.

    Parameters
    ----------
    section
        It is corrected as by `assign`.
    domains
        Their present names.
    into
        A new name, or that of a domain to join.
    key
        The labelling to correct; by default the domains.

    Examples
    --------
    >>> section = strata.simulate_section(n_spots=100)
    >>> strata.merge_domains(section, ["Layer 1", "Layer 2"], "Upper", key="domain")
    >>> "Upper" in strata.domain_table(section, "domain").index
    True
    """
    labelling = labelling_of(section, key)
    names, labels = (
        list(map(str, [domains] if isinstance(domains, str) else domains)),
        _present(section, labelling, key),
    )
    for name in names or [""]:
        _require_label(labels, name)
    colours = colours_of(section, labelling.shown_key(section))
    # Spots that are excluded now take the name too, for when they are taken back.
    given, edits = (column_or_empty(section, each) for each in (labelling.key, labelling.edit_key))
    assign(section, np.where(edits.isna(), given.isin(names), edits.isin(names)), into, key=labelling.key)
    if into.strip() not in labels.categories and names[0] in colours:
        recolour(section, labelling.final_key, into.strip(), colours[names[0]])


@logged
def split_domain(section: AnnData, domain: str, *, parts: int = 2, seed: int = 0, key: str | None = None) -> None:
    """Divide a domain into ``{domain}a``, ``{domain}b``, and so on.

    Found domains are divided as their tree divides them next. Other labels are divided by k-means on the best-ranked
    embedding or, if nothing was ranked, on the smoothed components of the counts.

    Parameters
    ----------
    section
        It is corrected as by `assign`.
    domain
        Its name.
    parts
        From 2 to 26.
    seed
        The same seed gives the same parts.
    key
        The labelling to correct; by default the domains.

    Examples
    --------
    >>> section = strata.simulate_section(n_spots=300, n_genes=60)
    >>> strata.split_domain(section, "Tumour", key="domain")
    >>> list(strata.domain_table(section, "domain").index[-2:])
    ['Tumoura', 'Tumourb']
    """
    from napari_strata.numerics.kmeans import kmeans

    if not 2 <= parts <= len(ascii_lowercase):
        raise StrataError(f"parts={parts} is out of range; use 2 to {len(ascii_lowercase)}.")
    labelling = labelling_of(section, key)
    labels = _present(section, labelling, key)
    _require_label(labels, domain := str(domain))
    part_of_spot = _parts_by_tree(section, labelling, np.asarray(labels == domain), parts)
    if part_of_spot is None:
        embedding = _best_embedding(section, labelling)
        rows = np.flatnonzero((labels == domain) & slots.complete(embedding))
        if len(rows) < parts:
            raise StrataError(f"The domain {domain!r} has {len(rows)} spots, too few to split; choose another.")
        part_of_spot = np.full(section.n_obs, -1)
        part_of_spot[rows] = kmeans(embedding[rows], parts, seed=seed)
    free = (domain + letter * n for n in count(1) for letter in ascii_lowercase)
    names = (name for name in free if name not in labels.categories)
    for part in range(parts):
        assign(section, part_of_spot == part, next(names), key=labelling.key)


@logged
def exclude(section: AnnData, spots: ArrayLike, *, excluded: bool = True) -> None:
    """Leave spots out of every labelling and every later step.

    Parameters
    ----------
    section
        The mask goes to ``obs["strata_excluded"]``.
    spots
        A mask, or barcodes.
    excluded
        False takes them back.

    Examples
    --------
    >>> section = strata.simulate_section(n_spots=100)
    >>> strata.exclude(section, section.obs["domain"] == "Tumour")
    >>> "Tumour" in strata.domain_table(section, "domain").index
    False
    """
    section.obs[slots.EXCLUDED] = np.where(slots.spot_mask(section, spots), excluded, slots.excluded(section))
    update_final(section)


@logged
def recolour(section: AnnData, key: str, label: str, colour: str) -> None:
    """Set one label's colour.

    Parameters
    ----------
    section
        The colours go to ``uns[f"{key}_colors"]``, where scanpy looks for them, and to the corrected column's.
    key
        The labelling.
    label
        One of its labels.
    colour
        Any colour that Matplotlib knows.

    Examples
    --------
    >>> section = strata.simulate_section(n_spots=100)
    >>> strata.recolour(section, "domain", "Tumour", "red")
    >>> section.uns["domain_colors"][-1]
    '#ff0000'
    """
    from matplotlib.colors import is_color_like, to_hex

    if not is_color_like(colour):
        raise StrataError(f"{colour!r} is not a colour; give a name such as 'red', or '#ff0000'.")
    labelling, label = labelling_of(section, key), str(label)
    palettes = {column: colours_of(section, column) for column in (labelling.key, labelling.final_key)}
    if not (having := [column for column, colours in palettes.items() if label in colours]):
        _require_label(labels_of(section, key), label)
    for column in having:
        section.uns[f"{column}_colors"] = list((palettes[column] | {label: to_hex(colour)}).values())


def carry_corrections(section: AnnData, labelling: Labelling, earlier: pd.Categorical) -> None:
    """The labelling was found again in place of ``earlier``; its numbers now mean other spots.

    A correction that named a domain by its number follows that domain's spots to their new number. A group that
    was merged under a number keeps it only if no other domain would join it that way.
    """
    found, edits = column_or_empty(section, labelling.key), column_or_empty(section, labelling.edit_key)
    taken = {*found.categories, *edits.categories}
    free = (name for name in map(str, count(1)) if name not in taken)
    renamed = {}
    for number in filter(str.isdigit, edits.categories):
        untouched = found[(earlier == number) & edits.isna()].dropna() if number in earlier.categories else found[:0]
        if len(untouched):
            renamed[number] = untouched.value_counts().idxmax()
        elif number in found.categories:
            is_member = (edits == number) | ((found == number) & edits.isna())
            is_same = (edits[is_member] == number).mean() > SAME_DOMAIN
            renamed[number] = number if is_same else next(free)
    if any(old != new for old, new in renamed.items()):
        names = [renamed.get(name, name) for name in edits.categories]
        section.obs[labelling.edit_key] = pd.Categorical(names).take(edits.codes, allow_fill=True)
    update_final(section)


def _present(section: AnnData, labelling: Labelling, key: str | None) -> pd.Categorical:
    """The labels that the user sees, whichever of the labelling's columns they named."""
    return labels_of(section, labelling.final_key if labelling.is_in(section) else key)


def _require_label(labels: pd.Categorical, name: str) -> None:
    if name not in labels.categories:
        raise StrataError(f"There is no domain {name!r}; the domains are {', '.join(labels.categories)}.")


def _parts_by_tree(section: AnnData, labelling: Labelling, inside: np.ndarray, parts: int) -> np.ndarray | None:
    """From the first cut that has so many sizeable parts; what is left over joins the largest. -1 is outside."""
    from napari_strata.domains.cut import leaves_of, tree_of

    if (tree := tree_of(section, labelling)) is None:
        return None
    leaves = leaves_of(section, labelling)
    leaf_sizes = np.bincount(leaves[inside & (leaves >= 0)], minlength=len(tree))
    for k in range(parts, len(tree) + 1):
        sizes = np.bincount(owners := tree.cut(k), leaf_sizes)
        if sizes[(largest := np.argsort(-sizes, kind="stable")[:parts])[-1]] > SIZEABLE * leaf_sizes.sum():
            part_of_leaf = (owners[:, None] == largest).argmax(axis=1)
            return np.where(inside, np.append(part_of_leaf, 0)[leaves], -1)
    return None


def _best_embedding(section: AnnData, labelling: Labelling) -> np.ndarray:
    from napari_strata.embeddings.pca_views import PcaViews
    from napari_strata.spatial.smoothing import diffuse
    from napari_strata.spatial.spot_graph import SpotGraph

    voters = record_of(section, "domains", labelling.key).get("keys", ())
    ranking = slots.recorded(section, "ranking").get("table", pd.DataFrame())
    if key := next((key for key in (*voters, *ranking.index) if key in section.obsm), None):
        return slots.embedding(section, key)
    pca = PcaViews.from_counts(section, spot_graph := SpotGraph.of(section))
    return spot_graph.spread(diffuse(spot_graph.average, pca.spatial_views["spatial"], pca.diffusion_time))
