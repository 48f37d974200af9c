"""Tells tissue from glass."""

import numpy as np

from napari_strata.io.images import BLACK, is_stain

GLASS = 0.3  # of the tissue's saturation; a paler class with more than this is pale tissue
GREY, STAINED = 0.02, 0.06  # the saturation of no stain, and of a faint one


def tissue_mask(pixels: np.ndarray) -> np.ndarray:
    """Stained tissue has colour where glass is grey; in a dark or grey picture it differs from the ground."""
    from skimage.filters import threshold_otsu

    brightness = pixels.mean(axis=2)
    if not is_stain(pixels):
        return np.asarray(brightness > threshold_otsu(brightness) / 3)
    stain = np.ptp(pixels, axis=2) / (pixels.max(axis=2) + 1) * (brightness > 3 * BLACK)
    if stain.max() < GREY:
        return np.asarray(brightness < threshold_otsu(brightness))
    strong = stain > threshold_otsu(stain)
    weak_is_glass = stain[~strong].mean() < GLASS * stain[strong].mean()  # where all is tissue, Otsu cuts it in two
    return np.asarray(stain > (stain[~strong].mean() + threshold_otsu(stain)) / 2 if weak_is_glass else stain > STAINED)


def optical_density(pixels: np.ndarray) -> np.ndarray:
    """How much light the stain takes, which adds up over layers of tissue. The brightest pixels are glass."""
    brightness = pixels.mean(axis=2) + 1
    return np.asarray(np.log(np.quantile(brightness[::4, ::4], 0.98) / brightness).clip(0))
