"""Times each feature through the API, the command line and its dock, on simulated sections of three sizes.

Each measurement has a process of its own. Cold is the first run in it, with the imports that the feature needs, and
warm the second, which long jobs go without. A command is always cold, and its time includes
reading and writing. Memory is the process's peak.
Without a screen: ``xvfb-run -a python benchmarks/everything.py``.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import threading
import time
from itertools import pairwise, product
from pathlib import Path
from typing import NamedTuple

import napari_strata as strata

LONGEST_REPEATED = 30  # seconds; beside a longer run, imports and compiling are lost in the noise


class Feature(NamedTuple):
    needs_results: bool
    call: object  # of the section and the reference's path
    command: str | None
    dock: str
    button: str


def rank(section, _):
    strata.rank_embeddings(section, strata.sample_embeddings(section))


def map_cells(section, reference):
    strata.map_cells(strata.read_reference(reference), section).transfer_labels("cell_type")


def compare_backbones(_, reference):
    strata.compare_backbones(strata.read_reference(reference), "cell_type")


FEATURES = {
    "open": Feature(False, None, "convert {section} --out out.h5ad", "Section", "run"),
    "rank": Feature(False, rank, "rank {section}", "Rank", "sample"),
    "domains": Feature(False, lambda section, _: strata.find_domains(section), "domains {section}", "Domains", "run"),
    "segment": Feature(
        False,
        lambda section, _: strata.segment(section, "domain"),
        "segment {section} --annotation domain",
        "Domains",
        "segment",
    ),
    "map": Feature(False, map_cells, "map {reference} {section} --labels cell_type", "Map cells", "run"),
    "genes": Feature(False, lambda section, _: strata.spatially_variable_genes(section), None, "Domains", "find_genes"),
    "check": Feature(True, lambda section, _: strata.check_section(section), None, "Section", "check"),
    "describe": Feature(True, lambda section, _: strata.domain_table(section), None, "Domains", "describe"),
    "edit": Feature(True, lambda section, _: strata.merge_domains(section, "2", "2"), None, "Domains", "merge"),
    "save": Feature(True, lambda section, _: strata.write(section, "out.h5ad"), None, "Section", "save"),
    "report": Feature(
        True,
        lambda section, _: strata.write_report(section, "out.html"),
        "report {section} --out out.html",
        "Section",
        "report",
    ),
}
ON_REQUEST = {
    "validate": Feature(
        True,
        lambda section, _: strata.validate_ranking(section, "domain"),
        "validate {section} --annotation domain",
        "Rank",
        "sweep",
    ),
    "backbones": Feature(
        False, compare_backbones, "backbones {reference} --labels cell_type", "Map cells", "compare_backbones"
    ),
    **{
        name: Feature(
            False,
            lambda section, _, name=name: strata.sample_embeddings(section, samplers=name),
            f"rank {{section}} --sampler {name}",
            None,
            None,
        )
        for name in ("spagcn", "spagcn_mp_mim", "resept")
    },
}


def through_api(feature, path, reference):
    section, figures = feature.call and strata.read(path), {}
    for state in ("cold", "warm"):
        start = time.perf_counter()
        feature.call(section, reference) if feature.call else strata.read(path)
        figures[state] = time.perf_counter() - start
        if figures[state] > LONGEST_REPEATED:
            break
    return figures


def through_dock(feature, path, reference):
    from qtpy.QtCore import QEventLoop, QTimer
    from qtpy.QtWidgets import QFileDialog, QInputDialog, QPushButton

    def spin(at_least=0.3, until=lambda: True):
        """Run the window until no job has run for that long; return when the last one ended, and the longest stall."""
        loop, timer, ticks, busy = QEventLoop(), QTimer(), [time.perf_counter()], [time.perf_counter()]

        def tick():
            ticks.append(time.perf_counter())
            is_working = any(thread.name.startswith("strata") for thread in threading.enumerate())
            if is_working or not until() or ticks[-1] - ticks[-2] > 0.03:  # drawing the result counts too
                busy.append(ticks[-1])
            elif ticks[-1] - max(busy[-1], ticks[1]) > at_least:
                loop.quit()

        timer.timeout.connect(tick)
        timer.start(5)
        loop.exec()
        return busy[-1] - ticks[0], max(after - before for before, after in pairwise(ticks))

    QFileDialog.getSaveFileName = lambda _, __, suggested, ___: (suggested, "")
    QInputDialog.getText = lambda *_, text: (text, True)
    viewer = strata.view(path if feature.call else strata.simulate_section(n_spots=100), block=False)
    viewer.window.resize(1366, 768)
    frame, dock = viewer.window.add_plugin_dock_widget("napari-strata", feature.dock)
    frame.raise_()
    dock.section.make_reference = lambda: strata.read_reference(reference)
    if feature.call is None:
        dock.path.setText(path)
    spin(1)
    figures, button = {}, dock.findChild(QPushButton, feature.button)
    for state in ("cold", "warm"):
        QTimer.singleShot(0, button.click)
        figures[state], figures[f"{state} stall"] = spin(until=dock.run_button.isEnabled)
        assert not dock.message.styleSheet(), dock.message.text()
        if figures[state] > LONGEST_REPEATED:
            break
    viewer.close()
    return figures


def in_own_process(command):
    with tempfile.TemporaryDirectory() as scratch:
        start = time.perf_counter()
        with subprocess.Popen(
            command, cwd=scratch, stdout=subprocess.PIPE, env=os.environ | {"XDG_DATA_HOME": scratch}
        ) as process:
            output, (_, status, usage) = process.stdout.read(), os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(f"{command} failed")
    figures = json.loads(output) if output.startswith(b"{") else {"cold": time.perf_counter() - start}
    return figures | {"GB": usage.ru_maxrss / (1e9 if sys.platform == "darwin" else 1e6)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", nargs="+", type=int, default=[4000, 100_000, 1_000_000])
    parser.add_argument("--features", nargs="+", choices=FEATURES | ON_REQUEST, default=list(FEATURES))
    parser.add_argument("--interfaces", nargs="+", default=["api", "command", "dock"])
    parser.add_argument("--kind", choices=["cells", "bins"], default="cells")
    wanted = parser.parse_args()
    program = Path(sys.executable).with_name("napari-strata")
    for n, name, interface in product(wanted.sizes, wanted.features, wanted.interfaces):
        feature = (FEATURES | ON_REQUEST)[name]
        # A child's peak memory starts from its parent's, so the files are made in a process of their own.
        making = [sys.executable, Path(__file__).with_name("large.py"), str(n), wanted.kind]
        path, reference = subprocess.check_output(making, text=True).splitlines()
        if feature.needs_results:
            if not (results := Path(path).with_suffix(".domains.h5ad")).exists():
                in_own_process([program, "domains", path, "--out", results])
            path = str(results)
        if interface == "command" and feature.command:
            figures = in_own_process(
                [program, *(part.format(section=path, reference=reference) for part in feature.command.split())]
            )
        elif interface == "api" or (interface == "dock" and feature.dock):
            figures = in_own_process(
                [sys.executable, Path(__file__).resolve(), "--one", interface, name, path, reference]
            )
        else:
            continue
        print(
            f"{n:>9,} {name:10}{interface:8}",
            *(f"{key} {value:.2f}" for key, value in figures.items()),
            sep="  ",
            flush=True,
        )


if sys.argv[1:2] == ["--one"]:
    interface, name, *paths = sys.argv[2:]
    print(json.dumps({"api": through_api, "dock": through_dock}[interface]((FEATURES | ON_REQUEST)[name], *paths)))
else:
    main()
