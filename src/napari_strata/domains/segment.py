"""RESEPT's segmentation: networks learn the user's annotations from pictures of the best embeddings."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd
from anndata import AnnData

from napari_strata import slots
from napari_strata.clustering.agreement import adjusted_rand
from napari_strata.domains.candidates import Candidates
from napari_strata.domains.joint import joined
from napari_strata.embeddings.sample import DEFAULT_SAMPLERS, sampler_names
from napari_strata.embeddings.sections import without_section_effects
from napari_strata.errors import StrataError, require_at_least
from napari_strata.io.picture import picture_of
from napari_strata.nn.segmenter import Segmenters
from napari_strata.nn.training import Device, Trainer, within_memory
from napari_strata.parallel import serial_blas
from napari_strata.progress import report
from napari_strata.qc.agreement import labels_of
from napari_strata.render.colouring import column_colouring
from napari_strata.render.colours import embedding_colours, palette_keeping
from napari_strata.render.raster import Raster
from napari_strata.spatial.layout import Layout

LONGEST_SIDE = 1500
CONTRAST = 3.0
HELD_OUT, HELD_OUT_SIDE = 0.25, 6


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
    learn_from
        Other sections with that column. They are embedded together with this one, which then needs no labels.
    keys, samplers
        The ``obsm`` entries to rank; by default candidates are sampled, as in `sample_embeddings`.
    top
        How many of the best get a network. Their probabilities are averaged.

    Writes ``obs[key_added]``, in which annotated spots keep their labels, and ``obs[f"{key_added}_confidence"]``.
    ``uns["strata"]["segmentation"]["table"]`` compares each of the best with the median candidate, by the ``ari`` and
    ``accuracy`` of networks that did not see a quarter of the annotation.
    """
    require_at_least("top", top, 1)
    trainer, others = Trainer(seed, device), [learn_from] if isinstance(learn_from, AnnData) else list(learn_from)
    if others and keys is not None:
        raise StrataError("Embeddings of separate sections cannot be compared; leave out keys= with learn_from=.")
    report("Finding neighbours")
    samplers = sampler_names(samplers)
    whole = joined([section, *others], annotation) if others else section
    labels, layout = labels_of(whole, annotation), Layout.of(whole)
    classes = labels.codes[layout.rows]
    if not 2 <= len(np.setdiff1d(classes, [-1])) <= len(labels.categories) <= slots.MOST_LABELS:
        raise StrataError(
            f"obs[{annotation!r}] needs 2 to {slots.MOST_LABELS} labels; draw regions, or choose another."
        )
    candidates = Candidates(whole, layout, keys, samplers, seed, device)
    best, median = list(candidates.scores.index[:top]), candidates.scores.index[len(candidates.scores) // 2]
    pictures, at = _pictures(whole, layout, [*best, median])

    known = classes >= 0
    hidden = known & layout.in_patches(HELD_OUT, HELD_OUT_SIDE, among=known)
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
    own, colours = slice(section.n_obs), column_colouring(whole, annotation).key or {}
    codes = layout.spread(chances.argmax(axis=1), -1)[own]
    section.obs[key_added] = pd.Categorical.from_codes(codes, labels.categories)
    section.obs[slots.confidence_key(key_added)] = layout.spread(chances.max(axis=1))[own]
    section.uns[f"{key_added}_colors"] = palette_keeping(labels.categories, colours)
    slots.record(
        section, "segmentation", table=table[~table.index.duplicated()], annotation=annotation, top=top, seed=seed,
        samplers=samplers, keys=None if candidates.sampled else sorted(candidates.table.index),
        other_sections=len(others), key_added=key_added,
    )  # fmt: skip
    return section.obs[key_added]


def _pictures(section: AnnData, layout: Layout, keys: list[str]) -> tuple[np.ndarray, np.ndarray]:
    """A picture of each embedding, with about a pixel for each spot, and each spot's pixel."""
    xy = picture_of(section).xy[layout.rows]
    raster = Raster(xy, min(int(np.ptp(xy, axis=0).max() / layout.spacing) + 2, LONGEST_SIDE))
    embeddings = (without_section_effects(slots.embedding(section, key, layout.rows), layout) for key in keys)
    pictures = [raster.paint(CONTRAST * (embedding_colours(values)[:, :3] - 0.5)) for values in embeddings]
    return np.stack(pictures), raster.pixel_of(xy)
