"""The commands that rank embeddings."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer
from typer import Option

import napari_strata as strata
from napari_strata.cli.common import (
    Annotation,
    Annotations,
    Device,
    Samplers,
    Section,
    Seed,
    annotation_column,
    job,
    opened,
    opens_section,
)
from napari_strata.core.errors import StrataError

if TYPE_CHECKING:
    import pandas as pd
    from anndata import AnnData

app = typer.Typer()
Embeddings = Annotated[list[Path] | None, Option(help="A folder or file of embeddings; may be repeated.")]
Weighting = Annotated[Literal["distance", "mean"], Option(help="How neighbours are weighted.")]


@app.command()
@opens_section
def rank(
    section: Section,
    reading: dict[str, Any],
    embeddings: Embeddings = None,
    sampler: Samplers = None,
    model: Annotated[str | None, Option(help="For the encoder: a name on Hugging Face, or a folder.")] = None,
    out: Annotated[Path, Option(help="The CSV to write.")] = Path("ranking.csv"),
    annotations: Annotations = None,
    annotation: Annotation = None,
    method: Annotated[Literal["strata", "mp-mim"], Option(help="Guarded against blur, or the paper's.")] = "strata",
    k: Annotated[int, Option(help="Neighbours in the embedding.")] = 90,
    layers: Annotated[int, Option(help="Rounds of message passing.")] = 15,
    weighting: Weighting = "distance",
    statistic: Annotated[Literal["moran", "geary"], Option(help="Moran's I, or 1 - Geary's C.")] = "moran",
    filtering: Annotated[str, Option(help="max, mean, min or a dimension's number, from 0.")] = "max",
    radius: Annotated[float | None, Option(help="Spots this near are neighbours.")] = None,
    n_neighbors: Annotated[int | None, Option(help="This many spots are a spot's neighbours.")] = None,
    coordinates: Annotated[Literal["spatial", "grid"], Option(help="Coordinates, or Visium's grid.")] = "spatial",
    save: Annotated[Path | None, Option(help="Also save the section and its ranking as this .h5ad.")] = None,
    keep: Annotated[int, Option(min=0, help="With --save: keep this many top embeddings after message passing.")] = 1,
    seed: Seed = 0,
    device: Device = None,
) -> None:
    """Rank embeddings without labels: those given, else those in the section, else sampled ones."""
    from napari_strata.core import slots
    from napari_strata.io.writing import write_table
    from napari_strata.report.summaries import describe_agreement

    with job(reads=[*section, annotations, *(embeddings or [])], writes=[out, save]):
        data = opened(section, reading)
        annotation = annotation_column(data, annotations, annotation)
        keys = _candidates(data, embeddings, sampler, seed, device, model)
        table = strata.rank_embeddings(
            data, keys, method=method, k=k, layers=layers, weighting=weighting, statistic=statistic,
            filtering=int(filtering) if filtering.isdigit() else filtering,
            radius=radius, n_neighbors=n_neighbors, coordinates=coordinates, annotation=annotation, seed=seed,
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
def validate(
    section: Section,
    reading: dict[str, Any],
    embeddings: Embeddings = None,
    sampler: Samplers = None,
    annotations: Annotations = None,
    annotation: Annotation = None,
    k: Annotated[list[int] | None, Option(help="A number of neighbours; may be repeated. By default 10 to 90.")] = None,
    layers: Annotated[int, Option(help="The most rounds of message passing.")] = 15,
    weighting: Weighting = "distance",
    out: Annotated[Path, Option(help="The CSV to write.")] = Path("validation.csv"),
    plot: Annotated[Path | None, Option(help="The chart to write; by default a PNG beside the CSV.")] = None,
    seed: Seed = 0,
    device: Device = None,
) -> None:
    """Check MP-MIM against known labels, over k, layers and filters."""
    from napari_strata.io.writing import write_table
    from napari_strata.ranking.sweep import KS
    from napari_strata.report.figure import save_figure
    from napari_strata.report.summaries import describe_validation

    plot = plot or out.with_suffix(".png")
    with job(reads=[*section, annotations, *(embeddings or [])], writes=[out, plot]):
        data = opened(section, reading)
        if (column := annotation_column(data, annotations, annotation)) is None:
            raise StrataError("Validation needs known labels; give --annotation, or a table with --annotations.")
        keys = _candidates(data, embeddings, sampler, seed, device)
        table = strata.validate_ranking(data, column, keys, ks=k or KS, layers=layers, weighting=weighting)
        write_table(table.set_index("k"), out)
        save_figure(strata.plot_validation(table), plot)
    typer.echo(f"{describe_validation(table)}\nWrote {out} and {plot}.")


def _candidates(
    data: "AnnData",
    files: list[Path] | None,
    samplers: list[str] | None,
    seed: int,
    device: str | None,
    model: str | None = None,
) -> list[str] | None:
    from napari_strata.core import slots

    keys = strata.add_embeddings(data, files) if files else []
    if samplers:
        keys += strata.sample_embeddings(data, samplers=samplers, model=model, seed=seed, device=device)
    elif not slots.embedding_keys(data):
        strata.sample_embeddings(data, seed=seed)
    return keys or None


def _print_ranking(table: "pd.DataFrame") -> None:
    typer.echo(table.dropna(subset="score").drop(columns="reason").head().to_string(float_format="{:.3f}".format))
    for key, reason in table.loc[table["score"].isna(), "reason"].items():
        typer.echo(f"Not ranked: {key} {reason}.")
