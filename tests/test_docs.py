import inspect
import re
import subprocess
import sys
from pathlib import Path

import pytest
from typer.main import get_command
from typer.testing import CliRunner

import napari_strata as strata
from napari_strata.cli.commands import app

ROOT = Path(__file__).parents[1]
pytestmark = pytest.mark.usefixtures("brief_models")


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)


@pytest.mark.parametrize(
    "page", ["README.md", *(f"docs/tutorials/{page.name}" for page in sorted(ROOT.glob("docs/tutorials/*")))]
)
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for code in blocks("docs/index.md", "python") + blocks(page, "python"):
        exec(code, {})
    for command in re.findall("^napari-strata (.*)", "".join(blocks(page, "sh")), re.MULTILINE):
        assert (result := CliRunner().invoke(app, command)).exit_code == 0, result.output
    assert {file.name for file in tmp_path.iterdir()} > {"section.h5ad", "cells.h5ad"}


def test_the_site_builds_without_warnings_and_covers_every_name_and_command(tmp_path):
    subprocess.run([sys.executable, "-m", "mkdocs", "build", "--site-dir", tmp_path], cwd=ROOT, check=True)
    api, commands = ((tmp_path / page / "index.html").read_text("utf-8") for page in ("api", "commands"))
    assert [name for name in strata.__all__ if f'id="napari_strata.{name}"' not in api] == []
    assert [name for name in get_command(app).commands if f'id="napari-strata-{name}"' not in commands] == []


@pytest.mark.parametrize("name", [name for name in strata.__all__ if inspect.isfunction(getattr(strata, name))])
def test_a_public_function_explains_each_parameter_and_has_an_example_that_runs(name):
    function = getattr(strata, name)
    text, signature = inspect.getdoc(function), inspect.signature(function)
    listed = ", ".join(re.findall(r"^[\w, ]+(?=\n    )", text, re.MULTILINE)).split(", ")
    assert [each for each in signature.parameters if each not in listed] == []
    assert ("\nReturns\n" in text) == (signature.return_annotation != "None")
    assert ">>>" in text
    assert "+SKIP" not in text
