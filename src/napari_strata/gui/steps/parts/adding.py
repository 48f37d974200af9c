"""A menu that adds labels and embeddings from files."""

from __future__ import annotations

from typing import Any

from qtpy.QtWidgets import QFileDialog, QWidget

from napari_strata.gui.controls.basic import TABLES, menu_button
from napari_strata.gui.steps.dock import Dock
from napari_strata.io.adding import add_annotations, add_embeddings
from napari_strata.io.regions import add_geojson

REGIONS = "Regions from QuPath or Xenium Explorer (*.geojson *.json *.gz *.zip *.csv)"


def adding_button(dock: Dock) -> QWidget:
    def embeddings(source: str | list[str]) -> None:
        if source:
            dock.edit(
                lambda data: add_embeddings(data, source), lambda keys: dock.say(f"Embeddings added: {len(keys)}.")
            )

    def from_folder() -> None:
        embeddings(QFileDialog.getExistingDirectory(dock, "Folder of embeddings"))

    def from_files() -> None:
        embeddings(QFileDialog.getOpenFileNames(dock, "Embeddings", "", TABLES)[0])

    def annotations() -> None:
        if path := QFileDialog.getOpenFileName(dock, "Annotations", "", TABLES)[0]:
            dock.edit(lambda data: add_annotations(data, path), annotated)

    def annotated(names: list[str]) -> None:
        if names and dock.section is not None and not dock.section.labelling.is_in(dock.section.data):
            dock.show_labelling(names[0])
        dock.say(
            f"Labels added: {', '.join(names)}." if names else "Columns were added, but none of them holds labels."
        )

    def regions(path: str = "", **options: Any) -> None:
        if path := path or QFileDialog.getOpenFileName(dock, "Drawn regions", "", REGIONS)[0]:
            job = dock.edit(lambda data: add_geojson(data, path, **options), dock.show_labelling)
            dock.asking(job, lambda given: regions(path, **given))

    made = menu_button(
        "Add labels or embeddings",
        "add",
        "Add labels or embeddings from files. Rows are matched to spots by barcode.",
        add_annotations=("Labels from a table…", annotations),
        import_geojson=("Regions from QuPath or Xenium Explorer…", regions),
        add_files=("Embeddings from tables…", from_files),
        add_folder=("A folder of embeddings…", from_folder),
    )
    dock.starters.append(made)
    return made
