"""Faults planted in a section's picture and counts. The benchmarks use these too."""

import numpy as np
from PIL import Image
from scipy import ndimage, sparse
from scipy.spatial import KDTree

from napari_strata.io.scene import scene_of
from napari_strata.spatial.spacing import spot_spacing


def misplaced(section, orientation, rng):
    """A copy whose picture's own pixels are turned, mirrored, rotated, scaled and shifted.

    Also returns the placement that puts it right. Nothing in the copy tells where the picture lay.
    """
    (histology,), section = scene_of(section).histologies, section.copy()
    pixels, angle, zoom = (
        histology.pixels,
        np.radians(rng.uniform(-10, 10) + 90 * orientation),
        1.25 ** rng.uniform(-1, 1),
    )
    linear = (
        zoom
        * np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
        * [1, 1 - 2 * (orientation > 3)]
    )
    middle, side = np.array(pixels.shape[1::-1]) / 2, int(1.5 * max(pixels.shape))
    goal = side / 2 + rng.uniform(-0.1, 0.1, 2) * pixels.shape[1]
    back = np.linalg.inv(np.vstack([np.column_stack([linear, goal - linear @ middle]), [0, 0, 1]]))
    moved = Image.fromarray(pixels).transform(
        (side, side),
        Image.Transform.AFFINE,
        tuple(back[:2].flat),
        Image.Resampling.BILINEAR,
        fillcolor=tuple(pixels[0, 0]),
    )
    library = section.uns["spatial"][histology.library]
    library["images"] = {"hires": np.asarray(moved)}
    library["scalefactors"] = dict(library["scalefactors"], tissue_hires_scalef=histology.scale)
    to_pixels = np.diag([histology.scale, histology.scale, 1])
    return section, np.linalg.inv(to_pixels) @ back @ to_pixels


def error_in_diameters(section, found, right):
    """For each spot: how far the tissue that belongs under it lies from it."""
    xy = np.column_stack([section.obsm["spatial"], np.ones(section.n_obs)])
    return np.linalg.norm(xy @ (found @ np.linalg.inv(right) - np.eye(3)).T, axis=1) / scene_of(section).spot_diameter


def with_artefacts(section, rng):
    """A copy with a tear, a fold, a dried-out patch and a missing corner, and each spot's true kind."""
    (histology,), section = scene_of(section).histologies, section.copy()
    xy, pixels = np.asarray(section.obsm["spatial"], float), histology.pixels.astype(float)
    spacing, glass = spot_spacing(xy), np.quantile(pixels.reshape(-1, 3), 0.97, axis=0)
    places = (np.moveaxis(np.indices(pixels.shape[:2])[::-1], 0, 2) + 0.5) / histology.scale
    inner = xy[KDTree(xy).query_ball_point(xy, 3.5 * spacing, return_length=True) >= 34]
    centres = [inner[rng.integers(len(inner))]]
    for _ in range(2):
        centres.append(inner[KDTree(centres).query(inner)[0].argmax()])
    direction = np.exp(1j * rng.uniform(0, np.pi))

    def within(kind, at, margin=0.0):
        if kind == "glass":
            return at[..., 0] > np.quantile(xy[:, 0], 0.96) + margin * spacing
        offset = (at - centres[["tear", "fold", "dried out"].index(kind)]) @ [1, 1j] / direction / spacing
        length, width = (2.5, 2.5) if kind == "dried out" else (4, 0.9)
        return (np.abs(offset.real) < length - margin) & (np.abs(offset.imag) < width - margin)

    truth, kept = np.full(len(xy), "none", object), np.ones(len(xy))
    for kind, factor in {"dried out": 0.15, "fold": 1.8, "tear": 0.1, "glass": 0.1}.items():
        truth[within(kind, xy, -0.4)], truth[within(kind, xy, 0.3)], kept[within(kind, xy)] = None, kind, factor
        area = within(kind, places)
        pixels[area] = {"fold": pixels[area] ** 2 / glass, "dried out": pixels[area]}.get(kind, glass)
    counts = sparse.csr_matrix(section.X, dtype=np.float32)
    factors, whole = np.repeat(kept, np.diff(counts.indptr)), counts.data.astype(int)
    counts.data = (whole * (factors // 1) + rng.binomial(whole, factors % 1)).astype(np.float32)
    section.X = counts
    library = section.uns["spatial"][histology.library]
    library["images"] = {"hires": pixels.clip(0, 255).astype(np.uint8)}
    library["scalefactors"] = dict(library["scalefactors"], tissue_hires_scalef=histology.scale)
    return section, truth


def stained_cells(xy, size, rng):
    """A simulated H&E of these cells, one pixel to a unit: a nucleus for four in five, and as many of other cells."""
    seen = np.vstack([xy[rng.random(len(xy)) < 0.8], xy[::4] + rng.normal(0, size / 60, xy[::4].shape)])
    nuclei = np.histogram2d(*seen.T[::-1], size, [[0, size]] * 2)[0]
    tissue, dark = (ndimage.gaussian_filter(nuclei, blur)[..., None] for blur in (size / 100, 1.2))
    eosin = np.where(tissue > 0.15 * tissue.mean(), [225, 160, 200], [245, 245, 245])
    return (eosin * np.exp(-dark * [5, 7, 3]) + rng.normal(0, 4, eosin.shape)).clip(0, 255).astype(np.uint8)
