import os
from pathlib import Path

import napari
import pytest
from driving import Window

import napari_strata as strata


@pytest.fixture
def window(qtbot, monkeypatch, request, brief_models):
    viewer = napari.Viewer()
    viewer.window.resize(1366, 768)
    yield Window(viewer, qtbot, monkeypatch)
    if folder := os.environ.get("STRATA_SCREENSHOTS"):
        Path(folder).mkdir(exist_ok=True)
        viewer.screenshot(f"{folder}/{request.node.name}.png", canvas_only=False, flash=False)
    viewer.close()


@pytest.fixture
def opened(window, section, tmp_path):
    """The window with the simulated section dropped on it."""
    section.write_h5ad(tmp_path / "section.h5ad")
    window.drop(tmp_path / "section.h5ad")
    return window


@pytest.fixture(scope="session")
def result(_simulated, tmp_path_factory):
    """A saved section with domains."""
    section = _simulated.copy()
    section.var["gene_ids"] = [f"ENSG{number}" for number in range(section.n_vars)]
    section.uns["domain_colors"] = ["red", "green", "blue", "cyan", "magenta", "yellow"]
    strata.find_domains(section, 6)
    strata.write(section, path := tmp_path_factory.mktemp("result") / "result.h5ad")
    return path


@pytest.fixture
def dock(window, result):
    """The Strata dock, on that section."""
    made = window.dock("Strata")
    window.drop(result)
    return made


@pytest.fixture(autouse=True)
def _a_small_sample(monkeypatch):
    monkeypatch.setattr("napari_strata.gui.samples.SPOTS", 900)
