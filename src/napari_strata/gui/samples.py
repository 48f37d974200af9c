"""File > Open Sample."""

from __future__ import annotations

import napari_strata as strata
from napari_strata.core.log import logged
from napari_strata.datasets.public import MOUSE_BRAIN, fetch_mouse_brain
from napari_strata.datasets.tissue import Tissue
from napari_strata.gui.canvas.layers import LayerData, layer_data
from napari_strata.gui.reader import open_path
from napari_strata.gui.workspace.open_section import OpenSection
from napari_strata.io.scene import scene_from

SPOTS = 3000  # as many as a Visium section has


def simulated_section() -> OpenSection:
    tissue = Tissue(SPOTS)
    return OpenSection(
        "simulated",
        scene_from(tissue.xy, tissue.libraries(seed=0)["simulated"], name="simulated"),
        lambda: logged(strata.simulate_section)(n_spots=SPOTS),
        f"strata.simulate_section(n_spots={SPOTS})",
        lambda: logged(strata.simulate_reference)(),
    )


def simulated() -> list[LayerData]:
    return layer_data(simulated_section())


def mouse_brain() -> list[LayerData]:
    from napari_strata.gui.controls.jobs import wait_for

    return layer_data(open_path(wait_for(fetch_mouse_brain, f"Downloading {MOUSE_BRAIN}")))
