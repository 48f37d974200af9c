"""Opens napari with the Strata dock."""

from __future__ import annotations

import gc
import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from napari_strata.gui.canvas.layers import add_section
from napari_strata.gui.reader import as_open, open_paths
from napari_strata.gui.workspace.open_section import OpenSection
from napari_strata.io.files import PathLike

if TYPE_CHECKING:
    from anndata import AnnData
    from napari import Viewer

    from napari_strata.gui.strata_dock import StrataDock


def view(section: AnnData | PathLike | Sequence[PathLike], *, block: bool = True, **options: Any) -> Viewer:
    """Open a section in napari, with the Strata dock.

    Parameters
    ----------
    section
        An AnnData, into which the dock writes its results, or a path. Several paths, or a sample sheet, are a study.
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
        opened = as_open("section", section, f"...  # your AnnData of {section.n_obs} spots and {section.n_vars} genes")
    else:
        opened = open_paths([section] if isinstance(section, str | os.PathLike) else section, **options)
    viewer, _ = open_window(opened)
    if block:
        napari.run()
    return viewer


def demo() -> None:
    """Open the simulated section and find its domains."""
    import napari

    from napari_strata.gui.samples import simulated_section

    _viewer, dock = open_window(simulated_section())
    dock.turn_to("Domains").run_button.click()
    napari.run()


def open_window(section: OpenSection) -> tuple[Viewer, StrataDock]:
    """A new window that has the section and the Strata dock. napari's Window menu brings its own docks back."""
    import napari
    from qtpy.QtCore import Qt
    from qtpy.QtWidgets import QApplication, QDockWidget

    viewer = napari.Viewer(title=f"Strata: {section.name}")
    frame, dock = viewer.window.add_plugin_dock_widget("napari-strata", "Strata")
    window = frame.window()
    for other in window.findChildren(QDockWidget):
        other.setVisible(other is frame)
    screen = window.screen().availableGeometry()
    if window.width() < 3 * dock.sizeHint().width():  # the tissue should have two thirds
        window.resize(screen.size())
        window.showMaximized()
    window.resizeDocks([frame], [max(dock.sizeHint().width(), window.width() // 4)], Qt.Orientation.Horizontal)
    QApplication.processEvents()  # the canvas takes its size before the section is fitted to it
    add_section(viewer, section)
    # A full garbage collection would stop the window for 200 ms, nearly all of it spent on the imported modules.
    gc.freeze()
    window.destroyed.connect(lambda: gc.unfreeze())
    QApplication.processEvents()
    return viewer, dock
