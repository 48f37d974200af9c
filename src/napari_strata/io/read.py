"""Opens a section: finds its files, and hands them to the reader of their format."""

from __future__ import annotations

import os
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from napari_strata.core import slots
from napari_strata.core.errors import Ambiguous, StrataError
from napari_strata.core.log import logged
from napari_strata.core.notes import hearing_notes, note
from napari_strata.core.progress import report
from napari_strata.io import packed, refusals
from napari_strata.io.files import PathLike, existing
from napari_strata.io.formats import (
    Options,
    cosmx,
    h5ad,
    merscope,
    plain,
    r_objects,
    spaceranger,
    spatialdata,
    stereoseq,
    xenium,
)
from napari_strata.io.histology import add_image
from napari_strata.io.samples.listing import PackedError
from napari_strata.io.samples.names import COUNTS, POSITIONS, SampleName, Wish
from napari_strata.io.samples.sample import Sample
from napari_strata.io.samples.search import Search
from napari_strata.io.scene import Scene
from napari_strata.io.tables import table_name
from napari_strata.io.upright import libraries_for_scanpy
from napari_strata.preprocess.counts import describe_counts
from napari_strata.preprocess.gene_names import with_gene_names
from napari_strata.preprocess.matrices import name_counts
from napari_strata.spatial.sections import name_key, require_told_apart

if TYPE_CHECKING:
    from anndata import AnnData

INSTRUMENTS = (spaceranger, xenium, merscope, cosmx, stereoseq)
WHOLE_SECTIONS = (h5ad, spatialdata, r_objects)


@logged
def read(
    path: PathLike,
    *,
    bin_size: int | None = None,
    sample: str | None = None,
    expression: PathLike | None = None,
    layer: str | None = None,
    x: str | None = None,
    y: str | None = None,
    image: PathLike | None = None,
    image_scale: float | None = None,
    section_key: str | None = None,
) -> AnnData:
    """Read a section.

    Where the files leave something open, `Ambiguous` names the option that settles it. Whatever is left out or
    chosen for you is said in a `StrataWarning`, and kept in ``uns["strata"]["reading"]["notes"]``.

    Parameters
    ----------
    path
        An instrument's folder, its archive or one of its files; AnnData or SpatialData; a Seurat object or
        SpatialExperiment; a Stereo-seq GEM; or a table of coordinates or its folder.
    bin_size
        For Visium HD in µm, by default 8 or the nearest that there is. For Stereo-seq in nanoballs, by default 50.
    sample
        Which of a folder's samples, of a SpatialData store's tables, or of an R file's objects or assays.
    expression
        The file of counts, where its name does not say; ``"none"`` opens the positions alone.
    layer
        The matrix that holds the counts: a layer's name, ``"X"`` or ``"raw"``. By default, the one that ``X`` was
        made from.
    x, y
        The columns of the coordinates, in a table or in ``obs``.
    image, image_scale
        A picture to lay under the spots, and its pixels for each unit of the coordinates.
    section_key
        The ``obs`` column that tells several sections apart, ``"z"`` for the third coordinate, or ``"none"``. By
        default it is found from the columns' names, and from which spots lie on each other.

    Returns
    -------
    The section. ``obsm["spatial"]`` holds each spot's (x, y), and ``uns["spatial"]`` the histology as scanpy keeps it.

    Examples
    --------
    >>> strata.write(strata.simulate_section(n_spots=100, n_genes=50), "section.h5ad")
    >>> strata.read("section.h5ad").n_vars
    50
    """
    found = packed.found(path)
    options = Options(bin_size, sample, expression, layer, x, y, image, image_scale, section_key)
    report(f"Reading {found.name}")
    notes: list[str] = []
    with hearing_notes(notes.append):
        section = _section_at(found, options)
    section.uns.get(slots.UNS, {}).pop("reading", None)
    if notes := list(dict.fromkeys(notes)):
        slots.record(section, "reading", notes=notes)
    for text in notes:
        note(text)
    return section


