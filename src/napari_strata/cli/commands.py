"""The subcommands. Each imports what it needs, so ``--help`` is instant."""

import os
import sys
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer
from typer import Argument, Option

import napari_strata as strata
from napari_strata.cli.common import Section, Seed, job, opens_section
from napari_strata.errors import StrataError

if TYPE_CHECKING:
    import pandas as pd

app = typer.Typer(help="Spatial transcriptomics without ground truth.", no_args_is_help=True, add_completion=False)


@app.command()
@opens_section
def rank(
    section: Section,
    reading: dict[str, Any],
    embeddings: Annotated[list[Path] | None, Option(help="A folder or file of embeddings; may be repeated.")] = None,
    out: Annotated[Path, Option(help="The CSV to write.")] = Path("ranking.csv"),
    annotations: Annotated[Path | None, Option(help="A table of known labels, to add each embedding's ARI.")] = None,
    annotation: Annotated[str | None, Option(help="The column of known labels.")] = None,
    method: Annotated[Literal["strata", "mp-mim"], Option(help="Guarded against blur, or the paper's.")] = "strata",
    k: Annotated[int, Option(help="Neighbours in the embedding.")] = 90,
    layers: Annotated[int, Option(help="Rounds of message passing.")] = 15,
    weighting: Annotated[Literal["distance", "mean"], Option(help="How neighbours are weighted.")] = "distance",
    statistic: Annotated[Literal["moran", "geary"], Option(help="Moran's I, or 1 - Geary's C.")] = "moran",
    filtering: Annotated[str, Option(help="max, mean, min or a dimension's number, from 0.")] = "max",
    radius: Annotated[float | None, Option(help="Spots this near are neighbours.")] = None,
    n_neighbors: Annotated[int | None, Option(help="This many spots are a spot's neighbours.")] = None,
    coordinates: Annotated[Literal["spatial", "grid"], Option(help="Coordinates, or Visium's grid.")] = "spatial",
    save: Annotated[Path | None, Option(help="Also save the section and its ranking as this .h5ad.")] = None,
    keep: Annotated[int, Option(min=0, help="With --save: keep this many top embeddings after message passing.")] = 1,
) -> None:
    """Rank embeddings without labels: those given, else those in the section, else sampled ones."""
    from napari_strata import slots
    from napari_strata.io.tables import write_table
    from napari_strata.render.summaries import describe_agreement

    with job(reads=[section, annotations, *(embeddings or [])], writes=[out, save]):
        data = strata.read(section, **reading)
        keys = strata.add_embeddings(data, embeddings) if embeddings else None
        if not slots.embedding_keys(data):
            strata.sample_embeddings(data)
        if annotations is not None:
            labels = strata.add_annotations(data, annotations)
            if annotation is None and len(labels) != 1:
                raise StrataError(
                    f"{annotations} has {len(labels)} columns of labels {labels}; name one with --annotation."
                )
            annotation = annotation or labels[0]
        table = strata.rank_embeddings(
            data, keys, method=method, k=k, layers=layers, weighting=weighting, statistic=statistic,
            filtering=int(filtering) if filtering.isdigit() else filtering,  # type: ignore[arg-type]
            radius=radius, n_neighbors=n_neighbors, coordinates=coordinates, annotation=annotation,
        )  # fmt: skip
        write_table(table, out)
        if save is not None:
            for key in table["score"].dropna().index[:keep]:
                strata.keep_message_passed(data, key)
            strata.write(data, save)
    _print_ranking(table)
    if agreement := slots.recorded(data, "ranking").get("agreement"):
        typer.echo(describe_agreement(agreement))
    typer.echo(f"Wrote {' and '.join(str(path) for path in (out, save) if path)}.")


@app.command()
@opens_section
def domains(
    section: Section,
    reading: dict[str, Any],
    out: Annotated[Path, Option(help="The .h5ad to write, or a .csv for the domains alone.")] = Path("result.h5ad"),
    n_domains: Annotated[int | None, Option(help="How many; suggested if not given.")] = None,
    embeddings: Annotated[list[Path] | None, Option(help="Embeddings to use in place of sampled ones.")] = None,
    clusterer: Annotated[Literal["mixture", "kmeans", "leiden"], Option(help="How to cluster.")] = "mixture",
    top: Annotated[int | None, Option(help="How many of the best candidates vote.")] = None,
    refine: Annotated[bool, Option(help="Let each spot's neighbours vote too.")] = False,
    genes: Annotated[Path | None, Option(help="Also write the spatially variable genes to this CSV.")] = None,
    seed: Seed = 0,
) -> None:
    """Find tissue domains."""
    from napari_strata import slots
    from napari_strata.io.tables import write_table
    from napari_strata.render.summaries import describe_domains

    with job(reads=[section, *(embeddings or [])], writes=[out, genes]):
        data = strata.read(section, **reading)
        keys = strata.add_embeddings(data, embeddings) if embeddings else None
        strata.find_domains(data, n_domains, keys=keys, clusterer=clusterer, top=top, refine=refine, seed=seed)
        if genes is not None:
            write_table(strata.spatially_variable_genes(data), genes)
        if out.suffix.lower() == ".csv":
            write_table(data.obs[[slots.DOMAIN, slots.CONFIDENCE]].rename_axis("barcode"), out)
        else:
            strata.write(data, out)
    typer.echo(f"{describe_domains(data)}\nWrote {out}.")


