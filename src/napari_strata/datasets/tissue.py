"""The anatomy of the simulated section: curved layers with a tumour, and an H&E-like picture of them."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import ndimage

DOMAINS = ("Layer 1", "Layer 2", "Layer 3", "Layer 4", "White matter", "Tumour")
OUTSIDE = -1  # no domain's number
LAYER_DEPTHS = (0.33, 0.46, 0.58, 0.71)  # uneven, so that the layers differ in thickness
WIDTH, HEIGHT = 1.25, 1.0  # of the slide, in units of its height
TISSUE_AREA = 0.676  # what the outline encloses, which gives the step for a number of spots
PITCH = 100.0  # between spots, in µm; one pixel of the coordinates is 1 µm
SPOT_DIAMETER = 55.0  # Visium's, in µm
PICTURE_HEIGHT = 800  # shows the layers' texture, and is painted in a moment

_STAIN = np.array(
    [(238, 190, 212), (222, 160, 198), (232, 172, 196), (214, 150, 190), (240, 178, 186), (188, 120, 178)]
)
_NUCLEI = np.array([0.004, 0.035, 0.014, 0.026, 0.008, 0.075])  # for each pixel
_GLASS, _HAEMATOXYLIN = np.array([246, 244, 247]), np.array([78, 40, 120])


def domain_at(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """The number of the domain at each place on the slide, or `OUTSIDE`."""
    across, down = (x - 0.6) / 0.53, (y - 0.5) / 0.42
    angle = np.arctan2(down, across)
    inside = np.hypot(across, down) < 1 + 0.07 * np.sin(3 * angle + 0.6) + 0.04 * np.cos(5 * angle)
    inside &= np.hypot(x - 0.12, y - 0.78) > 0.2  # a notch, so that no flip or turn maps the tissue onto itself
    depth = y - 1.1 * (x - 0.55) ** 2 + 0.015 * np.sin(14 * x) + 0.09
    turn = np.arctan2(y - 0.42, x - 0.86)
    tumour = np.hypot(x - 0.86, y - 0.42) < 0.14 + 0.012 * np.sin(3 * turn) + 0.008 * np.cos(7 * turn)
    return np.where(inside, np.where(tumour, len(DOMAINS) - 1, np.digitize(depth, LAYER_DEPTHS)), OUTSIDE)


class Tissue:
    """About ``n_spots`` spots on a hexagonal lattice, with their true domains."""

    def __init__(self, n_spots: int) -> None:
        step = np.sqrt(TISSUE_AREA / n_spots / (np.sqrt(3) / 2))
        rows, columns = np.indices((int(HEIGHT / step * 2 / np.sqrt(3)), int(WIDTH / step))).reshape(2, -1)
        columns = 2 * columns + rows % 2
        places = np.column_stack([columns / 2, rows * np.sqrt(3) / 2]) * step
        domains = domain_at(*places.T)
        inside = domains != OUTSIDE
        self.slide_height = PITCH / step
        self.xy = places[inside] * self.slide_height
        self.grid = np.column_stack([rows, columns])[inside]
        self.domains = domains[inside]

    def libraries(self, seed: int) -> dict[str, Any]:
        """The histology as scanpy keeps it in ``uns["spatial"]``."""
        factors = {
            "tissue_hires_scalef": PICTURE_HEIGHT / self.slide_height,
            "spot_diameter_fullres": SPOT_DIAMETER,
            "microns_per_pixel": 1.0,
        }
        return {"simulated": {"images": {"hires": _stained(seed)}, "scalefactors": factors}}


def _stained(seed: int) -> np.ndarray:
    rng = np.random.default_rng(seed)
    y, x = (np.indices((PICTURE_HEIGHT, int(PICTURE_HEIGHT * WIDTH)), dtype=np.float32) + 0.5) / PICTURE_HEIGHT
    domains = domain_at(x, y)
    inside = (domains != OUTSIDE)[..., None]
    fibres = ndimage.gaussian_filter(rng.standard_normal(x.shape), (1, 3))[..., None]
    nuclei = ndimage.gaussian_filter((rng.random(x.shape) < _NUCLEI[domains]).astype(float), 0.9)[..., None]
    cover = np.minimum(nuclei * 4.5, 0.9)
    tissue = (_STAIN[domains] + 40 * fibres) * (1 - cover) + _HAEMATOXYLIN * cover
    return np.asarray(np.where(inside, tissue, _GLASS).clip(0, 255), dtype=np.uint8)
