"""What the commands share: progress, errors, and the options for opening a section."""

import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

import napari_strata as strata
from napari_strata.core.errors import StrataError, message_of
from napari_strata.core.notes import hearing_notes
from napari_strata.core.progress import Monitor

if TYPE_CHECKING:
    from anndata import AnnData

Section = Annotated[
    list[Path],
    Argument(
        help="An instrument's folder or archive, an .h5ad, .zarr or .gem, or a table of coordinates. Several of them, "
        "or a sample sheet, are joined into a study."
    ),
]
Seed = Annotated[int, Option(min=0, help="The same seed gives the same result.")]
Device = Annotated[str | None, Option(help="A torch device for the networks; CUDA where there is one.")]
Samplers = Annotated[
    list[str] | None,
    Option(help="diffusion, borders, histology, encoder, spagcn, spagcn_mp_mim or resept; repeatable."),
]
Annotations = Annotated[Path | None, Option(help="A table of known labels, or QuPath's GeoJSON.")]
Annotation = Annotated[str | None, Option(help="The column of known labels.")]
READ_OPTIONS = {
    "bin_size": (int, "The bins' size: for Visium HD in µm, and for Stereo-seq in nanoballs."),
    "sample": (str, "Which of a folder's samples, or of a store's tables."),
    "expression": (Path, "The file of counts, where its name does not say; none opens the positions alone."),
    "layer": (str, "The matrix that holds the counts: a layer's name, X or raw."),
    "x": (str, "The column of x."),
    "y": (str, "The column of y."),
    "image": (Path, "A picture to lay under the spots."),
    "image_scale": (float, "Its pixels for each unit of the coordinates."),
    "section_key": (str, "The column that tells several sections apart, z, or none."),
}


def opens_section(command: Callable[..., None]) -> Callable[..., None]:
    """Gives a command the options of `read`, and hands it those that were set as ``reading``."""

    @wraps(command)
    def with_options(**arguments: Any) -> None:
        reading = {name: value for name in READ_OPTIONS if (value := arguments.pop(name)) is not None}
        command(**arguments, reading=reading)

    own = [parameter for parameter in inspect.signature(command).parameters.values() if parameter.name != "reading"]
    added = [
        inspect.Parameter(
            name, inspect.Parameter.KEYWORD_ONLY, default=None,
            annotation=Annotated[kind | None, Option(help=text, rich_help_panel="Opening the section")],
        )
        for name, (kind, text) in READ_OPTIONS.items()
    ]  # fmt: skip
    with_options.__signature__ = inspect.Signature([*own, *added])  # type: ignore[attr-defined]
    with_options.__annotations__ = {parameter.name: parameter.annotation for parameter in [*own, *added]}
    return with_options


def opened(paths: list[Path], reading: dict[str, Any]) -> "AnnData":
    from napari_strata.study.join import read_or_join

    return read_or_join(paths, **reading)


def annotation_column(data: "AnnData", file: Path | None, name: str | None) -> str | None:
    """Adds the file's labels, and returns the column that was named or else the file's only one."""
    if file is None:
        return name
    labels = strata.add_annotations(data, file)
    if name is None and len(labels) != 1:
        raise StrataError(f"{file} has {len(labels)} columns of labels {labels}; name one with --annotation.")
    return name or labels[0]


@contextmanager
def job(*, reads: list[Path | None], writes: list[Path | None], spare_edits: bool = True) -> Iterator[None]:
    """Show progress and notes, spare edited results, and turn bad input into one line and exit status 1."""
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    from napari_strata.io.edited import sparing_edits

    console = Console(stderr=True)
    columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
    try:
        for output in filter(None, writes):
            if output.exists() and any(path and path.exists() and output.samefile(path) for path in reads):
                raise StrataError(f"{output} is also an input; choose another name for the output.")
        sparing = sparing_edits(*filter(None, writes)) if spare_edits else nullcontext()
        with sparing, Progress(*columns, console=console, transient=True) as bar:
            task = bar.add_task("Starting", total=None)

            def show(stage: str, done: int, total: int) -> None:
                bar.update(task, description=stage, completed=done, total=total or 1)

            with Monitor(show), hearing_notes(lambda text: console.out(f"Note: {text}", highlight=False)):
                yield
    except (StrataError, MemoryError) as error:
        typer.echo(f"Error: {message_of(error)}", err=True)
        raise typer.Exit(1) from None
