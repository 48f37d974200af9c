"""Tells tissue from glass."""

import numpy as np

GLASS = 0.3  # of the tissue's saturation; a paler class with more than this is pale tissue
DARK, GREY, STAINED = 80, 0.02, 0.06  # the brightness of fluorescence; the saturation of no stain, and of a faint one


def tissue_mask(pixels: np.ndarray) -> np.ndarray:
    """Stained tissue has colour where glass is grey; in a dark or grey picture it differs from the ground."""
    from skimage.filters import threshold_otsu

    brightness = pixels.mean(axis=2)
    if np.median(brightness) < DARK:
        return np.asarray(brightness > threshold_otsu(brightness) / 3)
    stain = np.ptp(pixels, axis=2) / (pixels.max(axis=2) + 1)
    if stain.max() < GREY:
        return np.asarray(brightness < threshold_otsu(brightness))
    strong = stain > threshold_otsu(stain)
    weak_is_glass = stain[~strong].mean() < GLASS * stain[strong].mean()  # where all is tissue, Otsu cuts it in two
    return np.asarray(stain > (stain[~strong].mean() + threshold_otsu(stain)) / 2 if weak_is_glass else stain > STAINED)
