"""The commands that hold the picture against the counts."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option

import napari_strata as strata
from napari_strata.cli.common import Section, job, opened, opens_section

app = typer.Typer()
Saved = Annotated[Path, Option(help="The .h5ad to write.")]


@app.command()
@opens_section
def align(section: Section, reading: dict[str, Any], out: Saved = Path("aligned.h5ad")) -> None:
    """Move each picture to where it belongs under its spots."""
    from napari_strata.histology.pictured import Pictured, pictures_of
    from napari_strata.io.write import require_section_name

    with job(reads=[*section], writes=[out]):
        require_section_name(out)
        data = opened(section, reading)
        for library in pictures_of(data) or [Pictured.of(data, None).library]:  # which says that there is none
            strata.align_image(data, library=library)
            typer.echo(f"{library}: {strata.check_placement(data, library=library).summary}")
        strata.write(data, out)
    typer.echo(f"Wrote {out}.")


@app.command()
@opens_section
def artefacts(
    section: Section,
    reading: dict[str, Any],
    out: Saved = Path("checked.h5ad"),
    exclude: Annotated[bool, Option(help="Also leave the flagged spots out of every later step.")] = False,
) -> None:
    """Flag the spots on glass, in tears, on folds and in dried-out patches."""
    from napari_strata.histology.artefacts import is_artefact
    from napari_strata.io.write import require_section_name
    from napari_strata.report.summaries import describe_artefacts

    with job(reads=[*section], writes=[out]):
        require_section_name(out)
        strata.find_artefacts(data := opened(section, reading))
        summary = describe_artefacts(data)
        if exclude and (flagged := is_artefact(data)) is not None:
            strata.exclude(data, flagged)
        strata.write(data, out)
    typer.echo(f"{summary}\nWrote {out}.")
