"""An embedding as colours, for the eye and for the segmenter."""

import numpy as np

from napari_strata.core import slots
from napari_strata.core.palette import MISSING

FIT_ROWS = 20_000  # enough for three axes and their percentiles


def embedding_colours(embedding: np.ndarray, like: np.ndarray | None = None) -> np.ndarray:
    """An embedding as red, green and blue. More than three dimensions give their principal components.

    Its three axes are turned and mirrored to come as near as they can to the colours ``like``.
    """
    known = slots.complete(embedding)
    colours = np.tile(np.array(MISSING, np.float32), (len(embedding), 1))
    if not known.any() or not embedding.shape[1]:
        return colours
    values = embedding[known]
    step = len(values) // FIT_ROWS + 1
    if values.shape[1] > 3:
        axes = np.linalg.eigh(np.cov(values[::step], rowvar=False))[1][:, :-4:-1]
        values = values @ (axes * np.sign(axes[np.abs(axes).argmax(axis=0), range(3)]))
    if like is not None:
        values = (values - values[::step].mean(axis=0)) / np.maximum(values[::step].std(axis=0), 1e-12)
        left, _, right = np.linalg.svd(values[::step].T @ like[known][::step, :3], full_matrices=False)
        values = values @ (left @ right)
    low, high = np.quantile(values[::step], [0.01, 0.99], axis=0)
    colours[known, : values.shape[1]] = np.clip((values - low) / np.where(high > low, high - low, 1), 0, 1)
    return colours