@app.command("map")
@opens_section
def map_cells(
    cells: Annotated[Path, Argument(help="The reference: an .h5ad, a 10x .h5 or a Matrix Market folder.")],
    section: Section,
    reading: dict[str, Any],
    labels: Annotated[str | None, Option(help="The reference's column of cell types.")] = None,
    out: Annotated[Path, Option(help="The folder to write.")] = Path("mapping"),
    annotations: Annotated[Path | None, Option(help="A table that adds columns to the reference.")] = None,
    impute: Annotated[list[str] | None, Option(help="A gene to impute; may be repeated.")] = None,
    n_variable_genes: Annotated[int, Option(help="How many genes shape the latent space.")] = 2000,
    n_shared_genes: Annotated[int, Option(help="At most this many link cells and section.")] = 500,
    housekeeping: Annotated[list[str] | None, Option(help="A gene to leave out, in place of the rule.")] = None,
    batch_key: Annotated[str | None, Option(help="The reference's column of batches.")] = None,
    device: Annotated[str | None, Option(help="A torch device; CUDA where there is one.")] = None,
    seed: Seed = 0,
) -> None:
    """Map scRNA-seq cells onto a section."""
    from napari_strata import slots
    from napari_strata.mapping.export import export_mapping

    with job(reads=[cells, section], writes=[out / "mapping.h5", out / "section_mapped.h5ad"]):
        reference, data = strata.read_reference(cells), strata.read(section, **reading)
        if annotations is not None:
            strata.add_annotations(reference, annotations)
        if labels is not None:
            slots.column(reference.obs, labels, "The reference")  # a misspelling should not cost the training
        mapping = strata.map_cells(
            reference, data, n_variable_genes=n_variable_genes, n_shared_genes=n_shared_genes,
            housekeeping=housekeeping, batch_key=batch_key, seed=seed, device=device,
        )  # fmt: skip
        export_mapping(mapping, data, out, labels, impute or [])
    typer.echo(f"{mapping.summary}\nWrote {out}.")


@app.command()
@opens_section
def report(
    result: Section,
    reading: dict[str, Any],
    out: Annotated[Path | None, Option(help="The HTML file to write; by default beside the result.")] = None,
) -> None:
    """Write a QC report of a section and its results."""
    out = out or result.resolve().with_suffix(".html")
    with job(reads=[result], writes=[out]):
        strata.write_report(strata.read(result, **reading), out, title=result.resolve().stem)
    typer.echo(f"Wrote {out}.")


@app.command()
@opens_section
def convert(
    section: Section, reading: dict[str, Any], out: Annotated[Path, Option(help="The .h5ad to write.")]
) -> None:
    """Save any section as an .h5ad."""
    with job(reads=[section], writes=[out]):
        data = strata.read(section, **reading)
        strata.write(data, out)
    typer.echo(f"Wrote {data.n_obs:,} spots and {data.n_vars:,} genes to {out}.")


@app.command()
@opens_section
def view(section: Section, reading: dict[str, Any]) -> None:
    """Open a section in napari."""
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
    from napari_strata import slots
    from napari_strata.io.tables import write_table
    from napari_strata.render.summaries import describe_domains

    with job(reads=[], writes=[]):
        data = strata.simulate_section()
        strata.find_domains(data)
        write_table(slots.recorded(data, "ranking")["table"], out / "ranking.csv")
        strata.write(data, out / "result.h5ad")
        strata.write_figure(data, slots.DOMAIN, out / "domains.png")
    typer.echo(describe_domains(data))
    typer.echo(f"No window was opened: {reason}. The results are in {out}.")


def _print_ranking(table: "pd.DataFrame") -> None:
    typer.echo(table.dropna(subset="score").drop(columns="reason").head().to_string(float_format="{:.3f}".format))
    for key, reason in table.loc[table["score"].isna(), "reason"].items():
        typer.echo(f"Not ranked: {key} {reason}.")


def _why_no_window() -> str | None:
    if not any(map(find_spec, ("PyQt6", "PySide6", "PyQt5"))):
        return "no Qt binding is installed (pip install PyQt6)"
    has_screen = sys.platform != "linux" or os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")
    return None if has_screen and os.environ.get("QT_QPA_PLATFORM") != "offscreen" else "there is no display"
