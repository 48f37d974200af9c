"""The borders of labels, as coloured lines to draw over anything."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from napari_strata.report.colouring import Colouring
from napari_strata.report.colours import label_colours
from napari_strata.spatial.contours import contours
from napari_strata.spatial.raster import Raster

RIM = 0.55  # of a line's width
SELECTED = "#ff1a1a"  # in neither the colour map nor the first labels
INSET = 0.58  # a contour above one half lies inside its label, so that both colours of a border show


class Outlines(NamedTuple):
    segments: np.ndarray  # each has a start and an end, in (x, y)
    colours: np.ndarray
    labels: Colouring | None = None

    def rimmed(self, width: float) -> Outlines:
        """For lines of this width: each gets a white rim on its inner side, to show on any colour."""
        along = self.segments[:, 1] - self.segments[:, 0]
        inward = along[:, ::-1] * [-1, 1] / np.maximum(np.hypot(*along.T), 1e-12)[:, None]
        rims = self.segments + RIM * width * inward[:, None]
        return self._replace(
            segments=np.concatenate([rims, self.segments]),
            colours=np.concatenate([np.ones_like(self.colours), self.colours]),
        )


def label_outlines(raster: Raster, labels: Colouring) -> Outlines:
    assert labels.values is not None
    assert labels.key is not None
    is_shown = np.array([*(name not in labels.hidden for name in labels.key), False])
    codes = labels.values.cat.codes.to_numpy()
    segments, owners = contours(raster, np.where(is_shown[codes], codes, -1), INSET, smooth=True)
    return Outlines(segments, label_colours(owners, labels.key.values()), labels)


def selection_outline(raster: Raster, selection: np.ndarray) -> Outlines:
    segments, owners = contours(raster, selection.astype(np.int8) - 1, 1 - INSET, smooth=False)
    return Outlines(segments, label_colours(owners, [SELECTED]))


def ring(centre: np.ndarray, radius: float) -> Outlines:
    turns = np.linspace(0, 2 * np.pi, 49)
    points = centre + radius * np.column_stack([np.cos(turns), np.sin(turns)])
    return Outlines(
        np.stack([points[:-1], points[1:]], axis=1), label_colours(np.zeros(len(turns) - 1, int), [SELECTED])
    )


def links(points: np.ndarray, radius: float) -> Outlines:
    """A ring around each point, and a line between the two of each pair."""
    pairs = points[: len(points) // 2 * 2].reshape(-1, 2, 2)
    segments = np.concatenate([pairs, *(ring(point, radius).segments for point in points)])
    return Outlines(segments, label_colours(np.zeros(len(segments), int), [SELECTED]))
