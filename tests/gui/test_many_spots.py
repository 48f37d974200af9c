from types import SimpleNamespace

import numpy as np
import pytest
from qtpy.QtCore import Qt

from napari_strata.gui.canvas import layers


@pytest.fixture(autouse=True)
def _few_are_many(monkeypatch):
    monkeypatch.setattr(layers, "MOST_POINTS", 100)


def on_screen(window, xy):
    """The colours that the canvas really shows at these positions."""
    window.qtbot.wait(200)
    shot, camera = window.viewer.screenshot(canvas_only=True, flash=False), window.viewer.scene.camera
    at = (xy[:, ::-1] - camera.center[1:]) * camera.zoom + np.divide(shot.shape[:2], 2)
    return shot[tuple(at.astype(int).T)][:, :3].astype(int)


def test_the_raster_shows_hovers_hides_selects_and_edits(opened, section):
    view, domains = opened.dock("View"), opened.dock("Domains")
    opened.click(domains, "run")
    xy, colouring, layer = section.obsm["spatial"], domains.section.colouring, opened.shown
    assert layer.multiscale
    layers.look_at(opened.viewer, *domains.section.scene.bounds)
    assert np.abs(on_screen(opened, xy) - 255 * colouring.colours[:, :3]).max() < 3

    layers.look_at(opened.viewer, xy[400] - 60, xy[400] + 60)
    inside, outside = on_screen(opened, xy[400] + np.array([[24, 0], [23, 23]]))
    assert np.abs(inside - 255 * colouring.colours[400, :3]).max() < 3 < np.abs(outside - inside).max()
    for callback in layer.mouse_move_callbacks:
        callback(layer, SimpleNamespace(position=xy[400, ::-1] + 5))
    assert opened.viewer.help == f"spot: spot400; value: {colouring.values.iloc[400]}"

    view.legend.list.item(colouring.values.cat.codes.iloc[400]).setCheckState(Qt.CheckState.Unchecked)
    assert np.abs(on_screen(opened, xy[[400]]) - inside).max() > 20

    domains.start_lasso()
    opened.viewer.layers.selection.active.add_rectangles([[xy[400, ::-1] - 40, xy[400, ::-1] + 40]])
    domains.correcting.target.setEditText("Mine")
    opened.click(domains, "assign")
    assert list(np.flatnonzero(domains.section.data.obs["strata_final"] == "Mine")) == [400]
    assert np.abs(on_screen(opened, xy[[400]]) - 255 * domains.section.colouring.colours[400, :3]).max() < 3


def test_comparing_and_placed_cells_are_rasters_too(window):
    window.viewer.open_sample("napari-strata", "simulated")
    rank, mapping = window.dock("Rank"), window.dock("Map cells")
    window.click(rank, "run")
    window.click(rank, "compare_top")
    window.wait(lambda: rank.section.shown_before is not None)
    assert len({tuple(layer.translate) for layer in window.viewer.layers if layer.visible and layer.multiscale}) == 4
    window.click(mapping, "run")
    cells = mapping.section.colouring
    layers.look_at(window.viewer, *mapping.section.scene.bounds)
    placed = np.isfinite(cells.xy[:, 0])
    assert (np.abs(on_screen(window, cells.xy[placed]) - 255 * cells.colours[placed, :3]).max(axis=1) < 3).mean() > 0.9
