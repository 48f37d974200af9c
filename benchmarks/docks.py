"""Each dock's main job in a real window: its time, the window's longest stall, and the time to cancel.

Without a screen: ``xvfb-run -a python benchmarks/docks.py``.
"""

import threading
import time

import napari
import numpy as np
from common import DATA
from qtpy.QtCore import QEventLoop, QTimer

import napari_strata as strata


def spin(until, after=0.0):
    """Run the window until the condition holds; return the seconds taken and the longest stall."""
    loop, timer, ticks = QEventLoop(), QTimer(), [time.perf_counter()]

    def tick():
        ticks.append(time.perf_counter())
        if ticks[-1] - ticks[0] > after and until():
            loop.quit()

    timer.timeout.connect(tick)
    timer.start(5)
    loop.exec()
    return ticks[-1] - ticks[0], np.diff(ticks).max()


def workers_stopped():
    return not any(thread.name.startswith("strata") for thread in threading.enumerate())


def measure(name, section, reference=None):
    viewer = strata.view(section, block=False)
    frame, dock = viewer.window.add_plugin_dock_widget("napari-strata", name)
    frame.raise_()
    dock.section.reference = reference
    spin(workers_stopped, after=1)
    for state in ("first", "warm"):
        QTimer.singleShot(0, dock.run_button.click)
        took, stall = spin(lambda: dock.run_button.isEnabled() and workers_stopped(), after=0.1)
        stall = max(stall, spin(workers_stopped, after=0.3)[1])  # drawing the result counts too
        print(f"{name}, {state}: {took:.2f} s; longest stall {stall * 1000:.0f} ms. {dock.message.text()}")
    dock.run_button.click()
    spin(lambda: True, after=took / 2)
    dock.cancel()
    print(f"{name}: the worker stops {spin(workers_stopped)[0]:.2f} s after Cancel")
    napari.Viewer.close_all()


resept = strata.read(DATA / "resept_151507")
strata.add_embeddings(resept, DATA / "resept_151507/embeddings")
measure("Rank", resept)
measure("Domains", strata.read(DATA / "vendor/visium_v2_cytassist"))
measure("Map cells", strata.simulate_section(), strata.simulate_reference)
