"""Opens napari with Strata's docks."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from napari_strata.gui.canvas.layers import add_section
from napari_strata.gui.reader import open_path
from napari_strata.gui.workspace.open_section import OpenSection
from napari_strata.io.files import PathLike
from napari_strata.io.scene import scene_of

if TYPE_CHECKING:
    from anndata import AnnData
    from napari import Viewer

    from napari_strata.gui.steps.dock import Dock

DOCKS = ("Section", "View", "Rank", "Domains", "Map cells")


def view(section: AnnData | PathLike, *, block: bool = True, **options: Any) -> Viewer:
    """Open a section in napari, with every dock.

    Parameters
    ----------
    section
        An AnnData, into which the docks write their results, or a path.
    block
        Whether a script waits here until the window closes. A notebook never waits.
    options
        Those of `read`, with a path.

    Returns
    -------
    napari's viewer.

    Examples
    --------
    >>> viewer = strata.view(strata.simulate_section(n_spots=200), block=False)
    >>> viewer.title
    'Strata: section'
    >>> viewer.close()
    """
    import napari
    from anndata import AnnData

    if isinstance(section, AnnData):
        data = section
        opened = OpenSection(
            "section",
            scene_of(data),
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
    QApplication.processEvents()  # the tabs appear, and the canvas takes its size before the section is fitted to it
    frame.raise_()
    add_section(viewer, section)
    return viewer, dock
