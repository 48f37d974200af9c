"""File > Open Sample."""

from __future__ import annotations

from pathlib import Path

import napari_strata as strata
from napari_strata.datasets.public import MOUSE_BRAIN, fetch_mouse_brain
from napari_strata.datasets.tissue import Tissue
from napari_strata.errors import StrataError
from napari_strata.gui.layers import LayerData, layer_data
from napari_strata.gui.reader import open_path
from napari_strata.gui.state import OpenSection
from napari_strata.io.picture import picture_from

SPOTS = 3000


def simulated_section() -> OpenSection:
    tissue = Tissue(SPOTS)
    return OpenSection(
        "simulated",
        picture_from(tissue.xy, tissue.libraries(seed=0)),
        lambda: strata.simulate_section(n_spots=SPOTS),
        lambda: strata.simulate_reference(),
    )


def simulated() -> list[LayerData]:
    return layer_data(simulated_section())


def mouse_brain() -> list[LayerData]:
    return layer_data(open_path(_download()))


def _download() -> Path:
    """napari waits for a sample's layers, so the window is kept alive by a dialog's own event loop."""
    from qtpy.QtWidgets import QApplication, QProgressDialog

    from napari_strata.gui.jobs import Job

    if QApplication.instance() is None:
        return fetch_mouse_brain()
    dialog = QProgressDialog(f"Downloading {MOUSE_BRAIN}…", "Cancel", 0, 0, QApplication.activeWindow())
    outcomes: list[Path | str] = [f"The download of {MOUSE_BRAIN} was cancelled; open the sample again to finish it."]
    job = Job(fetch_mouse_brain)
    job.returned.connect(outcomes.append)
    job.failed.connect(outcomes.append)
    job.finished.connect(dialog.accept)
    job.start()
    dialog.exec()
    dialog.deleteLater()
    if isinstance(outcomes[-1], str):
        raise StrataError(outcomes[-1])
    return outcomes[-1]
