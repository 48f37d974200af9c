"""Opens napari with Strata's docks."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from napari_strata.gui.layers import add_section
from napari_strata.gui.reader import open_path
from napari_strata.gui.state import OpenSection
from napari_strata.io.files import PathLike
from napari_strata.io.picture import picture_of

if TYPE_CHECKING:
    from anndata import AnnData
    from napari import Viewer

    from napari_strata.gui.widgets.dock import Dock

DOCKS = ("Section", "View", "Rank", "Domains", "Map cells")


def view(section: AnnData | PathLike, *, block: bool = True, **options: Any) -> Viewer:
    """Open a section in napari. The docks write their results into this same AnnData.

    A script waits here until the window closes, unless ``block=False``; a notebook never waits. With a path,
    the options are those of `read`.
    """
    import napari
    from anndata import AnnData

    if isinstance(section, AnnData):
        data = section
        opened = OpenSection(
            "section",
            picture_of(data),
            lambda: data,
            f"...  # your AnnData of {data.n_obs} spots and {data.n_vars} genes",
        )
    else:
        opened = open_path(section, **options)
    viewer, _ = open_window(opened, front="Section")
    if block:
        napari.run()
    return viewer


def demo() -> None:
    """Open the simulated section and find its domains."""
    import napari

    from napari_strata.gui.samples import simulated_section

    _viewer, dock = open_window(simulated_section(), front="Domains")
    dock.run_button.click()
    napari.run()


def open_window(section: OpenSection, front: str) -> tuple[Viewer, Dock]:
    """A new window with the section and every dock, and the dock that is in front."""
    import napari
    from qtpy.QtWidgets import QApplication

    viewer = napari.Viewer(title=f"Strata: {section.name}")
    docks = {name: viewer.window.add_plugin_dock_widget("napari-strata", name, tabify=True) for name in DOCKS}
    frame, dock = docks[front]
    frame.raise_()
    QApplication.processEvents()  # the canvas takes its final size before the section is fitted to it
    add_section(viewer, section)
    return viewer, dock
