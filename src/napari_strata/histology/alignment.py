"""Checks where a picture lies under its spots, and finds where it belongs."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal

import numpy as np
from numpy.typing import ArrayLike

from napari_strata.core.errors import StrataError
from napari_strata.core.notes import note
from napari_strata.core.progress import report
from napari_strata.histology.pictured import Pictured
from napari_strata.histology.registration import Agreement, about, moved
from napari_strata.histology.sites import Measures
from napari_strata.histology.tissue import tissue_mask
from napari_strata.io.histology import place_image
from napari_strata.io.images import corners_of
from napari_strata.numerics.parallel import parallel_map, serial_blas

if TYPE_CHECKING:
    from anndata import AnnData

ANGLES, EVERY_ANGLE, SCALES = (-12, 12), (-45, 45), (0.77, 1.3)  # around each of the eight orientations
TILES_ACROSS = 44, 130, 300  # for cells: the search, and then ever finer corrections
N_CANDIDATES, N_FINALISTS = 40, 4
PIXELS_PER_SPACING, LONGEST_SIDE = 10, 1600
WIDEST = 2  # times the section's own size; a larger slide is searched only around its tissue or the spots
LEAST_SCORE, LEAST_LEAD = 18, 1.8  # wrong placements of real sections reached 13
SAME_PLACE = 0.7  # spacings, on average; Space Ranger's own placements are off by up to 0.4
FEWEST_SITES = 50
WEAK = "Too little detail in the picture and the counts agrees to tell where the picture belongs"


@dataclass(frozen=True)
class PlacementCheck:
    """What `check_placement` found: a ``verdict``, its ``summary`` in words, and the best ``placement``."""

    verdict: Literal["right", "wrong", "unclear"]
    summary: str
    placement: np.ndarray
    library: str


@serial_blas
def check_placement(section: AnnData, *, library: str | None = None) -> PlacementCheck:
    """Tell whether the picture lies right, by whether its local detail agrees with that of the counts.

    Parameters
    ----------
    section
        It is not changed.
    library
        Which of several pictures.

    Returns
    -------
    The ``verdict`` is "right", "unclear", or "wrong", when ``placement`` is a clearly better one for `place_image`.

    Examples
    --------
    >>> strata.check_placement(strata.simulate_section(n_spots=900, n_genes=100)).verdict
    'right'
    """
    search = _Search(section, library)
    return search.judged(search.pictured.histology.placement if search.lies_right() else search.best(ANGLES))


@serial_blas
def align_image(section: AnnData, *, library: str | None = None, landmarks: ArrayLike | None = None) -> np.ndarray:
    """Move the picture to where it belongs: turned, mirrored, shifted, scaled and rotated.

    Spots are matched by their counts, and cells by their density too, so a picture needs no alignment to begin with.
    Where the evidence is weak, a `StrataWarning` says so and the picture stays. So does one that lies within a spot of
    the best place, and if that holds of the place that it came with, it goes back there.

    Parameters
    ----------
    section
        The matrix goes to the picture's ``placement``, as in `place_image`.
    library
        Which of several pictures.
    landmarks
        In place of the search: three or more pairs of (x, y), in the coordinates. Each pair is where a feature of the
        picture now lies, and where it belongs among the spots.

    Returns
    -------
    The 3 × 3 matrix that takes the picture's full-resolution (x, y, 1) to the coordinates.

    Examples
    --------
    >>> section = strata.simulate_section(n_spots=900, n_genes=100)
    >>> strata.place_image(section, [[-1, 0, 4000], [0, 1, 0], [0, 0, 1]])
    >>> float(strata.align_image(section)[0, 0].round(1))
    1.0
    """
    if landmarks is not None:
        pictured = Pictured.of(section, library)
        library, placement = pictured.library, fitted_to(landmarks) @ pictured.histology.placement
    else:
        search = _Search(section, library)
        best = search.best(ANGLES)
        check = search.judged(search.best(EVERY_ANGLE) if best is None else best)
        if check.verdict == "unclear":
            note(f"{WEAK}, so it stays. Give three or more pairs of landmarks.")
        library, placement = check.library, check.placement
    place_image(section, placement, library=library)
    return placement


def fitted_to(landmarks: ArrayLike) -> np.ndarray:
    """The similarity, mirrored or not, that best takes each pair's first point to its second (Umeyama 1991)."""
    pairs = np.asarray(landmarks, float)
    if pairs.ndim != 3 or pairs.shape[1:] != (2, 2) or len(pairs) < 3 or not np.isfinite(pairs).all():
        raise StrataError("Landmarks are three or more pairs of (x, y): in the picture, and then among the spots.")
    middles = pairs.mean(axis=0)
    here, there = np.moveaxis(pairs - middles, 1, 0)
    left, sizes, right = np.linalg.svd(there.T @ here)
    if not sizes[1] > 1e-3 * sizes[0]:
        raise StrataError("The landmarks lie on one line, which cannot tell a mirror image; spread them out.")
    return about(middles[0], left @ right * sizes.sum() / np.square(here).sum(), middles[1])


