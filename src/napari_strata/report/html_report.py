"""A QC report in one HTML file."""

from __future__ import annotations

from base64 import b64encode
from collections.abc import Iterator
from contextlib import suppress
from importlib.resources import files
from io import BytesIO
from typing import TYPE_CHECKING, Any

import jinja2

from napari_strata.core import slots
from napari_strata.core.errors import StrataError
from napari_strata.core.labelling import (
    colours_of,
    column_or_empty,
    is_own,
    labelling_of,
    labellings,
    record_of,
    shown_key,
)
from napari_strata.core.progress import track
from napari_strata.domains.checks import Checks, check_section
from napari_strata.domains.compare import compare_labels
from napari_strata.domains.describe import domain_table
from napari_strata.domains.gallery import domain_gallery
from napari_strata.domains.support import border_support
from napari_strata.histology.alignment import check_placement
from napari_strata.histology.pictured import pictures_of
from napari_strata.io.files import PathLike
from napari_strata.io.scene import Scene, scene_of
from napari_strata.io.writing import writing
from napari_strata.report.catalogue import PIE_SUBJECT, Catalogue
from napari_strata.report.cell_types import PIES, heat_map, stored_table, types_by_domain
from napari_strata.report.colouring import Colouring, Subject, number_colouring
from napari_strata.report.drawing import Page, figure_of
from napari_strata.report.gallery import gallery_figure
from napari_strata.report.look import MOST_PANELS
from napari_strata.report.numbers import as_text
from napari_strata.report.study_charts import plot_shares, plot_volcano
from napari_strata.report.summaries import describe_artefacts, describe_domains
from napari_strata.study.compare import ConditionComparison, comparison_of
from napari_strata.study.table import section_table

if TYPE_CHECKING:
    import pandas as pd
    from anndata import AnnData
    from matplotlib.figure import Figure

DPI = 130  # sharp on a screen
MOST_ANNOTATIONS, MOST_ROWS = 3, 10  # so that the report stays a few screens long


def write_report(section: AnnData, path: PathLike, *, key: str | None = None, title: str = "Section") -> None:
    """Write the section's checks and results as one HTML file, with the figures inside it.

    A study's also has its sections, the domains' shares in each, and the last comparison of conditions.

    Parameters
    ----------
    section
        It is not changed.
    path
        The file to write.
    key
        The labelling to describe, and to compare with the others; by default the domains, if there are any.
    title
        The page's heading.

    Examples
    --------
    >>> strata.write_report(strata.simulate_section(n_spots=100, n_genes=40), "report.html", key="domain")
    """
    checks, scene = check_section(section, key), scene_of(section)
    figures = []
    for colouring in track(_colourings(section, key, checks), "Drawing the report"):
        page_size = Page(width=240 if scene.frames else 150, dpi=DPI)
        figures.append((colouring.title, _encoded(figure_of(scene, [colouring], page=page_size))))
    figures += [(title, _encoded(figure)) for title, figure in _mapping_figures(section, scene, key)]
    facts, tables = _facts(section, key, checks), _tables(section, key)
    if scene.histologies:
        facts += [_placement_fact(section, name, len(scene.frames) > 0) for name in pictures_of(section)]
    if scene.histologies and labelling_of(section, key).is_in(section):
        tiles = gallery_figure(scene, domain_gallery(section, key, n=4), colours_of(section, shown_key(section, key)))
        figures.append(("Tiles of each domain", _encoded(tiles)))
        tables["Borders in the histology"] = border_support(section, key).borders.head(2 * MOST_ROWS)
    if scene.frames:
        facts.insert(0, f"A study of {len(scene.frames)} sections.")
        tables = {"Sections": section_table(section)} | tables
        if labelling_of(section, key).is_in(section):
            figures.append(("Shares by section", _encoded(plot_shares(section, key))))
    if (result := comparison_of(section)) and result.key == labelling_of(section, key).key:
        facts.append(f"{result.first} against {result.second}. {result.summary}")
        figures.append(("Volcano plots", _encoded(plot_volcano(result))))
        tables |= _comparison_tables(result)
    template = jinja2.Template(files(__package__).joinpath("report.html").read_text("utf-8"), autoescape=True)
    cells = {heading: _cells(table) for heading, table in tables.items()}
    page = template.render(title=title, facts=facts, figures=figures, tables=cells, is_study=bool(scene.frames))
    with writing(path) as partial:
        partial.write_text(page, "utf-8")


