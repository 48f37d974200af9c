"""Makes the manual's screenshots from the simulated section. Without a screen, run it under xvfb-run."""

import os
from pathlib import Path
from tempfile import mkdtemp

import numpy as np
from PIL import Image
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QAbstractButton

import napari_strata as strata
from napari_strata.gui.canvas.layers import add_section
from napari_strata.gui.launch import open_window
from napari_strata.gui.reader import as_open
from napari_strata.gui.samples import simulated_section
from napari_strata.gui.steps.dock import Dock
from napari_strata.gui.steps.judge.dock import COMPARISON, TILES
from napari_strata.gui.steps.parts.figure_dialog import FigureDialog

os.environ["XDG_DATA_HOME"] = mkdtemp()  # or the dock would offer an earlier run's unsaved work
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
judge.views.turn_to(TILES)
judge.views.choice.activated.emit(0)
save("gallery")

dock.colours.choose("Domains")
press("lasso")
dock.tools.selecting.stroke(np.array([[2200, 1500], [3200, 1300], [3500, 2200], [3100, 2700], [2500, 2500]]))
save("correct")
press("clear")
press("lasso")

dock.turn_to("Cells")
press("run")
press("show_pies")
save("map")

rng, sections = np.random.default_rng(0), {}
for name in ("Mouse 1", "Mouse 2", "Mouse 3", "Mouse 4"):
    section = sections[name] = strata.simulate_section(n_spots=1200)
    is_lowered = np.outer(section.obs["domain"] == "Tumour", np.arange(section.n_vars) < 25) & (name > "Mouse 2")
    kept = rng.uniform(0.7, 1, section.n_vars) * np.where(is_lowered, rng.uniform(0.2, 0.5, section.n_vars), 1)
    section.X = rng.binomial(section.X.toarray().astype(int), kept)
study = strata.join(
    sections, table={"condition": dict(zip(sections, np.repeat(["control", "treated"], 2), strict=True))}
)
strata.find_domains(study, 6)
add_section(viewer, as_open("simulated study", study, "..."))
settle()
dock.turn_to("Compare")
settle()
press("run")
save("compare")
viewer.close()
