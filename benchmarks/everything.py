"""Times each feature through the API, the command line and its dock, on real sections and large simulated ones.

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
import time
from itertools import product
from pathlib import Path
from typing import NamedTuple

import napari_strata as strata

LONGEST_REPEATED = 30  # seconds; beside a longer run, imports and compiling are lost in the noise


class Feature(NamedTuple):
    needs_results: bool
    call: object  # of the section and the reference's path
    command: str | None
    step: str | None  # of the Strata dock
    act: object  # of that dock and the step's page


def pressing(name):
    def press(dock, page):
        from qtpy.QtCore import QObject

        control = page.findChild(QObject, name) or dock.findChild(QObject, name)
        control.click() if hasattr(control, "click") else control.trigger()

    return press


def afresh(_dock, page):
    """For a table that fills itself."""
    page.forget()
    page.refresh(page.section.data)


def spatial_genes(_dock, page):
    page.views.turn_to("Spatially variable genes")
    page.edit(strata.spatially_variable_genes, lambda _: None)


def rename(_dock, page):
    page.list.rename(page.list.names[1], page.list.names[1] + "x")


def rank(section, _):
    strata.rank_embeddings(section, strata.sample_embeddings(section))


def map_cells(section, reference):
    strata.map_cells(strata.read_reference(reference), section).transfer_labels("cell_type")


def shares(section, reference):
    strata.map_cells(strata.read_reference(reference), section).proportions("cell_type")


def compare_backbones(_, reference):
    strata.compare_backbones(strata.read_reference(reference), "cell_type")


FEATURES = {
    "open": Feature(False, None, "convert {section} --out out.h5ad", "Section", pressing("run")),
    "rank": Feature(False, rank, "rank {section}", "Rank", pressing("sample")),
    "domains": Feature(
        False, lambda section, _: strata.find_domains(section), "domains {section}", "Domains", pressing("run")
    ),
    "segment": Feature(
        False,
        lambda section, _: strata.segment(section, "domain"),
        "segment {section} --annotation domain",
        "Domains",
        pressing("segment"),
    ),
    "map": Feature(False, map_cells, "map {reference} {section} --labels cell_type", "Cells", pressing("run")),
    "shares": Feature(False, shares, None, None, None),
    "placement": Feature(False, lambda section, _: strata.check_placement(section), None, None, None),
    "align": Feature(
        False, lambda section, _: strata.align_image(section), "align {section}", "Section", pressing("align")
    ),
    "artefacts": Feature(
        False,
        lambda section, _: strata.find_artefacts(section),
        "artefacts {section}",
        "Section",
        pressing("find_artefacts"),
    ),
    "borders": Feature(True, lambda section, _: strata.border_support(section), None, None, None),
    "store": Feature(
        True,
        lambda section, _: strata.write(section, "out.zarr"),
        "convert {section} --out out.zarr",
        "Section",
        pressing("export_store"),
    ),
    "genes": Feature(False, lambda section, _: strata.spatially_variable_genes(section), None, "Genes", spatial_genes),
    "check": Feature(True, lambda section, _: strata.check_section(section), None, "Section", afresh),
    "describe": Feature(True, lambda section, _: strata.domain_table(section), None, "Judge", afresh),
    "edit": Feature(True, lambda section, _: strata.merge_domains(section, "2", "2"), None, "Domains", rename),
    "save": Feature(True, lambda section, _: strata.write(section, "out.h5ad"), None, "Section", pressing("save")),
    "report": Feature(
        True,
        lambda section, _: strata.write_report(section, "out.html"),
        "report {section} --out out.html",
        "Section",
        pressing("report"),
    ),
}
ON_REQUEST = {
    "validate": Feature(
        True,
        lambda section, _: strata.validate_ranking(section, "domain"),
        "validate {section} --annotation domain",
        "Rank",
        pressing("sweep"),
    ),
    "backbones": Feature(
        False, compare_backbones, "backbones {reference} --labels cell_type", "Cells", pressing("compare_backbones")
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
    from qtpy.QtCore import QTimer
    from qtpy.QtWidgets import QFileDialog
    from window import open_strata, spin

    QFileDialog.getSaveFileName = lambda _, __, suggested, ___: (suggested, "")
    viewer, dock = open_strata(path if feature.call else strata.simulate_section(n_spots=100))
    dock.section.make_reference = lambda: strata.read_reference(reference)
    dock.pages["Section"].path.setText(path)
    page = dock.turn_to(feature.step)
    spin(dock, 1)
    figures = {}
    for state in ("cold", "warm"):
        QTimer.singleShot(0, lambda: feature.act(dock, page))
        figures[state], figures[f"{state} stall"] = spin(dock)
        assert not page.message.property("is_error"), page.said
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
        return {"failed with": status}
    figures = json.loads(output) if output.startswith(b"{") else {"cold": time.perf_counter() - start}
    return figures | {"GB": usage.ru_maxrss / (1e9 if sys.platform == "darwin" else 1e6)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sections", nargs="+", default=["visium", "xenium", "1000000"])
    parser.add_argument("--features", nargs="+", choices=FEATURES | ON_REQUEST, default=list(FEATURES))
    parser.add_argument("--interfaces", nargs="+", default=["api", "command", "dock"])
    parser.add_argument("--kind", choices=["cells", "bins"], default="cells")
    wanted = parser.parse_args()
    program = Path(sys.executable).with_name("napari-strata")
    for n, name, interface in product(wanted.sections, wanted.features, wanted.interfaces):
        feature = (FEATURES | ON_REQUEST)[name]
        # A child's peak memory starts from its parent's, so the files are made in a process of their own.
        making = [sys.executable, Path(__file__).with_name("large.py"), n, wanted.kind]
        path, reference = subprocess.check_output(making, text=True).splitlines()
        if feature.needs_results:
            if not (results := Path(path).with_suffix(".domains.h5ad")).exists():
                in_own_process([program, "domains", path, "--out", results])
            path = str(results)
        if interface == "command" and feature.command:
            figures = in_own_process(
                [program, *(part.format(section=path, reference=reference) for part in feature.command.split())]
            )
        elif interface == "api" or (interface == "dock" and feature.step):
            figures = in_own_process(
                [sys.executable, Path(__file__).resolve(), "--one", interface, name, path, reference]
            )
        else:
            continue
        print(
            f"{n:>9} {name:10}{interface:8}",
            *(f"{key} {value:.2f}" for key, value in figures.items()),
            sep="  ",
            flush=True,
        )


if sys.argv[1:2] == ["--one"]:
    interface, name, *paths = sys.argv[2:]
    print(json.dumps({"api": through_api, "dock": through_dock}[interface]((FEATURES | ON_REQUEST)[name], *paths)))
else:
    main()
