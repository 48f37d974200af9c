"""Makes the manual's screenshots from the simulated section. Without a screen, run it under xvfb-run."""

from pathlib import Path

import napari
from PIL import Image
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QPushButton

from napari_strata.gui.canvas.layers import look_at
from napari_strata.spatial.spot_graph import SpotGraph

FOLDER = Path(__file__).with_name("images")
viewer = napari.Viewer()
viewer.window.resize(1366, 768)
viewer.open_sample("napari-strata", "simulated")


def dock(name):
    frame, widget = viewer.window.add_plugin_dock_widget("napari-strata", name, tabify=True)
    frame.raise_()
    QTest.qWait(1500)
    look_at(viewer, *widget.section.scene.bounds)
    return widget


def press(widget, name):
    widget.findChild(QPushButton, name).click()
    while not widget.run_button.isEnabled():
        QTest.qWait(100)


def save(name):
    QTest.qWait(1500)
    FOLDER.mkdir(exist_ok=True)
    Image.fromarray(viewer.screenshot(canvas_only=False, flash=False)).save(FOLDER / f"{name}.webp", quality=80)


rank = dock("Rank")
press(rank, "run")
save("rank")
rank.tabs.setCurrentWidget(rank.validation)
press(rank, "sweep")
save("validate")

domains = dock("Domains")
press(domains, "run")
save("domains")

view = dock("View")
view.style_choice.setCurrentText("outlines")
view.style_choice.textActivated.emit("outlines")
save("view")
view.style_choice.textActivated.emit("spots")

dock("Domains").tabs.setCurrentWidget(domains.judge)
press(domains, "compare")
save("judge")

domains.tabs.setCurrentWidget(domains.correcting)
press(domains, "show_domains")
press(domains, "lasso")
viewer.layers.selection.active.add_polygons([[[1500, 2200], [1300, 3200], [2200, 3500], [2500, 2500]]])
domains.correcting.target.setEditText("Necrosis")
save("correct")
press(domains, "clear")

data = domains.section.data
data.obs["drawn"] = data.obs["domain"].where(SpotGraph.of(data).spread(SpotGraph.of(data).in_patches(0.15, 4), False))
domains.section.changed.emit()
QTest.qWait(500)
domains.tabs.setCurrentWidget(domains.learning)
domains.learning.labels.setCurrentText("drawn")
press(domains, "segment")
save("learn")

press(dock("Map cells"), "run")
save("map")
viewer.close()
