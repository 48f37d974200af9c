"""Opens paths for the window, and is napari's reader."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from napari_strata.core.errors import Ambiguous
from napari_strata.gui.canvas.follower import workspace_of
from napari_strata.gui.canvas.layers import LayerData, layer_data
from napari_strata.gui.workspace.open_section import OpenSection, opening_of
from napari_strata.io import packed
from napari_strata.io.files import PathLike, absolute, section_name
from napari_strata.io.read import is_section, quick_scene, read, sample_names
from napari_strata.io.sample_sheet import is_sample_sheet
from napari_strata.io.scene import scene_of
from napari_strata.report.python_script import call_text
from napari_strata.study.join import is_study, join

if TYPE_CHECKING:
    from anndata import AnnData

STUDY, EVERY_SAMPLE = "study", "All of them, as a study"


def open_path(
    path: PathLike, run: Callable[[Callable[[], Any]], Any] = lambda work: work(), **options: Any
) -> OpenSection:
    """Where the picture needs the whole section, that is read now, through ``run``."""
    found = absolute(packed.found(path))
    name = " ".join(filter(None, [section_name(found), options.get("sample")]))
    opening = opening_of(found, **options)
    if scene := quick_scene(found, **options):
        return OpenSection(name, scene, partial(read, found, **options), opening)
    section: OpenSection = run(lambda: as_open(name, read(found, **options), opening))
    return section


def open_paths(
    paths: Sequence[PathLike], run: Callable[[Callable[[], Any]], Any] = lambda work: work(), **options: Any
) -> OpenSection:
    """One section; or as a study several, a sample sheet, or all of a folder's samples."""
    places = [absolute(packed.found(path)) for path in paths]
    if is_all := options.get("sample") == EVERY_SAMPLE:
        del options["sample"]
    if is_all or is_study(places):
        given = list(map(str, places)) if len(places) > 1 else str(places[0])
        arguments: dict[str, Any] = {"sections": given} | ({"reading": options} if options else {})
        name = section_name(places[0]) if len(places) == 1 else STUDY
        study: OpenSection = run(lambda: as_open(name, join(**arguments), call_text("join", **arguments)))
        return study
    try:
        return open_path(places[0], run, **options)
    except Ambiguous as question:
        if question.option == "sample" and sample_names(places[0]):
            question.choices.append(EVERY_SAMPLE)
        raise


def as_open(name: str, data: AnnData, opening: str) -> OpenSection:
    return OpenSection(name, scene_of(data), lambda: data, opening)


def get_reader(path: str | list[str]) -> Callable[[str | list[str]], list[LayerData]] | None:
    """napari's reader hook: None declines a path that is not a section. Files opened as a stack are a study."""
    if not all(is_section(each) or is_sample_sheet(each) for each in map(Path, _as_list(path))):
        return None
    return lambda paths: layer_data(open_asking(_as_list(paths)))


def open_asking(paths: list[str], **options: Any) -> OpenSection:
    import napari

    from napari_strata.gui.controls.jobs import wait_for
    from napari_strata.gui.controls.questions import answer

    if (viewer := napari.current_viewer()) is not None:
        workspace_of(viewer)  # so that the canvas shows one section at a time, even with no dock open
    what = Path(paths[0]).name if len(paths) == 1 else f"{len(paths)} sections"
    try:
        return open_paths(paths, lambda work: wait_for(work, f"Reading {what}"), **options)
    except Ambiguous as question:
        if (given := answer(question)) is None:
            raise
        return open_asking(paths, **options | given)


def _as_list(path: str | list[str]) -> list[str]:
    return path if isinstance(path, list) else [path]
