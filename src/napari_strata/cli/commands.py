"""The program, and its commands that open and keep sections. Each imports what it needs, so ``--help`` is instant."""

import os
import sys
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option

import napari_strata as strata
from napari_strata.cli import domains, histology, mapping, ranking, study
from napari_strata.cli.common import Section, job, opened, opens_section
from napari_strata.core.errors import StrataError

app = typer.Typer(help="Spatial transcriptomics without ground truth.", no_args_is_help=True, add_completion=False)
for analysis in (histology, ranking, domains, study, mapping):
    app.add_typer(analysis.app)


@app.command()
@opens_section
def report(
    result: Section,
    reading: dict[str, Any],
    out: Annotated[Path | None, Option(help="The HTML file to write; by default beside the result.")] = None,
    key: Annotated[str | None, Option(help="The column of labels to describe; by default the domains.")] = None,
) -> None:
    """Write a QC report of a section and its results."""
    out = out or (result[0].resolve().with_suffix(".html") if len(result) == 1 else Path("study.html"))
    with job(reads=[*result], writes=[out]):
        strata.write_report(
            opened(result, reading), out, key=key, title=result[0].resolve().stem if len(result) == 1 else "Study"
        )
    typer.echo(f"Wrote {out}.")


@app.command()
@opens_section
def convert(
    section: Section,
    reading: dict[str, Any],
    out: Annotated[Path, Option(help="The .h5ad, or the SpatialData .zarr, to write.")],
) -> None:
    """Save any section, or a study, as an .h5ad or a SpatialData store."""
    from napari_strata.io.write import require_section_name

    with job(reads=[*section], writes=[out]):
        require_section_name(out)
        data = opened(section, reading)
        strata.write(data, out)
    typer.echo(f"Wrote {data.n_obs:,} spots and {data.n_vars:,} genes to {out}.")


@app.command()
@opens_section
def view(section: Section, reading: dict[str, Any]) -> None:
    """Open a section, or a study, in napari."""
    try:
        if reason := _why_no_window():
            raise StrataError(f"napari cannot open: {reason}.")
        strata.view(section, **reading)
    except StrataError as error:
        typer.echo(f"Error: {error}", err=True)
        raise typer.Exit(1) from None


@app.command()
def demo(out: Annotated[Path, Option(help="Where results go when there is no display.")] = Path("strata-demo")) -> None:
    """Find the simulated section's domains in napari; without a display, write the results and a PNG."""
    if not (reason := _why_no_window()):
        from napari_strata.gui import launch

        launch.demo()
        return
    from napari_strata.core import slots
    from napari_strata.io.writing import write_table
    from napari_strata.report.summaries import describe_domains

    with job(reads=[], writes=[]):
        data = strata.simulate_section()
        domains = strata.find_domains(data)
        write_table(slots.recorded(data, "ranking")["table"], out / "ranking.csv")
        strata.write(data, out / "result.h5ad")
        strata.write_figure(data, str(domains.name), out / "domains.png")
    typer.echo(describe_domains(data))
    typer.echo(f"No window was opened: {reason}. The results are in {out}.")


def _why_no_window() -> str | None:
    if not any(map(find_spec, ("PyQt6", "PySide6", "PyQt5"))):
        return "no Qt binding is installed (pip install PyQt6)"
    has_screen = sys.platform != "linux" or os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")
    return None if has_screen and os.environ.get("QT_QPA_PLATFORM") != "offscreen" else "there is no display"
