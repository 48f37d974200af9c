"""The commands that map cells."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer
from typer import Argument, Option

import napari_strata as strata
from napari_strata.cli.common import Device, Section, Seed, job, opened, opens_section

if TYPE_CHECKING:
    from anndata import AnnData

app = typer.Typer()
Cells = Annotated[Path, Argument(help="The reference: an .h5ad, a 10x .h5, a Matrix Market folder or a table.")]
CellsSample = Annotated[str | None, Option(help="Which of the samples in the reference's folder.")]
CellsLayer = Annotated[str | None, Option(help="The reference's matrix of counts: a layer's name, X or raw.")]
GenesIn = Annotated[Literal["rows", "columns"] | None, Option(help="Which way round a reference's table is.")]
Columns = Annotated[Path | None, Option(help="A table that adds columns to the reference.")]
VariableGenes = Annotated[int, Option(help="How many genes shape the latent space.")]
BatchKey = Annotated[str | None, Option(help="The reference's column of batches.")]


@app.command("map")
@opens_section
def map_cells(
    cells: Cells,
    section: Section,
    reading: dict[str, Any],
    labels: Annotated[str | None, Option(help="The reference's column of cell types.")] = None,
    out: Annotated[Path, Option(help="The folder to write.")] = Path("mapping"),
    annotations: Columns = None,
    reference_sample: CellsSample = None,
    reference_layer: CellsLayer = None,
    genes_in: GenesIn = None,
    impute: Annotated[list[str] | None, Option(help="A gene to impute; may be repeated.")] = None,
    backbone: Annotated[str, Option(help="scvi, scphere, vasc, dra or scdha.")] = "scvi",
    n_variable_genes: VariableGenes = 2000,
    n_shared_genes: Annotated[int, Option(help="At most this many link cells and section.")] = 500,
    housekeeping: Annotated[list[str] | None, Option(help="A gene to leave out, in place of the rule.")] = None,
    batch_key: BatchKey = None,
    device: Device = None,
    seed: Seed = 0,
) -> None:
    """Map scRNA-seq cells onto a section."""
    from napari_strata.core import slots
    from napari_strata.mapping.export import export_mapping

    with job(reads=[cells, *section, annotations], writes=[out / "mapping.h5", out / "section_mapped.h5ad"]):
        reference = _reference(cells, annotations, sample=reference_sample, layer=reference_layer, genes_in=genes_in)
        data = opened(section, reading)
        if labels is not None:
            slots.column(reference.obs, labels, "The reference")  # a misspelling should not cost the training
        mapping = strata.map_cells(
            reference, data, backbone=backbone, n_variable_genes=n_variable_genes, n_shared_genes=n_shared_genes,
            housekeeping=housekeeping, batch_key=batch_key, seed=seed, device=device,
        )  # fmt: skip
        export_mapping(mapping, data, out, labels, impute or [])
    typer.echo(f"{mapping.summary}\nWrote {out}.")


@app.command()
def backbones(
    cells: Cells,
    labels: Annotated[str, Option(help="The reference's column of cell types.")],
    annotations: Columns = None,
    sample: CellsSample = None,
    layer: CellsLayer = None,
    genes_in: GenesIn = None,
    out: Annotated[Path, Option(help="The CSV to write.")] = Path("backbones.csv"),
    plot: Annotated[Path | None, Option(help="The chart to write; by default a PNG beside the CSV.")] = None,
    n_variable_genes: VariableGenes = 2000,
    batch_key: BatchKey = None,
    device: Device = None,
    seed: Seed = 0,
) -> None:
    """Compare the five backbones on labelled cells, by kNN accuracy in their latent spaces."""
    from napari_strata.io.writing import write_table
    from napari_strata.report.figure import save_figure

    plot = plot or out.with_suffix(".png")
    with job(reads=[cells, annotations], writes=[out, plot]):
        table = strata.compare_backbones(
            _reference(cells, annotations, sample=sample, layer=layer, genes_in=genes_in),
            labels,
            n_variable_genes=n_variable_genes,
            batch_key=batch_key,
            seed=seed,
            device=device,
        )
        write_table(table, out)
        save_figure(strata.plot_backbones(table), plot)
    typer.echo(table[~table.index.duplicated()].to_string(float_format="{:.3f}".format))
    typer.echo(f"Wrote {out} and {plot}. To map with the winner, add --backbone {table.index[0]}.")


def _reference(cells: Path, annotations: Path | None, **reading: Any) -> "AnnData":
    reference = strata.read_reference(cells, **reading)
    if annotations is not None:
        strata.add_annotations(reference, annotations)
    return reference
