"""A closer look at one embedding: smoothed as it is scored, in clusters, or kept as a copy."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

import napari_strata as strata
from napari_strata.core import slots
from napari_strata.gui.controls.basic import button, check_box, spin_box
from napari_strata.gui.controls.layout import Column, row
from napari_strata.gui.controls.table import Table
from napari_strata.gui.steps.dock import Dock
from napari_strata.report.captions import embedding_caption
from napari_strata.report.colouring import Colouring, label_colouring

if TYPE_CHECKING:
    from anndata import AnnData


class Inspecting(Column):
    def __init__(self, dock: Dock, ranking: Table, show_again: Callable[[bool], None]) -> None:
        self._dock, self._ranking = dock, ranking
        self.passed = check_box(
            "Show it smoothed by message passing", "passed", "Show and cluster it as it is scored.", show_again
        )
        self.n_clusters = spin_box("n_clusters", "How many clusters k-means makes.", 2, slots.MOST_LABELS, 7)
        cluster = button("Show k-means clusters", "cluster", "Cluster the selected embedding.", self._cluster)
        keep = button(
            "Keep smoothed copy", "keep", "Add the embedding to the section as message passing leaves it.", self._keep
        )
        dock.starters += [cluster, keep]
        super().__init__(self.passed, row(self.n_clusters, cluster, keep), top_aligned=False)

    def _selected(self) -> str | None:
        key: str | None = self._ranking.current_key
        if key is None:
            self._dock.say("Select an embedding in the table first.", error=True)
        elif reason := self._ranking.frame.loc[key].get("reason"):
            self._dock.say(f"{key} {reason}; select another embedding.", error=True)
            return None
        return key

    def _cluster(self) -> None:
        if (key := self._selected()) is None:
            return
        passed, n_clusters = self.passed.isChecked(), self.n_clusters.value()

        def work(data: AnnData) -> Colouring:
            from napari_strata.numerics.kmeans import kmeans

            title, values = as_shown(data, key, passed)
            known = slots.complete(values)
            labels = pd.Series(kmeans(values[known], n_clusters) + 1, np.flatnonzero(known), dtype="category")
            return label_colouring(f"{title}: {n_clusters} k-means clusters", labels.reindex(range(len(values))))

        self._dock.read(work, self._dock.colour_by)

    def _keep(self) -> None:
        if (key := self._selected()) is not None:
            self._dock.edit(
                lambda data: strata.keep_message_passed(data, key),
                lambda kept: self._dock.say(f"Kept as {embedding_caption(kept)}."),
            )


def as_shown(data: AnnData, key: str, passed: bool) -> tuple[str, np.ndarray]:
    """Its title and its values."""
    from napari_strata.ranking.rank import message_passed

    if passed:
        return f"{embedding_caption(key)}, smoothed", message_passed(data, key)
    return embedding_caption(key), slots.embedding(data, key)
