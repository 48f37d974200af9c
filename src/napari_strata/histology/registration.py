"""Searches for the similarity transform under which a picture's detail agrees with the sites'.

A transform is a 3 × 3 matrix from a site's position to where its tissue now lies in the picture.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import product
from typing import Any

import numpy as np
from scipy import fft, ndimage

from napari_strata.histology.sites import Sites, orthonormal
from napari_strata.histology.tissue import tissue_mask
from napari_strata.numerics.parallel import parallel_map
from napari_strata.spatial.backdrop import Backdrop

ORIENTATIONS = [
    np.linalg.matrix_power([[0, -1], [1, 0]], turns) @ np.diag([1, sign]) for sign in (1, -1) for turns in range(4)
]
SPOT_BLUR = 0.2  # of the spacing: a spot is about half a spacing wide
COARSE = 0.3, 3  # the two smoothings of the coarse search, in steps between neighbours
COARSE_BLURS = 0.45, 1.4  # the same for the picture, in spacings
COARSE_WIDTH = 6  # of the sites' columns
SLACK = 1.7  # spacings by which the outermost site may move between one angle or scale and the next
WIDEST_STEP = 0.08  # radians, or log scale; a small section has few sites, and time for more steps
SMALLEST_GRID, LARGEST_GRID = 80, 144


class Agreement:
    """How much of the picture's local detail the sites' explains, in standard deviations above chance."""

    def __init__(self, sites: Sites, picture: Backdrop) -> None:
        self.sites, self.spacing = sites, sites.graph.spacing
        self.centre = (sites.xy.min(axis=0) + sites.xy.max(axis=0)) / 2
        self.radius = float(np.quantile(np.hypot(*(sites.xy - self.centre).T), 0.9))
        blur = SPOT_BLUR * self.spacing / picture.pixel_size
        pixels = ndimage.gaussian_filter(picture.pixels.astype(np.float32), blur, axes=(0, 1))
        step = max(int(blur), 1)
        pixels = pixels[step // 2 :: step, step // 2 :: step]
        reach = max(round(self.spacing / picture.pixel_size / step), 1)
        self._tissue = ndimage.maximum_filter(tissue_mask(pixels), 2 * reach + 1).astype(np.float32)
        self.picture = Backdrop(
            _decorrelated(pixels),
            picture.corner + (step // 2 + 0.5 - step / 2) * picture.pixel_size,
            step * picture.pixel_size,
        )

    def __call__(self, transform: np.ndarray) -> float:
        at = ((moved(transform, self.sites.xy) - self.picture.corner) / self.picture.pixel_size - 0.5).T[::-1]
        colours = [ndimage.map_coordinates(plane, at, order=1, mode="nearest") for plane in self.picture.pixels]
        detail = np.tanh(self.sites.detail(np.column_stack(colours)) * 2)
        detail -= detail.mean(axis=0)
        # Each product is judged by its own spread, so that a few sites on a sharp edge prove nothing.
        fine = self.sites.fine
        squares = np.square(fine.T @ detail) / (np.square(fine).T @ np.square(detail) + 1e-9)
        cover = ndimage.map_coordinates(self._tissue, at, order=0).mean()
        return float((squares.sum() - squares.size) / np.sqrt(2 * max(squares.size, 1)) * _on_tissue(cover))

    def refined(self, transform: np.ndarray, steps: Sequence[float]) -> tuple[float, np.ndarray]:
        """By a pattern search over shift, angle and scale, with these steps in spacings."""
        best = self(transform)
        for step in steps:
            for _ in range(4):
                start = best
                for nudge in step * self.spacing * np.eye(4):
                    for tried in (transform @ self._nudged(sign * nudge) for sign in (1, -1)):
                        if (score := self(tried)) > best:
                            best, transform = score, tried
                            break
                if best == start:
                    break
        return best, transform

    def apart(self, first: np.ndarray, second: np.ndarray) -> float:
        """How far the two put a site from each other, at most."""
        return float(np.hypot(*moved(first - second, self.sites.xy).T).max())

    def candidates(self, angles: tuple[float, float], scales: tuple[float, float], n: int) -> list[np.ndarray]:
        """The best on a coarse grid of these ranges, in every orientation. Each tries all shifts at once, by FFT."""
        extent = np.multiply(self.picture.pixels.shape[:0:-1], self.picture.pixel_size)
        reach = max(extent.max(), 2.2 * self.radius)
        size = fft.next_fast_len(int(np.clip(reach / self.spacing, SMALLEST_GRID, LARGEST_GRID)), real=True)
        cell, step = reach / size, min(SLACK * self.spacing / self.radius, WIDEST_STEP)
        planes = [*self._band_passed(), self._tissue]
        of_sites = [self._spectra(orientation, cell, size) for orientation in ORIENTATIONS]
        middle, grid = (
            self.picture.corner + extent / 2,
            (np.indices((size, size))[::-1].reshape(2, -1).T - size // 2) * cell,
        )

        def search(angle_and_scale: tuple[float, float]) -> list[tuple[float, np.ndarray]]:
            linear = _linear(*angle_and_scale)
            at = ((grid @ linear.T + middle - self.picture.corner) / self.picture.pixel_size - 0.5).T[::-1]
            warped = np.array([ndimage.map_coordinates(plane, at, order=1) for plane in planes]).reshape(-1, size, size)
            spectra, sums = fft.rfft2(warped[:-1]), fft.rfft2([np.square(warped[:-1]).sum(axis=0), warped[-1]])
            found = []
            for orientation, (values, cover) in zip(ORIENTATIONS, of_sites, strict=True):
                products = fft.irfft2(values[:, None] * spectra, (size, size))
                energy, on_tissue = fft.irfft2(cover * sums, (size, size))
                scores = np.einsum("abij,abij->ij", products, products) / (energy + 0.3) * _on_tissue(on_tissue)
                shift = grid[scores.argmax()]
                found.append((scores.max(), about(self.centre, linear @ orientation, middle + linear @ shift)))
            return found

        pairs = list(product(_spaced(np.radians(angles), step), _spaced(np.log(scales), step)))
        ranked = sorted((each for found in parallel_map(search, pairs) for each in found), key=lambda each: -each[0])
        return list(self._distinct((transform for _, transform in ranked), n))

    def _distinct(self, transforms: Iterator[np.ndarray], n: int) -> list[np.ndarray]:
        kept: list[np.ndarray] = []
        for transform in transforms:
            if len(kept) < n and all(self.apart(transform, other) > 2 * self.spacing for other in kept):
                kept.append(transform)
        return kept

    def _band_passed(self) -> np.ndarray:
        """Flattened, so that fiducials and the tissue's edge do not drown what is inside it."""
        near, far = (
            ndimage.gaussian_filter(self.picture.pixels, blur * self.spacing / self.picture.pixel_size, axes=(1, 2))
            for blur in COARSE_BLURS
        )
        sizes = np.abs(near - far)
        usual = [np.median(plane[plane >= plane.mean()]) + 1e-6 for plane in sizes]  # however much of it is glass
        return np.asarray(np.tanh((near - far) / np.reshape(usual, (-1, 1, 1)) * 2), np.float32)

    def _spectra(self, orientation: np.ndarray, cell: float, size: int) -> tuple[np.ndarray, np.ndarray]:
        """Of the sites' detail and of their presence, conjugated for correlating."""
        values = orthonormal(self.sites.detail(self.sites.values[:, :COARSE_WIDTH], *COARSE))
        values = np.column_stack([values, np.full(len(values), 1 / len(values))])
        at, planes = (
            (self.sites.xy - self.centre) @ orientation.T / cell,
            np.zeros((size, size, values.shape[1]), np.float32),
        )
        for corner in product((0, 1), repeat=2):
            pixel = np.floor(at).astype(int) + corner
            np.add.at(planes, tuple(pixel.T[::-1] % size), values * (1 - np.abs(at - pixel)).prod(axis=1)[:, None])
        spectra = fft.rfft2(np.moveaxis(planes, 2, 0)).conj()
        return spectra[:-1], spectra[-1]

    def _nudged(self, nudge: np.ndarray) -> np.ndarray:
        return about(self.centre, _linear(*nudge[2:] / self.radius), self.centre + nudge[:2])


