"""The commands that divide a section into domains."""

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
    from anndata import AnnData

app = typer.Typer()
Embeddings = Annotated[list[Path] | None, Option(help="Embeddings to use in place of sampled ones.")]
Result = Annotated[Path, Option(help="The .h5ad to write, or a .csv for the labels alone.")]


@app.command()
@opens_section
def domains(
    section: Section,
    reading: dict[str, Any],
    out: Result = Path("result.h5ad"),
    n_domains: Annotated[int | None, Option(help="How many; suggested if not given.")] = None,
    embeddings: Embeddings = None,
    clusterer: Annotated[Literal["mixture", "kmeans", "leiden"], Option(help="How to cluster.")] = "mixture",
    top: Annotated[int | None, Option(help="How many of the best candidates vote.")] = None,
    refine: Annotated[bool, Option(help="Let each spot's neighbours vote too.")] = False,
    genes: Annotated[Path | None, Option(help="Also write the spatially variable genes to this CSV.")] = None,
    seed: Seed = 0,
) -> None:
    """Find tissue domains."""
    from napari_strata.io.writing import write_table
    from napari_strata.report.summaries import describe_domains

    with job(reads=[*section, *(embeddings or [])], writes=[out, genes]):
        _check_name(out)
        data = opened(section, reading)
        keys = strata.add_embeddings(data, embeddings) if embeddings else None
        found = strata.find_domains(data, n_domains, keys=keys, clusterer=clusterer, top=top, refine=refine, seed=seed)
        if genes is not None:
            write_table(strata.spatially_variable_genes(data), genes)
        _write(data, str(found.name), out)
    typer.echo(f"{describe_domains(data)}\nWrote {out}.")


@app.command()
@opens_section
def segment(
    section: Section,
    reading: dict[str, Any],
    annotations: Annotations = None,
    annotation: Annotation = None,
    learn_from: Annotated[list[Path] | None, Option(help="Another section with those labels; may be repeated.")] = None,
    embeddings: Embeddings = None,
    sampler: Samplers = None,
    top: Annotated[int | None, Option(help="How many of the best candidates are used.")] = None,
    method: Annotated[Literal["guided", "resept"], Option(help="Discriminants, or the paper's networks.")] = "guided",
    keep: Annotated[str | None, Option(help="A column whose labels stay where no labelled region is alike.")] = None,
    out: Result = Path("result.h5ad"),
    pictures: Annotated[Path | None, Option(help="Also write the embeddings' RGB pictures into this folder.")] = None,
    seed: Seed = 0,
    device: Device = None,
) -> None:
    """Learn from a few labelled regions, or from another section, and label every spot."""
    from napari_strata.core import slots
    from napari_strata.embeddings.sample import DEFAULT_SAMPLERS
    from napari_strata.report.summaries import describe_segmentation

    with job(reads=[*section, annotations, *(learn_from or []), *(embeddings or [])], writes=[out]):
        _check_name(out)
        if pictures and learn_from:
            raise StrataError("--pictures needs embeddings of this section alone; leave it out with --learn-from.")
        data, others = opened(section, reading), list(map(strata.read, learn_from or []))
        if (column := annotation_column(data, annotations, annotation)) is None:
            raise StrataError("There is nothing to learn from; give --annotation, or a file with --annotations.")
        keys = strata.add_embeddings(data, embeddings) if embeddings else None
        strata.segment(
            data,
            column,
            method=method,
            keep=keep,
            learn_from=others,
            keys=keys,
            samplers=sampler or DEFAULT_SAMPLERS,
            top=top,
            seed=seed,
            device=device,
        )
        _write(data, slots.SEGMENT, out)
        table = slots.recorded(data, "segmentation")["table"]
        if pictures is not None:
            for key, rank in table["rank"].items():
                strata.write_figure(data, key, pictures / f"rank_{rank}.png", continuous=True)
    typer.echo(f"{table.to_string(float_format='{:.3f}'.format)}\n{describe_segmentation(table)}\nWrote {out}.")


def _check_name(out: Path) -> None:
    from napari_strata.io.write import require_section_name

    if out.suffix.lower() != ".csv":
        require_section_name(out)


def _write(data: "AnnData", key: str, out: Path) -> None:
    from napari_strata.core import slots
    from napari_strata.core.labelling import Labelling
    from napari_strata.io.formats.r_objects import way_back
    from napari_strata.io.writing import write_table

    if out.suffix.lower() == ".csv":
        write_table(data.obs.filter([slots.SECTION, key, Labelling(key).confidence_key]).rename_axis("barcode"), out)
        if line := way_back(data, out):
            typer.echo(line.strip())
    else:
        strata.write(data, out)
