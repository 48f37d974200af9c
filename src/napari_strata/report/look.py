"""How colourings are laid out and drawn. The canvas and the figures share it, so that they agree."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from napari_strata.core.notes import listed
from napari_strata.io.scene import Scene
from napari_strata.report.colouring import Colouring, number_colouring

MOST_PANELS = 9  # each is then a third of the canvas across
CELL_SIZE = 0.7  # of a spot, for cells that were placed among them
TINTS = {2: ("#ff00ff", "#00ff00"), 3: ("#ff0000", "#00ff00", "#0000ff")}  # magenta and green suit colour-blind eyes


@dataclass(frozen=True)
class Look:
    genes_as: str = "panels"  # or "blend", or "score"
    limits: tuple[float, float] | None = None  # of the numbers in the unit of `adjustable`, in place of their own
    hides_zeros: bool = False
    histology_opacity: float = 0.6  # at full strength, eosin outshines the spots
    spot_opacity: float = 1  # with any less, eosin tints the spots and they no longer match the legend
    spot_size: float = 1
    filled: bool = False
    outlined: bool = False
    follows_histology: bool = False  # the outlines
    hidden: frozenset[tuple[str, str]] = frozenset()  # a colouring's name, and one of its labels

    def diameter(self, scene: Scene, panel: Colouring) -> float:
        return self.spot_size * (scene.drawn_diameter if panel.xy is None else CELL_SIZE * scene.spot_diameter)

    def hidden_in(self, name: str) -> frozenset[str]:
        return frozenset(label for owner, label in self.hidden if owner == name)


def genes_among(colourings: Sequence[Colouring]) -> list[Colouring]:
    """And the shares of cell types, which are blended and scored alike."""
    return [each for each in colourings if each.subject and each.subject.kind in ("gene", "share")]


def ways_to_show_genes(colourings: Sequence[Colouring]) -> list[str]:
    """Those that suit this many, the default first. One gene leaves nothing to choose."""
    n_genes = len(genes_among(colourings))
    suits = {"panels": len(colourings) <= MOST_PANELS, "blend": n_genes in TINTS, "score": True}
    return [way for way, is_suited in suits.items() if is_suited and n_genes > 1]


def panels_of(colourings: Sequence[Colouring], look: Look) -> list[Colouring]:
    """One colouring for each panel."""
    panels, genes = list(colourings), genes_among(colourings)
    if (ways := ways_to_show_genes(colourings)) and (
        way := look.genes_as if look.genes_as in ways else ways[0]
    ) != "panels":
        together = _blend(genes) if way == "blend" else _score(genes)
        panels = [together if each is genes[0] else each for each in panels if each not in genes[1:]]
    panels = panels[:MOST_PANELS]
    ranged = adjustable(panels)

    def styled(colouring: Colouring) -> Colouring:
        if colouring.parts:
            return replace(colouring, parts=tuple(map(styled, colouring.parts)))
        if colouring.key is not None and (hidden := look.hidden_in(colouring.name)):
            return replace(colouring, hidden=hidden)
        if colouring.limits and ranged and (look.limits or look.hides_zeros):
            limits = look.limits if look.limits and colouring.unit == ranged.unit else colouring.limits
            return replace(colouring, limits=limits, hides_zeros=look.hides_zeros)
        return colouring

    return list(map(styled, panels))


def adjustable(panels: Sequence[Colouring]) -> Colouring | None:
    """The numbers that a range or a threshold is set for: the last on show."""
    return next((scale for panel in reversed(panels) for scale in reversed(panel.scales)), None)


def rows_and_columns(n_panels: int, tissue: np.ndarray, room: np.ndarray) -> tuple[int, int]:
    """The grid in which the tissue is largest. Both sizes are a width and a height."""
    grids = [(-(-n_panels // columns), columns) for columns in range(n_panels, 0, -1)]
    rows, _ = max(grids, key=lambda grid: (room / tissue / grid[::-1]).min())
    return rows, -(-n_panels // rows)


def _blend(genes: Sequence[Colouring]) -> Colouring:
    parts = tuple(replace(gene, tint=tint) for gene, tint in zip(genes, TINTS[len(genes)], strict=True))
    return Colouring(" + ".join(gene.title for gene in genes), parts=parts)


def _score(genes: Sequence[Colouring]) -> Colouring:
    """Each gene is scaled first, or the most abundant would decide."""
    values = (gene.values for gene in genes if gene.values is not None)
    total = np.asarray(sum((each - each.mean()) / (each.std() or 1) for each in values))
    return number_colouring(
        f"Score of {listed([gene.title for gene in genes])}", total / len(genes), unit="mean z-score"
    )
