"""The commands for many sections."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

import napari_strata as strata
from napari_strata.cli.common import Section, Seed, job, opened, opens_section

app = typer.Typer()


@app.command()
@opens_section
def compare(
    study: Section,
    reading: dict[str, Any],
    table: Annotated[Path | None, Option(help="A sample sheet with each section's condition and donor.")] = None,
    condition: Annotated[str, Option(help="The column of conditions.")] = "condition",
    first: Annotated[
        str | None, Option(help="The condition of interest; with two, the one that is no control.")
    ] = None,
    second: Annotated[str | None, Option(help="The condition to compare it with.")] = None,
    unit: Annotated[str | None, Option(help="The column of replicates; by default the donor or the section.")] = None,
    key: Annotated[str | None, Option(help="The column of labels; by default the domains.")] = None,
    n_domains: Annotated[int | None, Option(help="How many domains to find; by default those there are stay.")] = None,
    out: Annotated[Path, Option(help="The folder for the tables and charts.")] = Path("comparison"),
    seed: Seed = 0,
) -> None:
    """Compare two conditions in a study, or in the sums of batch --shared. Domains are found if there are none."""
    from napari_strata.core.labelling import labelling_of
    from napari_strata.io.writing import write_table, writing_folder
    from napari_strata.report.figure import save_figure
    from napari_strata.study.replicates import chosen_sides

    with job(reads=[*study, table], writes=[out / "composition.csv", out / "genes.csv"]):
        data = opened(study, reading)
        if table is not None:
            strata.describe_sections(data, table)
        first, second = chosen_sides(data, condition, first, second)  # a misspelling should not cost the domains
        if needs_domains := key is None and (n_domains is not None or not labelling_of(data).is_in(data)):
            strata.find_domains(data, n_domains, seed=seed)
        result = strata.compare_conditions(data, condition, first, second, unit=unit, key=key)
        with writing_folder(out) as folder:
            write_table(result.composition, folder / "composition.csv")
            write_table(result.genes.set_index("domain"), folder / "genes.csv")
            save_figure(strata.plot_shares(data, key, condition=condition), folder / "shares.png")
            save_figure(strata.plot_volcano(result), folder / "volcano.png")
            if needs_domains:
                strata.write(data, folder / "study.h5ad")
                strata.write_figure(data, labelling_of(data).key, folder / "domains.png")
    typer.echo(f"{result.summary}\nWrote {out}.")


@app.command()
@opens_section
def batch(
    sections: Annotated[list[Path], Argument(help="The sections' folders or files, or a sample sheet.")],
    reading: dict[str, Any],
    out: Annotated[Path, Option(help="The folder for the results and summary.csv.")] = Path("cohort"),
    n_domains: Annotated[int | None, Option(help="How many; suggested if not given.")] = None,
    shared: Annotated[bool, Option(help="Find the same domains in all, and write sums.h5ad for compare.")] = False,
    scheduler: Annotated[str | None, Option(help="A Dask scheduler's address; by default this machine works.")] = None,
    seed: Seed = 0,
) -> None:
    """Find domains and write a report for many sections, one at a time. Running it again resumes."""
    with job(reads=[], writes=[], spare_edits=False):  # each section spares its own, and the summary is no result
        table = strata.batch(
            sections, out, n_domains=n_domains, shared=shared, seed=seed, scheduler=scheduler, **reading
        )
    for name, notes in table["notes"].dropna().items():
        typer.echo(f"Note: {name}: {notes}", err=True)
    for name, error in (failed := table["error"].dropna()).items():
        typer.echo(f"Failed: {name}: {error}", err=True)
    typer.echo(f"{len(table) - len(failed)} of {len(table)} sections are done. See {out / 'summary.csv'}.")
    raise typer.Exit(int(len(failed) > 0))