def _on_tissue(cover: Any) -> Any:
    """A weight, from the share of the sites that lie on tissue. Its edge alone fits in many places."""
    return 0.2 + 0.8 * np.minimum(cover / 0.85, 1) ** 2


def _decorrelated(pixels: np.ndarray) -> np.ndarray:
    """Planes of brightness and two of hue, each in units of its spread."""
    flat = pixels.reshape(-1, 3) - pixels.mean(axis=(0, 1))
    variances, axes = np.linalg.eigh(flat.T @ flat / len(flat))
    is_used = variances > 0.01  # a grey picture has no hue
    planes = (flat @ axes[:, is_used | (variances == variances.max())]).T
    return np.asarray(planes / (planes.std(axis=1, keepdims=True) + 1e-6), np.float32).reshape(-1, *pixels.shape[:2])


def moved(transform: np.ndarray, xy: np.ndarray) -> np.ndarray:
    return np.asarray(xy @ transform[:2, :2].T + transform[:2, 2])


def _linear(angle: float, log_scale: float) -> np.ndarray:
    return np.asarray(np.exp(log_scale) * np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]]))


def about(centre: np.ndarray, linear: np.ndarray, goal: np.ndarray) -> np.ndarray:
    """The transform with this linear part that takes the centre to the goal."""
    return np.vstack([np.column_stack([linear, goal - linear @ centre]), [0, 0, 1]])


def _spaced(limits: np.ndarray, step: float) -> np.ndarray:
    low, high = limits
    edges = np.linspace(low, high, int(np.ceil((high - low) / step)) + 1)
    return np.asarray((edges[1:] + edges[:-1]) / 2)