def settle_counts(table: AnnData, layer: str | None, path: Path) -> None:
    """Give the genes their names, and say which matrix holds the counts."""
    if (var := with_gene_names(table.var)) is not table.var:
        table.var = var
    if table.raw is not None and (var := with_gene_names(table.raw.var)) is not table.raw.var:
        table.raw = type(table)(table.raw.X, var=var, varm=dict(table.raw.varm))
    if layer is not None:
        name_counts(table, layer, path)
    if choice := describe_counts(table):
        has_others = layer is None and (table.raw is not None or any(table.layers))
        note(choice + " To use another matrix, set layer=." * has_others)


def is_section(path: Path) -> bool:
    """Whether to offer to open it. What is nearly a section counts, so that the user hears what it lacks."""
    try:
        if table_name(path) and not plain.has_coordinates(path):
            return stereoseq.recognise(path, Wish(file=path)) is not None
        return _sample_at(path, Options(), unpack=False) is not None or refusals.explains(path)
    except (PackedError, Ambiguous):
        return True
    except StrataError:
        return False


def quick_scene(path: Path, **given: Any) -> Scene | None:
    """The spots and histology without the counts, where the format allows that and nothing need be unpacked."""
    options = Options(**given)
    with suppress(PackedError), hearing_notes(lambda _: None):  # reading the section will say the same
        sample = _sample_at(path, options, unpack=False)
        if sample is None or options.image or options.section_key or options.x or not hasattr(sample.format, "scene"):
            return None
        if any(packed.is_packed(file) and not table_name(file) for file in sample.every_file):
            return None
        scene: Scene | None = sample.format.scene(sample, options)
        return scene
    return None


def sample_names(path: Path) -> list[str]:
    """Those of a folder's or an archive's samples, if it holds several."""
    try:
        _sample_at(packed.found(path), Options())
    except Ambiguous as question:
        return list(map(str, question.choices)) if question.option == "sample" else []
    return []


def files_read(path: Path, **given: Any) -> list[Path]:
    """The files that reading this path may use, as far as that can be told quickly."""
    with suppress(PackedError, StrataError):
        if sample := _sample_at(existing(path), Options(**given), unpack=False):
            return [files[0] for files in sample.files.values() if files]
    return []


def _section_at(path: Path, options: Options) -> AnnData:
    if (sample := _sample_at(path, options)) is None:
        raise refusals.not_a_section(path)
    section: AnnData = sample.format.read(sample, options)
    settle_counts(section, options.layer, path)
    if options.section_key is not None:
        name_key(section, options.section_key)
    try:
        require_told_apart(section)
    except Ambiguous:
        if "format_version" not in section.uns.get(slots.UNS, {}):
            raise
        name_key(section, "")  # it was saved as one section, and so opens as one
    if options.image is not None and (image := sample.locate(options.image)) != sample.shows:
        add_image(section, image, image_scale=options.image_scale)
        sample.use(image)
    if sample.format not in WHOLE_SECTIONS:
        sample.note_unused(has_counts=section.n_vars > 0, chose_counts=options.expression is not None)
    if n_off := slots.on_glass(section).sum():
        note(f"{n_off:,} spots have in_tissue = 0, and take no part.")
    if slots.libraries(section):
        section.uns[slots.SPATIAL] = libraries_for_scanpy(section)
    return section


def _sample_at(path: Path, options: Options, *, unpack: bool = True) -> Sample | None:
    path = Path(os.path.abspath(path))  # noqa: PTH100 - so that "." has a name, and links are not followed
    if form := next((form for form in WHOLE_SECTIONS if form.claims(path)), None):
        return Sample(SampleName.of(""), form, path.parent, {POSITIONS: [path], COUNTS: [path]})
    if refusals.is_foreign(path):
        return None
    # Columns that the user names are those of a plain table, whatever wrote it.
    is_plain = bool(table_name(path) and (options.x or options.y))
    search = Search(() if is_plain else INSTRUMENTS, (plain,), WHOLE_SECTIONS, unpack)
    return search.find(path, Wish(options.sample, x=options.x))
