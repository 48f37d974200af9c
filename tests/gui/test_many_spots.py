from types import SimpleNamespace

import numpy as np
import pytest
from qtpy.QtCore import Qt

from napari_strata.gui.canvas import layers
from napari_strata.gui.canvas.camera import look_at
from napari_strata.gui.steps.parts import domain_list


@pytest.fixture(autouse=True)
def _few_are_many(monkeypatch):
    monkeypatch.setattr(layers, "MOST_POINTS", 100)
    monkeypatch.setattr(layers, "MOST_RECOLOURED", 100)


def test_the_raster_shows_hovers_hides_selects_and_edits(window, dock):
    xy, colouring, layer = dock.section.scene.xy, dock.section.display.panels[0], window.shown
    assert layer.multiscale
    assert np.abs(window.colours_at(xy) - 255 * colouring.colours[:, :3]).max() < 3

    look_at(window.viewer, xy[400] - 90, xy[400] + 90)
    inside, outside = window.colours_at(xy[400] + np.array([[41, 0], [0, 52]]))
    assert np.abs(inside - 255 * colouring.colours[400, :3]).max() < 3 < np.abs(outside - inside).max()
    for callback in layer.mouse_move_callbacks:
        callback(layer, SimpleNamespace(position=xy[400, ::-1] + 5))
    assert window.viewer.help == f"spot: spot400; value: {colouring.values.iloc[400]}"
    dock.appearance.sliders["spot_size"].setValue(0.5)
    window.settle()
    assert np.abs(window.colours_at(xy[[400]] + [41, 0]) - inside).max() > 20

    listed = window.turn_to(dock, "Domains").list
    listed.item(colouring.values.cat.codes.iloc[400], domain_list.SHOWN).setCheckState(Qt.CheckState.Unchecked)
    window.settle()
    assert np.abs(window.colours_at(xy[[400]]) - inside).max() > 20

    window.click(dock, "brush")
    window.drag([xy[400], xy[400] + 2])
    dock.card.name.setText("Mine")
    window.click(dock, "assign")
    assert list(np.flatnonzero(dock.section.data.obs["strata_final"] == "Mine")) == [400]
    assert np.abs(window.colours_at(xy[[400]]) - 255 * dock.section.display.panels[0].colours[400, :3]).max() < 3


def test_panels_and_placed_cells_are_rasters_too(window):
    window.viewer.open_sample("napari-strata", "simulated")
    rank, mapping = window.dock("Rank"), window.dock("Map cells")
    window.click(rank, "run")
    window.click(rank, "compare_top")
    assert sum(layer.visible and getattr(layer, "multiscale", False) for layer in window.viewer.layers) == 4
    window.click(mapping, "run")
    (cells,) = mapping.section.display.panels
    placed = np.isfinite(cells.xy[:, 0])
    assert (np.abs(window.colours_at(cells.xy[placed]) - 255 * cells.colours[placed, :3]).max(axis=1) < 3).mean() > 0.9
