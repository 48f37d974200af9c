"""File > Open Sample."""

from __future__ import annotations

import napari_strata as strata
from napari_strata.datasets.public import MOUSE_BRAIN, fetch_mouse_brain
from napari_strata.datasets.tissue import Tissue
from napari_strata.gui.layers import LayerData, layer_data
from napari_strata.gui.reader import open_path
from napari_strata.gui.state import OpenSection
from napari_strata.io.picture import picture_from

SPOTS = 3000


def simulated_section() -> OpenSection:
    tissue = Tissue(SPOTS)
    return OpenSection(
        "simulated",
        picture_from(tissue.xy, tissue.libraries(seed=0)["simulated"], name="simulated"),
        lambda: strata.simulate_section(n_spots=SPOTS),
        f"strata.simulate_section(n_spots={SPOTS})",
        lambda: strata.simulate_reference(),
    )


def simulated() -> list[LayerData]:
    return layer_data(simulated_section())


def mouse_brain() -> list[LayerData]:
    from napari_strata.gui.jobs import wait_for

    return layer_data(open_path(wait_for(fetch_mouse_brain, f"Downloading {MOUSE_BRAIN}")))
