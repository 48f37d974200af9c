"""Guided domains: from a few labelled regions, or another section's labels, to every spot."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Literal, get_args

import numpy as np
import pandas as pd
from anndata import AnnData

from napari_strata.core import slots
from napari_strata.core.errors import StrataError, require_at_least, require_choice
from napari_strata.core.labelling import (
    Labelling,
    colours_of,
    labels_of,
    record_making,
    require_free,
    set_labels,
    shown_key,
    update_final,
)
from napari_strata.core.log import logged
from napari_strata.core.progress import report
from napari_strata.domains.confidence import margins
from napari_strata.domains.guiding import FIRST_SHRINKAGE, guided
from napari_strata.domains.joint import joined
from napari_strata.domains.pool import pool_of
from napari_strata.domains.steering import steered
from napari_strata.embeddings.sample import DEFAULT_SAMPLERS, sampler_names
from napari_strata.numerics.agreement import adjusted_rand
from napari_strata.numerics.discriminant import discriminant
from napari_strata.numerics.parallel import serial_blas
from napari_strata.spatial.patches import in_patches
from napari_strata.spatial.sections import sections_of
from napari_strata.spatial.spacing import spot_spacing
from napari_strata.spatial.spot_graph import SpotGraph
from napari_strata.spatial.surroundings import Surroundings

if TYPE_CHECKING:
    from napari_strata.nn.training import Device

Method = Literal["guided", "resept"]

COMPARED = 5  # of the best embeddings, as RESEPT takes
HELD_OUT, HELD_OUT_SIDE = 0.25, 6  # in patches, since a held-out spot's neighbours would give it away
MOST_COMPARED = 20_000  # labelled spots


@logged
@serial_blas
def segment(
    section: AnnData,
    annotation: str,
    *,
    method: Method = "guided",
    keep: str | None = None,
    learn_from: AnnData | Sequence[AnnData] = (),
    keys: Iterable[str] | None = None,
    samplers: Iterable[str] = DEFAULT_SAMPLERS,
    top: int | None = None,
    seed: int = 0,
    device: Device = None,
    key_added: str = slots.SEGMENT,
) -> pd.Series:
    """Learn the labels in ``obs[annotation]``, be they a few drawn regions, and return a label for every spot.

    Parameters
    ----------
    section
        The section to label.
    annotation
        A labelling, missing wherever the label is to be learnt.
    method
        ``"guided"`` fits discriminants to the best embeddings. After `find_domains`, or a first call, it reuses their
        work and takes a fraction of a second. ``"resept"`` trains the paper's networks on pictures of them.
    keep
        A labelling, such as ``"strata_domain"``, whose labels stay wherever the tissue resembles none of the
        annotated spots. One dab can then repair one border. By default every spot gets an annotated label.
    learn_from
        Other sections with that column. They are embedded together with this one, which then needs no labels.
    keys, samplers
        The ``obsm`` entries to rank; by default candidates are sampled, as in `sample_embeddings`.
    top
        How many of the best are used; by default those that vote in `find_domains`, or five networks.
    seed
        The same seed gives the same result.
    device
        Where networks train: any torch device; by default CUDA where there is one.
    key_added
        The column to write. One of the user's own is refused.

    Returns
    -------
    Each spot's label.

    Writes ``obs[key_added]``, in which annotated spots keep their labels, and ``obs[f"{key_added}_confidence"]``.
    ``uns["strata"]["segmentation"]["table"]`` compares each of the best with the median candidate, by the ``ari`` and
    ``accuracy`` of models that did not see a quarter of the annotation.

    Examples
    --------
    >>> section = strata.simulate_section(n_spots=200)
    >>> section.obs["drawn"] = section.obs["domain"].iloc[::2]
    >>> labels = strata.segment(section, "drawn", keys=["noise_0.15", "noise_0.3"], top=1)
    >>> strata.compare_labels(section, labels.name, "domain").ari > 0.7
    True
    """
    require_free(section, key_added)
    require_choice("method", method, get_args(Method))
    if top is not None:
        require_at_least("top", top, 1)
    others = [learn_from] if isinstance(learn_from, AnnData) else list(learn_from)
    if others and keys is not None:
        raise StrataError("Embeddings of separate sections cannot be compared; leave out keys= with learn_from=.")
    if keep is not None and (others or method != "guided"):
        raise StrataError(
            "keep= repairs this section's labels by the guided method; leave out learn_from= and method=."
        )
    samplers, keys = sampler_names(samplers), None if keys is None else [keys] if isinstance(keys, str) else list(keys)
    whole = joined([section, *others], annotation) if others else section
    drawn, fewest = labels_of(whole, annotation), 2 if keep is None else 1
    if not fewest <= len(drawn.categories) <= slots.MOST_LABELS:
        raise StrataError(
            f"obs[{annotation!r}] needs {fewest} to {slots.MOST_LABELS} labels; draw regions, or choose another."
        )

    report("Finding neighbours")
    pool, xy = pool_of(whole, keys, tuple(samplers), top, seed, device), _side_by_side(whole)
    is_used, spacing = np.isfinite(pool.features[:, 0]), spot_spacing(xy)
    classes, surroundings = np.where(is_used, drawn.codes, -1), Surroundings(xy, spacing)
    if len(np.unique(classes[classes >= 0])) < fewest:
        raise StrataError(f"obs[{annotation!r}] labels spots without a position; draw regions, or choose another.")
    scored, known = pool.ranking["score"].dropna().index, np.flatnonzero(classes >= 0)
    compared, hidden = [*scored[: top or COMPARED], scored[len(scored) // 2]], np.zeros(whole.n_obs, bool)
    known = known[:: len(known) // MOST_COMPARED + 1]
    hidden[known] = in_patches(xy[known], HELD_OUT, HELD_OUT_SIDE * spacing)

    report("Labelling every spot")
    names, colours = drawn.categories, colours_of(whole, shown_key(whole, annotation))
    if method == "resept":
        from napari_strata.domains.resept import by_networks

        chances, guesses = by_networks(whole, SpotGraph.of(whole), compared, classes, hidden, seed, device)
    else:
        guesses = np.column_stack([_guessed(whole, key, classes, known, hidden) for key in compared])
    if keep is not None:
        kept = labels_of(section, keep)
        names, colours = (
            kept.categories.union(names, sort=False),
            colours | colours_of(section, shown_key(section, keep)),
        )
        before, dabs = np.where(is_used, kept.codes, -1), np.where(is_used, drawn.set_categories(names).codes, -1)
        codes, sure = (
            np.where(dabs < 0, steered(pool.features, before, dabs, surroundings), dabs),
            np.full(whole.n_obs, np.nan),
        )
        sure[codes >= 0] = margins(pool.features[codes >= 0], codes[codes >= 0])
    else:
        if method == "guided":
            chances = _guided(pool.features, classes, surroundings, sections_of(whole))
        codes, sure = np.where(is_used, chances.argmax(axis=1), -1), chances.max(axis=1)
        codes[classes >= 0] = classes[classes >= 0]
    sure[classes >= 0] = 1

    table = pool.ranking.loc[compared, ["rank"]].assign(
        role=["top"] * (len(compared) - 1) + ["median"],
        ari=[adjusted_rand(classes[hidden], guess) for guess in guesses.T],
        accuracy=(classes[hidden] == guesses.T).mean(axis=1),
    )
    labelling, first_section = Labelling(key_added), slice(section.n_obs)
    set_labels(section, key_added, pd.Categorical.from_codes(codes[first_section], names), colours)
    section.obs[labelling.confidence_key] = sure[first_section]
    section.obsm.pop(labelling.features_key, None)
    if not others:
        section.obsm[labelling.features_key] = pool.features
    update_final(section)
    record_making(
        section, "segmentation", key_added, table=table[~table.index.duplicated()], annotation=annotation, top=top,
        method=method, keep=keep, seed=seed, samplers=samplers, sampled=pool.is_sampled, ranking=pool.ranking,
        keys=None if pool.is_sampled else sorted(pool.ranking.index), other_sections=len(others),
    )  # fmt: skip
    return section.obs[key_added]


def _side_by_side(section: AnnData) -> np.ndarray:
    """The coordinates, with each section apart from the others."""
    xy = slots.coordinates(section)
    if (sections := sections_of(section)) is not None:
        xy[:, 0] += sections.codes * 2 * (np.nanmax(xy[:, 0]) - np.nanmin(xy[:, 0]))
    return xy


def _guided(
    features: np.ndarray, classes: np.ndarray, surroundings: Surroundings, sections: pd.Categorical | None
) -> np.ndarray:
    """Nearness to the labels counts only in the sections that have some."""
    of_cells = np.column_stack([surroundings.nearness(classes == each) for each in range(classes.max() + 1)])
    if sections is not None:
        of_cells[surroundings.cell[~np.isin(sections.codes, sections.codes[classes >= 0])]] = 0
    return guided(features, classes, lambda rows: of_cells[surroundings.cell[rows]])


def _guessed(section: AnnData, key: str, classes: np.ndarray, known: np.ndarray, hidden: np.ndarray) -> np.ndarray:
    """The hidden spots' classes, by a discriminant on one embedding that learns from the other known ones."""
    values, is_hidden = slots.embedding(section, key, known), hidden[known]
    if is_hidden.all():
        return np.full(len(known), -1)
    taught, values = np.eye(classes.max() + 1)[classes[known][~is_hidden]], values - values.mean(axis=0)
    slopes, offsets = discriminant(values[~is_hidden], taught, FIRST_SHRINKAGE)
    return np.asarray((values[is_hidden] @ slopes + np.where(taught.any(axis=0), offsets, -np.inf)).argmax(axis=1))