class _Search:
    def __init__(self, section: AnnData, library: str | None) -> None:
        report("Comparing the picture with the counts")
        self.pictured = Pictured.of(section, library)
        self._measures = Measures.of(section, self.pictured.graph)
        self._sites = self._measures.sites(TILES_ACROSS[0])
        self._has_evidence = len(self._sites.xy) >= FEWEST_SITES and self._sites.fine.shape[1] > 0

    def lies_right(self) -> bool:
        """Quickly: the evidence is strong as it lies, and no small move takes it far."""
        agreement = self._agreement(self.pictured.histology.placement, margin=0.1)
        if agreement is None or agreement(np.eye(3)) < LEAST_SCORE:
            return False
        score, transform = agreement.refined(np.eye(3), (1, 0.5, 0.25))
        rivals = (
            agreement(about(agreement.centre, np.eye(2), agreement.centre + step))
            for step in 3 * agreement.spacing * np.array([[1, 0], [0, 1], [-1, 0], [0, -1]])
        )
        return self._are_alike(np.eye(3), transform) and score > LEAST_LEAD * max(rivals)

    def best(self, angles: tuple[float, float]) -> np.ndarray | None:
        """A placement, if one stands out: near where the picture lies, or else once its tissue is laid on the spots."""
        report("Searching for the picture's place")
        for start in (self.pictured.histology.placement, self._by_outline()):
            agreement = None if start is None else self._agreement(start, WIDEST)
            if start is not None and agreement and (transform := _clear_winner(agreement, angles)) is not None:
                return self._polished(np.linalg.solve(transform, start))
        return None

    def judged(self, best: np.ndarray | None) -> PlacementCheck:
        now, library = self.pictured.histology.placement, self.pictured.library
        if best is None:
            return PlacementCheck("unclear", f"{WEAK}.", now, library)
        best = np.eye(3) if self._are_alike(np.eye(3), np.linalg.inv(best)) else best
        if self._are_alike(np.eye(3), change := now @ np.linalg.inv(best)):
            kept = best if np.array_equal(best, np.eye(3)) else now
            return PlacementCheck("right", "The picture lies right: its detail agrees with the counts.", kept, library)
        return PlacementCheck("wrong", f"The picture seems to lie {self._in_words(change)}.", best, library)

    def _agreement(self, placement: np.ndarray, margin: float, across: int = TILES_ACROSS[0]) -> Agreement | None:
        """With the part of the picture that lies within so many times the section's size of the spots."""
        sites, histology = (
            self._sites if across == TILES_ACROSS[0] else self._measures.sites(across),
            self.pictured.histology,
        )
        corners = (placement @ corners_of(np.divide(histology.pixels.shape[:2], histology.scale)))[:2]
        reach = margin * np.ptp(sites.xy, axis=0).max()
        low, high = (
            np.maximum(corners.min(axis=1), sites.xy.min(axis=0) - reach),
            np.minimum(corners.max(axis=1), sites.xy.max(axis=0) + reach),
        )
        if not self._has_evidence or (high - low).min() < 4 * sites.graph.spacing:
            return None
        side = int(min(PIXELS_PER_SPACING * (high - low).max() / sites.graph.spacing, LONGEST_SIDE))
        scene = replace(self.pictured.scene, histologies=(replace(histology, placement=placement),))
        return None if (picture := scene.backdrop(side, (low, high))) is None else Agreement(sites, picture)

    def _by_outline(self) -> np.ndarray | None:
        """The placement that gives the picture's tissue the middle and the spread of the spots."""
        histology = self.pictured.histology
        step = max(histology.pixels.shape) // 300 + 1
        pixels = np.atleast_3d(histology.pixels[::step, ::step]).astype(np.float32)
        if len(at := np.argwhere(tissue_mask(pixels))) < FEWEST_SITES:
            return None
        tissue, xy = moved(histology.placement, at[:, ::-1] * step / histology.scale), self._sites.xy
        zoom = np.sqrt(xy.var(axis=0).sum() / tissue.var(axis=0).sum())
        return np.asarray(about(tissue.mean(axis=0), zoom * np.eye(2), xy.mean(axis=0)) @ histology.placement)

    def _polished(self, placement: np.ndarray) -> np.ndarray:
        for across in () if self._measures.are_sites else TILES_ACROSS[1:]:
            if (agreement := self._agreement(placement, 0.05, across)) is not None:
                score, transform = agreement.refined(np.eye(3), (0.6, 0.3, 0.15))
                placement = np.linalg.solve(transform, placement) if score > LEAST_SCORE else placement
        return placement

    def _are_alike(self, first: np.ndarray, second: np.ndarray) -> bool:
        return self._distance(first - second) < SAME_PLACE * self._sites.graph.spacing

    def _distance(self, difference: np.ndarray) -> float:
        return float(np.hypot(*moved(difference, self._sites.xy).T).mean())

    def _in_words(self, change: np.ndarray) -> str:
        zoom, angle = (
            abs(determinant := np.linalg.det(change)) ** 0.5,
            np.degrees(np.arctan2(change[1, 0], change[0, 0])),
        )
        distance, microns = self._distance(change - np.eye(3)), self.pictured.scene.microns
        ways = ["mirrored"] if determinant < 0 else [f"turned by {abs(angle):.0f}°"] * bool(abs(angle) > 2)
        ways += [f"{zoom:.2f} times too large" if zoom > 1 else f"{1 / zoom:.2f} times too small"] * bool(
            abs(zoom - 1) > 0.03
        )
        off = f"{distance * microns:,.0f} µm" if microns else f"{distance / self.pictured.graph.spacing:.1f} spots"
        return " and ".join(ways) or f"{off} off"


def _clear_winner(agreement: Agreement, angles: tuple[float, float]) -> np.ndarray | None:
    """Many coarse candidates are improved a little, and the best few to the end."""

    def improved(transforms: list[np.ndarray], *steps: float) -> list[tuple[float, np.ndarray]]:
        return sorted(parallel_map(lambda each: agreement.refined(each, steps), transforms), key=lambda each: -each[0])

    rough = improved([np.eye(3), *agreement.candidates(angles, SCALES, N_CANDIDATES)], 0.5)
    (score, best), *others = improved([transform for _, transform in rough[:N_FINALISTS]], 0.5, 0.25, 0.12, 0.06)
    rivals = [other for other, transform in others + rough if agreement.apart(best, transform) > agreement.radius / 2]
    return best if score > max(LEAST_SCORE, LEAST_LEAD * max(rivals, default=0)) else None
