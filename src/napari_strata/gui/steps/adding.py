"""Buttons that add embeddings and annotations from files, shared by the Section and Rank docks."""

from __future__ import annotations

from qtpy.QtWidgets import QFileDialog, QWidget

from napari_strata.gui.controls.basic import TABLES, button, row
from napari_strata.gui.steps.dock import Dock
from napari_strata.io.join import add_annotations, add_embeddings


def adding_buttons(dock: Dock) -> QWidget:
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

    joined = "Rows are matched to spots by barcode."
    buttons = [
        button(
            "Embeddings folder…", "add_folder", f"Add every table in a folder as an embedding. {joined}", from_folder
        ),
        button("Files…", "add_files", f"Add chosen tables as embeddings. {joined}", from_files),
        button("Annotations…", "add_annotations", f"Add a table of known labels. {joined}", annotations),
    ]
    dock.starters += buttons
    return row("Add", *buttons)
