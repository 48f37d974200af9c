"""RESEPT's segmentation: networks learn the user's annotations from pictures of the best embeddings."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd
from anndata import AnnData

from napari_strata.core import slots
from napari_strata.core.errors import StrataError, require_at_least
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
from napari_strata.domains.candidates import Candidates
from napari_strata.domains.joint import joined
from napari_strata.embeddings.rgb import embedding_colours
from napari_strata.embeddings.sample import DEFAULT_SAMPLERS, sampler_names
from napari_strata.io.scene import scene_of
from napari_strata.nn.segmenter import Segmenters
from napari_strata.nn.training import Device, Trainer, within_memory
from napari_strata.numerics.agreement import adjusted_rand
from napari_strata.numerics.parallel import serial_blas
from napari_strata.preprocess.section_effects import without_section_effects
from napari_strata.spatial.raster import Raster
from napari_strata.spatial.spot_graph import SpotGraph

LONGEST_SIDE = 1500  # pixels; bounds each candidate's picture at about 30 MB
CONTRAST = 3.0  # brings colours from 0 to 1 to about unit spread, where the network learns best
HELD_OUT, HELD_OUT_SIDE = 0.25, 6  # in patches, since a held-out spot's neighbours would give it away


@logged
@serial_blas
@within_memory()
def segment(
    section: AnnData,
    annotation: str,
    *,
    learn_from: AnnData | Sequence[AnnData] = (),
    keys: Iterable[str] | None = None,
    samplers: Iterable[str] = DEFAULT_SAMPLERS,
    top: int = 5,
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
    learn_from
        Other sections with that column. They are embedded together with this one, which then needs no labels.
    keys, samplers
        The ``obsm`` entries to rank; by default candidates are sampled, as in `sample_embeddings`.
    top
        How many of the best get a network. Their probabilities are averaged.
    seed
        The same seed gives the same result.
    device
        Any torch device; by default CUDA where there is one.
    key_added
        The column to write. One of the user's own is refused.

    Returns
    -------
    Each spot's label.

    Writes ``obs[key_added]``, in which annotated spots keep their labels, and ``obs[f"{key_added}_confidence"]``.
    ``uns["strata"]["segmentation"]["table"]`` compares each of the best with the median candidate, by the ``ari`` and
    ``accuracy`` of networks that did not see a quarter of the annotation.

    Examples
    --------
    >>> section = strata.simulate_section(n_spots=200)
    >>> section.obs["drawn"] = section.obs["domain"].iloc[::2]
    >>> labels = strata.segment(section, "drawn", keys=["noise_0.15", "noise_0.3"], top=1)
    >>> strata.compare_labels(section, labels.name, "domain").ari > 0.7
    True
    """
    require_free(section, key_added)
    require_at_least("top", top, 1)
    trainer, others = Trainer(seed, device), [learn_from] if isinstance(learn_from, AnnData) else list(learn_from)
    if others and keys is not None:
        raise StrataError("Embeddings of separate sections cannot be compared; leave out keys= with learn_from=.")
    report("Finding neighbours")
    samplers = sampler_names(samplers)
    whole = joined([section, *others], annotation) if others else section
    labels, spot_graph = labels_of(whole, annotation), SpotGraph.of(whole)
    classes = labels.codes[spot_graph.rows]
    if not 2 <= len(np.setdiff1d(classes, [-1])) <= len(labels.categories) <= slots.MOST_LABELS:
        raise StrataError(
            f"obs[{annotation!r}] needs 2 to {slots.MOST_LABELS} labels; draw regions, or choose another."
        )
    candidates = Candidates(whole, spot_graph, keys, samplers, seed, device)
    best, median = list(candidates.scores.index[:top]), candidates.scores.index[len(candidates.scores) // 2]
    pictures, at = _pictures(whole, spot_graph, [*best, median])

    known = classes >= 0
    hidden = known & spot_graph.in_patches(HELD_OUT, HELD_OUT_SIDE, among=known)
    taught = np.column_stack([classes] * len(best) + [np.where(hidden, -1, classes)] * len(pictures))
    networks = Segmenters(np.concatenate([pictures[:-1], pictures]), len(labels.categories), trainer)
    networks.learn(at[known], taught[known])
    chances = networks.probabilities(at, lambda each: each[..., : len(best)].mean(dim=2))
    chances[known] = np.eye(chances.shape[1])[classes[known]]
    guesses = networks.probabilities(at[hidden], lambda each: each[..., len(best) :].argmax(dim=1))

    table = candidates.table.loc[[*best, median], ["rank"]].assign(
        role=["top"] * len(best) + ["median"],
        ari=[adjusted_rand(classes[hidden], guess) for guess in guesses.T],
        accuracy=(classes[hidden] == guesses.T).mean(axis=1),
    )
    first_section = slice(section.n_obs)
    learnt = pd.Categorical.from_codes(spot_graph.spread(chances.argmax(axis=1), -1)[first_section], labels.categories)
    set_labels(section, key_added, learnt, colours_of(whole, shown_key(whole, annotation)))
    section.obs[Labelling(key_added).confidence_key] = spot_graph.spread(chances.max(axis=1))[first_section]
    update_final(section)
    record_making(
        section, "segmentation", key_added, table=table[~table.index.duplicated()], annotation=annotation, top=top,
        seed=seed, samplers=samplers, keys=None if candidates.sampled else sorted(candidates.table.index),
        other_sections=len(others),
    )  # fmt: skip
    return section.obs[key_added]


def _pictures(section: AnnData, spot_graph: SpotGraph, keys: list[str]) -> tuple[np.ndarray, np.ndarray]:
    """A picture of each embedding, with about a pixel for each spot, and each spot's pixel."""
    xy = scene_of(section).xy[spot_graph.rows]
    raster = Raster(xy, min(int(np.ptp(xy, axis=0).max() / spot_graph.spacing) + 2, LONGEST_SIDE))
    embeddings = (without_section_effects(slots.embedding(section, key, spot_graph.rows), spot_graph) for key in keys)
    pictures = [raster.paint(CONTRAST * (embedding_colours(values)[:, :3] - 0.5)) for values in embeddings]
    return np.stack(pictures), raster.pixel_of(xy)
