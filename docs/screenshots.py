"""Makes the manual's screenshots from the simulated section. Without a screen, run it under xvfb-run."""

from pathlib import Path

import numpy as np
from PIL import Image
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QAbstractButton

from napari_strata.gui.launch import open_window
from napari_strata.gui.samples import simulated_section
from napari_strata.gui.steps.dock import Dock
from napari_strata.gui.steps.judge.dock import COMPARISON
from napari_strata.gui.steps.parts.figure_dialog import FigureDialog

FOLDER = Path(__file__).with_name("images")
viewer, dock = open_window(simulated_section())
dock.window().showNormal()
viewer.window.resize(1366, 768)


def settle():
    QTest.qWait(300)
    while any(each.is_busy for each in (dock.presenter, dock, *dock.findChildren(Dock))):
        QTest.qWait(100)


def press(name):
    (dock.page.findChild(QAbstractButton, name) or dock.findChild(QAbstractButton, name)).click()
    settle()


def save(name, widget=None):
    settle()
    QTest.qWait(3000)
    FOLDER.mkdir(exist_ok=True)
    Image.fromqpixmap((widget or dock.window()).grab()).save(FOLDER / f"{name}.webp", quality=80)


settle()
dock.turn_to("Rank")
press("run")
press("compare_top")
save("rank")

listed = dock.turn_to("Domains").list
press("run")
listed.rename(dock.section.data.obs.query("domain == 'Tumour'")["strata_domain"].mode()[0], "Tumour")
save("domains")

genes = dock.turn_to("Genes")
settle()
dock.colours.choose(", ".join(["Domains", *genes.dots.genes[::6]]))
press("outlined")
save("view")
press("figure")
save("figure", dialog := dock.window().findChild(FigureDialog))
dialog.reject()
press("outlined")

judge = dock.turn_to("Judge")
judge.views.turn_to(COMPARISON)
settle()
press("side_by_side")
save("judge")

dock.colours.choose("Domains")
press("lasso")
dock.tools.selecting.stroke(np.array([[2200, 1500], [3200, 1300], [3500, 2200], [3100, 2700], [2500, 2500]]))
save("correct")
press("clear")
press("lasso")

dock.turn_to("Cells")
press("run")
save("map")
viewer.close()
