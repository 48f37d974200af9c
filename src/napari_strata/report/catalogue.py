"""Everything that a section can be coloured by."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from napari_strata.core import slots
from napari_strata.core.labelling import DOMAINS, colours_of, labelling_of, labellings
from napari_strata.embeddings.rgb import embedding_colours
from napari_strata.preprocess.counts import expression_of, has_expression
from napari_strata.preprocess.gene_index import GeneIndex
from napari_strata.report.captions import caption_of, embedding_caption
from napari_strata.report.cell_types import PIES, imputed_colouring, pie_colouring, stored_table
from napari_strata.report.colouring import Colouring, Subject, label_colouring, number_colouring

if TYPE_CHECKING:
    from anndata import AnnData

COUNTS, GENES_DETECTED = Subject("depth", "counts"), Subject("depth", "genes")
PIE_SUBJECT = Subject("pies", slots.PROPORTIONS)
_DEPTH_TITLES = {COUNTS: "Total counts", GENES_DETECTED: "Genes detected"}


class Measured:
    """What comes of the counts, which no step changes. Each part is slow the first time."""

    def __init__(self, section: AnnData) -> None:
        self._section = section

    @cached_property
    def genes(self) -> GeneIndex:
        return GeneIndex(self._section)

    @cached_property
    def has_genes(self) -> bool:
        return has_expression(self._section)

    @property
    def has_gene_index(self) -> bool:
        return "genes" in vars(self)

    @cached_property
    def depths(self) -> dict[Subject, np.ndarray]:
        """Empty where there are no counts."""
        if not self.has_genes or not (expression := expression_of(self._section)).are_counts:
            return {}
        return {COUNTS: expression.depth, GENES_DETECTED: np.diff(expression.values.indptr).astype(np.float32)}


class Catalogue:
    """Of a section as it is now. Spots that are left out are grey."""

    def __init__(self, section: AnnData, measured: Measured | None = None) -> None:
        self.section, self.measured = section, measured or Measured(section)

    @cached_property
    def labels(self) -> list[Subject]:
        return [Subject("labels", each.key) for each in labellings(self.section)]

    @cached_property
    def embeddings(self) -> list[Subject]:
        """The best first."""
        keys = slots.embedding_keys(self.section)
        ranked = slots.recorded(self.section, "ranking").get("table", pd.DataFrame()).index
        return [Subject("embedding", key) for key in dict.fromkeys([*ranked, *keys]) if key in keys]

    @cached_property
    def titles(self) -> dict[Subject, str]:
        """Of all but the genes."""
        obs, no_measures = self.section.obs, {*(each.name for each in self.labels), *slots.GRID, "in_tissue"}
        measures = [name for name in obs if obs[name].dtype.kind in "fiu" and name not in no_measures]
        return {
            **{each: caption_of(each.name) for each in self.labels},
            **{each: _DEPTH_TITLES[each] for each in self.measured.depths},
            **{Subject("measure", name): caption_of(name) for name in measures},
            **self._mapped,
            **{each: embedding_caption(each.name) for each in self.embeddings},
        }

    @cached_property
    def _mapped(self) -> dict[Subject, str]:
        shares, imputed = (stored_table(self.section, key) for key in (slots.PROPORTIONS, slots.IMPUTED))
        return {
            **({PIE_SUBJECT: PIES} if len(shares.columns) else {}),
            **{Subject("share", str(name)): str(name) for name in shares},
            **{Subject("imputed", str(name)): f"{name} (imputed)" for name in imputed},
        }

    def __contains__(self, subject: Subject) -> bool:
        if subject.kind == "labels":
            return labelling_of(self.section, subject.name).is_in(self.section)
        if subject.kind == "gene":
            return self.measured.has_genes and subject.name in self.measured.genes
        if subject.kind in ("pies", "share", "imputed"):
            return subject in self._mapped
        if subject.kind == "depth":
            return subject in self.measured.depths
        return subject.name in (self.section.obsm if subject.kind == "embedding" else self.section.obs)

    def by_name(self, name: str) -> Colouring:
        """A column, a mapping's result, an embedding or else a gene. The domains' own column has no corrections."""
        if (values := self.section.obs.get(name)) is None:
            mapped = {title: each for each, title in self._mapped.items()} | {slots.PROPORTIONS: PIE_SUBJECT}
            if (subject := mapped.get(name.replace("/", "_"))) in self._mapped:
                return self.colouring(subject)
            is_labels = Subject("labels", name) in self
            return self.colouring(
                Subject("labels" if is_labels else "embedding" if name in self.section.obsm else "gene", name)
            )
        if values.dtype.kind in "fiu" and not slots.is_labelling(values):
            return self.colouring(Subject("measure", name))
        return self._column(name) if name == DOMAINS else self.colouring(Subject("labels", name))

    def colouring(self, subject: Subject) -> Colouring:
        """Labels come with their corrections."""
        kind, name = subject
        if kind == "labels":
            made = self._column(labelling_of(self.section, name).shown_key(self.section))
        elif kind == "measure":
            values = self.section.obs[name].to_numpy(dtype=float, na_value=np.nan)
            made = number_colouring(
                caption_of(name), self._kept(values), (0, 1) if name.endswith("_confidence") else None
            )
        elif kind == "depth":
            made = number_colouring(_DEPTH_TITLES[subject], self._kept(self.measured.depths[subject]), unit=name)
        elif kind == "gene":
            genes = self.measured.genes
            made = number_colouring(genes.title(name), self._kept(genes[name]), unit=genes.unit)
        elif kind == "share":
            share = self._kept(self.section.obsm[slots.PROPORTIONS][name].to_numpy())
            made = number_colouring(name, 100 * share, unit="% of cells")
        elif kind == "pies":
            shares = self.section.obsm[slots.PROPORTIONS]
            made = pie_colouring(pd.DataFrame(self._kept(shares.to_numpy()), columns=shares.columns), self.section)
        elif kind == "imputed":
            measured = self.measured.genes[name] if Subject("gene", name) in self else None
            made = imputed_colouring(name, self._kept(self.section.obsm[slots.IMPUTED][name].to_numpy()), measured)
        else:
            made = self.embedding(name, slots.embedding(self.section, name))
        return replace(made, subject=subject)

    def _column(self, name: str) -> Colouring:
        """Labels just as they stand in ``obs``, in the colours saved with them."""
        labels = self.section.obs[name].astype("category")
        if name != slots.EXCLUDED and len(self._left_out):
            labels = labels.copy()
            labels.iloc[self._left_out] = np.nan
        return label_colouring(caption_of(name), labels, list(colours_of(self.section, name).values()))

    def embedding(self, key: str, values: np.ndarray, rows: slice = slice(None)) -> Colouring:
        """In colours as like those of the best-ranked embedding as turning it can make them."""
        best = self._best_colours
        values = self._kept(values) if rows == slice(None) else values
        like = None if best is None or key == self.embeddings[0].name else best[rows]
        return Colouring(embedding_caption(key), rgba=embedding_colours(values, like))

    @cached_property
    def _best_colours(self) -> np.ndarray | None:
        if not self.embeddings or "table" not in slots.recorded(self.section, "ranking"):
            return None
        return embedding_colours(self._kept(slots.embedding(self.section, self.embeddings[0].name)))

    @cached_property
    def _left_out(self) -> np.ndarray:
        return np.flatnonzero(slots.left_out(self.section))

    def _kept(self, values: np.ndarray) -> np.ndarray:
        if len(self._left_out):
            values = values.astype(np.result_type(values, np.float32))
            values[self._left_out] = np.nan
        return values
