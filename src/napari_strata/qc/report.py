"""A QC report in one HTML file."""

from __future__ import annotations

from base64 import b64encode
from importlib.resources import files
from io import BytesIO
from typing import TYPE_CHECKING, Any

import jinja2

from napari_strata import slots
from napari_strata.io.files import PathLike
from napari_strata.io.picture import picture_of
from napari_strata.io.writing import writing
from napari_strata.progress import track
from napari_strata.qc.agreement import compare_labels
from napari_strata.qc.checks import check_section
from napari_strata.qc.domains import domain_table
from napari_strata.render.colouring import column_colouring, number_colouring
from napari_strata.render.figure import figure_of
from napari_strata.render.summaries import as_text, describe_domains

if TYPE_CHECKING:
    import pandas as pd
    from anndata import AnnData

MOST_ANNOTATIONS = 3


def write_report(section: AnnData, path: PathLike, *, title: str = "Section") -> None:
    """The section's checks and whatever results it holds, with the figures inside the file."""
    picture, checks, key = picture_of(section), check_section(section), slots.domain_key(section)
    facts = [f"{section.n_obs:,} spots and {section.n_vars:,} genes.", checks.summary]
    facts += [text for text in slots.reading_notes(section) if not (checks.source and text.startswith(checks.source))]
    colourings = [
        column_colouring(section, name)
        for name in (key, slots.CONFIDENCE, slots.SEGMENT, slots.LABEL)
        if name in section.obs
    ]
    colourings += [
        number_colouring(name, values.to_numpy(float)) for name, values in checks.spots.items() if name != "on_tissue"
    ]
    tables: dict[str, pd.DataFrame] = {}
    if slots.recorded(section, "domains"):
        facts.append(describe_domains(section))
    if slots.FINAL in section.obs:
        edited = section.obs[slots.EDIT].count() if slots.EDIT in section.obs else 0
        facts.append(f"By hand, {edited:,} spots were assigned and {slots.excluded(section).sum():,} excluded.")
    if key in section.obs:
        tables["Domains"] = domain_table(section)
        for name in [name for name in slots.label_columns(section) if not name.startswith(slots.UNS)][
            :MOST_ANNOTATIONS
        ]:
            if (section.obs[name].notna() & section.obs[key].notna()).any():
                found = compare_labels(section, key, name)
                tables[f"Against {name}: ARI {found.ari:.2f}, NMI {found.nmi:.2f}"] = found.confusion
    for step, heading in {"ranking": "The best embeddings", "genes": "The most spatial genes"}.items():
        if "table" in (record := slots.recorded(section, step)):
            tables[heading] = record["table"].head(10).drop(columns="reason", errors="ignore")
    if "summary" in (mapping := slots.recorded(section, "mapping")):
        facts.append(f"Mapping: {mapping['summary']}")

    figures = []
    for colouring in track(colourings, "Drawing the report"):
        figure_of(picture, colouring).savefig(png := BytesIO(), format="png", dpi=110)
        figures.append((colouring.title, b64encode(png.getvalue()).decode()))
    template = jinja2.Template(files(__package__).joinpath("report.html").read_text("utf-8"), autoescape=True)
    page = template.render(
        title=title, facts=facts, figures=figures, tables={name: _cells(table) for name, table in tables.items()}
    )
    with writing(path) as partial:
        partial.write_text(page, "utf-8")


def _cells(table: pd.DataFrame) -> list[list[Any]]:
    return [[table.index.name or "", *table.columns], *(list(map(as_text, row)) for row in table.itertuples())]