def _placement_fact(section: AnnData, library: str, is_named: bool) -> str:
    return f"{library}: " * is_named + check_placement(section, library=library).summary


def _encoded(figure: Figure) -> str:
    figure.savefig(png := BytesIO(), format="png", dpi=DPI, pil_kwargs={"compress_level": 2})
    return b64encode(png.getvalue()).decode()


def _mapping_figures(section: AnnData, scene: Scene, key: str | None) -> Iterator[tuple[str, Figure]]:
    catalogue, page = Catalogue(section), Page(width=150, dpi=DPI)
    if len((shares := stored_table(section, slots.PROPORTIONS)).columns):
        yield PIES, figure_of(scene, [catalogue.colouring(PIE_SUBJECT)], page=page)
        commonest = [catalogue.colouring(Subject("share", name)) for name in shares.mean().nlargest(MOST_PANELS).index]
        yield "Shares of the commonest types", figure_of(scene, commonest, page=page)
        if labelling_of(section, key).is_in(section):
            yield "Cell types by domain", heat_map(types_by_domain(section, key))
    for gene in stored_table(section, slots.IMPUTED).columns[:MOST_ROWS]:
        both = [each for each in (Subject("imputed", gene), Subject("gene", gene)) if each in catalogue]
        yield f"{gene}, imputed", figure_of(scene, list(map(catalogue.colouring, both)), page=page)


def _facts(section: AnnData, key: str | None, checks: Checks) -> list[str]:
    facts = [f"{section.n_obs:,} spots and {section.n_vars:,} genes.", checks.summary]
    facts += [text for text in slots.reading_notes(section) if not (checks.source and text.startswith(checks.source))]
    if record_of(section, "domains", key):
        facts.append(describe_domains(section, key))
    n_assigned = column_or_empty(section, labelling_of(section, key).edit_key).notna().sum()
    if (n_excluded := slots.excluded(section).sum()) or n_assigned:
        facts.append(f"By hand, {n_assigned:,} spots were assigned and {n_excluded:,} excluded.")
    if slots.ARTEFACT in section.obs:
        facts.append(describe_artefacts(section))
    if "summary" in (mapping := slots.recorded(section, "mapping")):
        facts.append(f"Mapping: {mapping['summary']}")
    return facts


def _colourings(section: AnnData, key: str | None, checks: Checks) -> list[Colouring]:
    names = [shown_key(section, key), labelling_of(section, key).confidence_key]
    names += [shown_key(section, name) for name in (slots.SEGMENT, slots.LABEL, slots.UNEXPLAINED, slots.ARTEFACT)]
    catalogue = Catalogue(section)
    columns = [catalogue.by_name(name) for name in dict.fromkeys(names) if name in section.obs]
    measures = checks.spots.drop(columns="on_tissue", errors="ignore")
    return [*columns, *(number_colouring(name, values.to_numpy(float)) for name, values in measures.items())]


def _tables(section: AnnData, key: str | None) -> dict[str, pd.DataFrame]:
    tables, labelling = {}, labelling_of(section, key)
    if labelling.is_in(section):
        tables["Domains"] = domain_table(section, key)
        others = [each.key for each in labellings(section) if each != labelling and not is_own(each.key)]
        for other in others[:MOST_ANNOTATIONS]:
            with suppress(StrataError):  # no spot has both
                found = compare_labels(section, shown_key(section, key), other)
                tables[f"Against {other}: ARI {found.ari:.2f}, NMI {found.nmi:.2f}"] = found.confusion
    for step, heading in {"ranking": "The best embeddings", "genes": "The most spatial genes"}.items():
        if "table" in (record := slots.recorded(section, step)):
            tables[heading] = record["table"].head(MOST_ROWS).drop(columns="reason", errors="ignore")
    for entry, heading in {
        "types": "The reference's types",
        "unexplained_genes": "Genes that it leaves unexplained",
    }.items():
        if len(table := slots.recorded(section, "mapping").get(entry, ())):
            tables[heading] = table
    return tables


def _comparison_tables(result: ConditionComparison) -> dict[str, pd.DataFrame]:
    sides = f"{result.first} (first) against {result.second}"
    return {
        f"Shares: {sides}": result.composition,
        f"The clearest genes: {sides}": result.genes.head(3 * MOST_ROWS).set_index("gene"),
    }


def _cells(table: pd.DataFrame) -> list[list[Any]]:
    columns = [table.index.name or "", *table.columns]
    return [columns, *(list(map(as_text, row, columns)) for row in table.itertuples())]
