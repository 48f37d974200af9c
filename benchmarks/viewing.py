"""From a file to the first picture, and changing the gene, beside napari-spatialdata and a plain Points layer.

``STRATA_VIEWER_PEER`` names a Python that has napari-spatialdata. Each side runs in its own process, in a
window that is already open, and every time includes drawing unless it says otherwise.
"""

import os
import subprocess
import sys
import tempfile
import time

import napari
import numpy as np
from qtpy.QtWidgets import QApplication


def timed(viewer, work):
    start = time.perf_counter()
    work()
    before_drawing = time.perf_counter() - start
    viewer.screenshot(flash=False)
    return time.perf_counter() - start, before_drawing


def settle(seconds):
    end = time.perf_counter() + seconds
    while time.perf_counter() < end:
        QApplication.processEvents()
        time.sleep(0.005)


def with_strata(viewer, path):
    first = timed(viewer, lambda: viewer.open(path, plugin="napari-strata"))
    dock = viewer.window.add_plugin_dock_widget("napari-strata", "View")[1]
    while not (dock.section.is_loaded and dock.section.measured.has_gene_index):
        settle(1)
    settle(2)
    return first, lambda number: dock.show_gene(dock.section.data.var_names[number])


def with_peer(viewer, path):
    opened = {}

    def open_store():
        from napari.utils.events import EventedList
        from napari_spatialdata._sdata_widgets import SdataWidget
        from spatialdata import read_zarr

        store = read_zarr(path)
        widget = opened["widget"] = SdataWidget(viewer, EventedList([store]))
        for name in store.images:
            widget.viewer_model.add_sdata_image(store, name, "global", False)
        widget.viewer_model.add_sdata_circles(store, "spots", "global", False)

    first = timed(viewer, open_store)
    viewer.window.add_dock_widget(opened["widget"], name="SpatialData")
    view = viewer.window.add_plugin_dock_widget("napari-spatialdata", "View")[1]
    settle(3)
    return first, lambda number: view.var_widget._onAction([view.model.adata.var_names[number]])


def with_points(viewer, path):
    """What a script would do: a Points layer, recoloured with colours that are ready."""
    import napari_strata as strata

    xy = strata.read(path).obsm["spatial"]
    colours = np.random.default_rng(0).random((2, len(xy), 4))
    first = timed(viewer, lambda: viewer.add_points(xy[:, ::-1], size=8, border_width=0))
    return first, lambda number: setattr(viewer.layers[-1], "face_color", colours[number % 2])


def one_side(side, path):
    viewer = napari.Viewer()
    viewer.window.resize(1366, 768)
    settle(1)
    first, show_gene = {"strata": with_strata, "napari-spatialdata": with_peer, "points": with_points}[side](
        viewer, path
    )
    changes = []
    for number in range(12):
        changes.append(timed(viewer, lambda number=number: show_gene(number)))
        settle(0.3)
    shot = viewer.screenshot(flash=False)
    show_gene(12)
    assert (shot != viewer.screenshot(flash=False)).any()
    drawn, undrawn = np.median(changes[2:], axis=0) * 1000
    print(f"  {side}: first picture {first[0]:.2f} s; another gene {drawn:.0f} ms, or {undrawn:.0f} ms before drawing")
    viewer.close()


def as_store(section, path):
    from spatialdata import SpatialData, models, transformations

    from napari_strata.io.scene import scene_of

    scene = scene_of(section)
    images = {
        f"picture{number}": models.Image2DModel.parse(
            each.pixels,
            dims=("y", "x", "c"),
            transformations={"global": transformations.Scale([1 / each.scale] * 2, ("x", "y"))},
        )
        for number, each in enumerate(scene.histologies)
    }
    section.obs = section.obs.assign(region="spots", instance=range(section.n_obs)).astype({"region": "category"})
    section.uns = {}
    spots = models.ShapesModel.parse(scene.xy, geometry=0, radius=scene.spot_diameter / 2)
    table = models.TableModel.parse(section, "spots", "region", "instance")
    SpatialData(images=images, shapes={"spots": spots}, tables={"table": table}).write(path)


if len(sys.argv) > 1:
    one_side(*sys.argv[1:])
else:
    from common import DATA
    from large import section_file

    import napari_strata as strata

    for name in ("visium_v2_cytassist", "xenium_spe"):
        print(name, flush=True)
        subprocess.run([sys.executable, __file__, "strata", DATA / "vendor" / name], check=True)
        if peer := os.environ.get("STRATA_VIEWER_PEER"):
            with tempfile.TemporaryDirectory() as scratch:
                as_store(strata.read(DATA / "vendor" / name), f"{scratch}/store.zarr")
                subprocess.run([peer, __file__, "napari-spatialdata", f"{scratch}/store.zarr"], check=True)
    print("A million simulated cells", flush=True)
    for side in ("strata", "points"):
        subprocess.run([sys.executable, __file__, side, section_file(1_000_000)], check=True)
