"""Figures of a section, as files."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from napari_strata.core import slots
from napari_strata.core.errors import StrataError, require_choice
from napari_strata.core.labelling import labels_of
from napari_strata.embeddings.rgb import embedding_colours
from napari_strata.histology.following import outline_raster
from napari_strata.io.files import PathLike
from napari_strata.io.scene import scene_of
from napari_strata.io.writing import writing
from napari_strata.report.catalogue import Catalogue
from napari_strata.report.cell_types import BY_DOMAIN, heat_map, types_by_domain
from napari_strata.report.colouring import Subject
from napari_strata.report.drawing import Page, figure_of
from napari_strata.report.look import MOST_PANELS, Look, panels_of, ways_to_show_genes
from napari_strata.report.outlines import label_outlines
from napari_strata.spatial.backdrop import Backdrop
from napari_strata.spatial.raster import Raster

if TYPE_CHECKING:
    from anndata import AnnData
    from matplotlib.figure import Figure


def write_figure(
    section: AnnData,
    name: str | Sequence[str],
    path: PathLike,
    *,
    continuous: bool = False,
    genes_as: str = "panels",
    outlines: str | None = None,
    follow_histology: bool = False,
    titles: Sequence[str] | None = None,
    width: float = Page.width,
    height: float | None = None,
    dpi: int = Page.dpi,
    background: str = Page.background,
) -> None:
    """Save a figure of the coloured spots on the histology, with a panel for each name.

    Parameters
    ----------
    section
        It is not changed.
    name
        A column, an embedding or a gene, or a list of them. After a mapping, also a type, for its share;
        ``"strata_proportions"``, for pies; or ``"GENE (imputed)"``. ``"strata_types_by_domain"`` by itself gives the
        heat map of `types_by_domain`, for the labelling in ``outlines``.
    path
        Its suffix chooses PNG, SVG or PDF.
    continuous
        Fill the gaps between the spots, as is always done above 100,000 of them.
    genes_as
        ``"panels"``; ``"blend"``, for two or three genes or types; or ``"score"``, the mean of their z-scores.
    outlines
        A labelling whose borders are drawn over every panel.
    follow_histology
        Let those follow edges in the picture between the spots.
    titles
        One for each panel, in place of the names.
    width, height
        In mm. By default the height is what the panels need.
    dpi
        Pixels per inch.
    background
        Any colour that Matplotlib knows, or ``"transparent"``.

    Examples
    --------
    >>> section = strata.simulate_section(n_spots=200)
    >>> strata.write_figure(section, ["domain", "Gene1"], "figure.pdf", outlines="domain")
    """
    require_choice("genes_as", genes_as, ("panels", "blend", "score"))
    page = Page(width, height, dpi, background, [titles] if isinstance(titles, str) else titles)
    names = [name] if isinstance(name, str) else list(name)
    if names == [BY_DOMAIN]:
        save_figure(heat_map(types_by_domain(section, outlines)), path, dpi)
        return
    catalogue, scene, look = Catalogue(section), scene_of(section), Look(genes_as, filled=continuous)
    colourings = [catalogue.by_name(each) for each in names]
    panels = panels_of(colourings, look)
    if genes_as != "panels" and genes_as not in ways_to_show_genes(colourings):
        raise StrataError(
            f"genes_as={genes_as!r} does not suit these names; a blend needs 2 or 3 genes, a score 2 or more."
        )
    if not colourings or (genes_as == "panels" and len(colourings) > MOST_PANELS):
        raise StrataError(f"A figure has 1 to {MOST_PANELS} panels, not {len(colourings)}; give another list of names.")
    if page.titles is not None and len(page.titles) != len(panels):
        raise StrataError(f"There are {len(page.titles)} titles for {len(panels)} panels; give one for each.")
    borders = None
    if outlines is not None:
        labels_of(section, outlines)  # refuses what is no labelling
        borders = label_outlines(
            outline_raster(scene, follows_histology=follow_histology), catalogue.colouring(Subject("labels", outlines))
        )
    save_figure(figure_of(scene, panels, look, borders, page), path, dpi)


def embedding_picture(section: AnnData, key: str) -> Backdrop:
    """Paint an embedding as RESEPT does, as a continuous picture.

    Parameters
    ----------
    section
        It is not changed.
    key
        An ``obsm`` entry.

    Returns
    -------
    ``pixels`` in red, green, blue and alpha, rows × columns × 4. The top left ``corner`` and the ``pixel_size`` are
    in the section's coordinates, as its histology's are.

    Examples
    --------
    >>> section = strata.simulate_section(n_spots=200)
    >>> strata.embedding_picture(section, "noise_0.3").pixels.shape[2]
    4
    """
    return Raster(scene_of(section).xy).picture(embedding_colours(slots.embedding(section, key)), smooth=True)


def save_figure(figure: Figure, path: PathLike, dpi: int = Page.dpi) -> None:
    require_choice("the figure's suffix", Path(path).suffix.lower(), (".png", ".svg", ".pdf"))
    with writing(path) as partial:
        figure.savefig(partial, dpi=dpi)
