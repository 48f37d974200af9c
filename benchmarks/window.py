"""The longest stall, and the time until all is drawn, for each thing that a user does in the Strata dock.

The argument is a section with domains; by default the two real ones, and a million simulated cells.
"""

import subprocess
import sys
import tempfile
import time
from itertools import pairwise

import numpy as np

import napari_strata as strata


def open_strata(section):
    viewer = strata.view(section, block=False)
    viewer.window.resize(1366, 768)
    return viewer, viewer.window.dock_widgets["Strata (napari-strata)"]


def spin(dock, at_least=0.3):
    """Run the window until it has been idle for that long; return when the work ended, and the longest stall."""
    from qtpy.QtCore import QEventLoop, QTimer

    from napari_strata.gui.steps.dock import Dock

    loop, timer, ticks, busy = QEventLoop(), QTimer(), [time.perf_counter()], [time.perf_counter()]
    workers = [dock.presenter, dock, *dock.findChildren(Dock)]

    def tick():
        ticks.append(time.perf_counter())
        if any(each.is_busy for each in workers) or ticks[-1] - ticks[-2] > 0.03:  # drawing the result counts too
            busy.append(ticks[-1])
        elif ticks[-1] - max(busy[-1], ticks[1]) > at_least:
            loop.quit()

    timer.timeout.connect(tick)
    timer.start(5)
    loop.exec()
    return busy[-1] - ticks[0], max(after - before for before, after in pairwise(ticks))


def actions(viewer, dock):
    genes, listed = list(dock.section.data.var_names[:6]), dock.pages["Domains"].list
    xy, (low, high) = dock.section.scene.xy, dock.section.scene.bounds
    turn = np.linspace(0, 2 * np.pi, 200)
    circle = (low + high) / 2 + (high - low) / 4 * np.column_stack([np.cos(turn), np.sin(turn)])

    def take_guide():
        dock.pages["Domains"].guide.label.setEditText("Dabbed")
        dock.pages["Domains"].guide.brush.click()

    def zoom():
        viewer.scene.camera.zoom *= 3

    return {
        "the list of domains": lambda: dock.turn_to("Domains"),
        "a gene": lambda: dock.colours.choose(genes[0]),
        "its range": lambda: dock.appearance.high.setValue(1),
        "outlines": dock.appearance.ticks["outlined"].click,
        "four panels": lambda: dock.colours.choose(", ".join(["Domains", *genes[:3]])),
        "zooming": zoom,
        "a blend": lambda: dock.restyle(genes_as="blend"),
        "a lasso": lambda: dock.tools.selecting.stroke(circle),
        "moving it to a domain": lambda: dock.card.composition.acted.emit(listed.names[0], ""),
        "one domain more": lambda: dock.pages["Domains"].count.box.stepUp(),
        "taking the guide": take_guide,
        "a dab": lambda: dock.tools.selecting.stroke(xy[[0, 0]]),
        "a second dab": lambda: dock.tools.selecting.stroke(xy[[len(xy) // 2] * 2]),
        "renaming": lambda: listed.rename(listed.names[1], "Cortex"),
        "undo": lambda: dock.step(back=True),
        "one panel": lambda: dock.colours.choose(genes[4]),
        "a threshold": dock.card.start_threshold,
        "larger spots": lambda: dock.restyle(spot_size=2),
        "filling": lambda: dock.restyle(filled=True),
        "the dot plot": lambda: dock.turn_to("Genes"),
        "the ranking": lambda: dock.turn_to("Rank"),
        "the top four": lambda: dock.page.findChild(type(dock.run_button), "compare_top").click(),
        "judging": lambda: dock.turn_to("Judge"),
        "the figure dialog": lambda: dock.findChild(type(dock.run_button), "figure").click(),
    }


def walk(path):
    from qtpy.QtCore import QTimer

    viewer, dock = open_strata(path)
    print("  {:24}{:6.2f} s, stall {:4.0f} ms".format("loading", *np.multiply(spin(dock, 1), [1, 1000])))
    for name, act in actions(viewer, dock).items():
        shown, start = [], time.perf_counter()
        dock.section.shown.connect(note := lambda shown=shown: shown.append(time.perf_counter()))
        QTimer.singleShot(0, act)
        seconds, stall = spin(dock, 3 if "figure" in name else 0.3)
        dock.section.shown.disconnect(note)
        colours = f", new colours after {shown[0] - start:.2f} s" if shown else ""
        print(f"  {name:24}{seconds:6.2f} s, stall {1000 * stall:4.0f} ms{colours}", flush=True)
    viewer.close()


if __name__ == "__main__" and len(sys.argv) > 1:
    walk(sys.argv[1])
elif __name__ == "__main__":
    from common import DATA
    from large import section_file

    for source in (DATA / "vendor/visium_v2_cytassist", DATA / "vendor/xenium_spe", section_file(1_000_000)):
        with tempfile.TemporaryDirectory() as scratch:
            strata.find_domains(section := strata.read(source))
            strata.write(section, f"{scratch}/result.h5ad")
            print(source, flush=True)
            subprocess.run([sys.executable, __file__, f"{scratch}/result.h5ad"], check=True)
