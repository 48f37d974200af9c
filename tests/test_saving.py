"""Saving loses nothing: not the section, not the old file, and not anyone's edits."""

import os
import subprocess
import sys

import anndata as ad
import numpy as np
import pandas as pd
import pytest
from instruments import assert_same
from scipy import sparse
from typer.testing import CliRunner

import napari_strata as strata
from napari_strata.cli.commands import app

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's links, modes and resource limits")
pytestmark = pytest.mark.usefixtures("brief_models")


@pytest.fixture(autouse=True)
def _in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(command):
    return CliRunner().invoke(app, command.split())


def test_whatever_anndata_saves_is_saved_and_the_section_is_unchanged(section):
    section.obs["some"] = pd.Series(["a", "b", "a"], section.obs_names[:3])
    section.obs["nullable"] = pd.array([1, None] * (section.n_obs // 2) + [1] * (section.n_obs % 2))
    section.var["symbol"] = pd.Series(["x", "x"], section.var_names[:2])
    section.raw = section
    section.obsm["table"], section.varm["loadings"] = section.obs[["domain"]], np.ones((section.n_vars, 2))
    section.obsp["graph"], section.layers["dense"] = sparse.eye(section.n_obs, format="csr"), section.X.toarray()
    section.uns.update(nothing=None, nested={"list": ["a"], "empty": {}})
    for table in (section[::2], section):
        strata.write(table, "ours.h5ad")
        table.copy().write_h5ad("theirs.h5ad")
        ours, theirs = ad.read_h5ad("ours.h5ad"), ad.read_h5ad("theirs.h5ad")
        assert_same(ours, theirs)
        for found, expected in ((ours.obs, theirs.obs), (ours.var, theirs.var), (ours.raw.var, theirs.raw.var)):
            pd.testing.assert_frame_equal(found.astype(object), expected.astype(object))
        assert repr(ours).replace("'strata', ", "").replace(", 'strata'", "") == repr(theirs)
    assert (section.obs["some"].dtype, "strata" in section.uns) == (object, False)


@pytest.mark.parametrize(
    ("slot", "value"),
    [("obs", pd.Timestamp("2024-01-01")), ("var", pd.Interval(0, 1)), ("uns", object()), ("uns", {"a": {1: "b"}})],
)
def test_anything_else_is_refused_by_its_key_and_the_old_file_stays(section, tmp_path, slot, value):
    strata.write(section, "result.h5ad")
    before = (tmp_path / "result.h5ad").read_bytes()
    getattr(section, slot)["mine"] = value
    with pytest.raises(strata.StrataError, match=rf"cannot hold {slot}\['mine'\]"):
        strata.write(section, "result.h5ad")
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [before]


@pytest.mark.parametrize("dense", [True, False])
@pytest.mark.parametrize("target", ["copy.h5ad", pytest.param("large.h5ad", marks=on_linux)])
def test_a_backed_section_stays_usable(section, dense, target):
    section.X = section.X.toarray() if dense else section.X
    section.raw = section
    section.write_h5ad("large.h5ad")
    backed = ad.read_h5ad("large.h5ad", backed="r")
    for _ in range(2):
        strata.write(backed, target)
        assert_same(strata.read(target), section)
    strata.write(backed[:10], "part.h5ad")
    assert_same(strata.read("part.h5ad"), section[:10])
    assert_same(backed.to_memory(), section)


@on_linux
@pytest.mark.parametrize("write", [strata.write, lambda section, path: strata.write_loupe(section, path, "domain")])
def test_links_and_modes_survive(section, tmp_path, write):
    (stored := tmp_path / "storage/stored.h5ad").parent.mkdir()
    (link := tmp_path / "link.h5ad").symlink_to(stored)
    write(section[:5], link)
    stored.chmod(0o640)
    size = stored.stat().st_size
    write(section, link)
    assert (link.is_symlink(), stored.stat().st_size > size, stored.stat().st_mode & 0o777) == (True, True, 0o640)


def test_a_name_that_would_not_open_again_is_refused_before_any_work(section, tmp_path):
    with pytest.raises(strata.StrataError, match=r"end it in \.h5ad"):
        strata.write(section, "result.loom")
    assert ".h5ad" in run("domains absent --out result").stderr
    assert not list(tmp_path.iterdir())
    strata.write(section, "result.h5")
    assert_same(strata.read("result.h5"), section)


@pytest.mark.parametrize("at", ["start", "end"])
def test_a_cancelled_save_leaves_the_old_file(section, tmp_path, monkeypatch, at):
    strata.write(section[:5], "result.h5ad")
    with strata.Monitor() as monitor:
        monitor.cancel() if at == "start" else monkeypatch.setattr(os, "fsync", lambda _: monitor.cancel())
        with pytest.raises(strata.Cancelled):
            strata.write(section, "result.h5ad")
    assert [strata.read(file).n_obs for file in tmp_path.iterdir()] == [5]


FILLING = """
import resource, signal, sys, napari_strata as strata
section, mapping = strata.read("old.h5ad"), strata.Mapping.load(sys.argv[1])
for room in (0, 3000, 30_000, 100_000, 150_000):
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, -1))
    for save in (lambda: strata.write(section, "old.h5ad"), lambda: mapping.save("old.h5ad")):
        try:
            save()
        except strata.StrataError as error:
            print(error, flush=True)
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
strata.write(section, "old.h5ad")
"""


@on_linux
def test_a_full_disk_gives_one_message_and_a_killed_save_is_cleared_away(section, tmp_path, request):
    strata.write(section, "old.h5ad")
    mapping = request.path.parent / "released/format_2/mapping.h5"
    job = subprocess.run([sys.executable, "-B", "-c", FILLING, mapping], capture_output=True, text=True)
    assert job.stdout.splitlines() == ["old.h5ad cannot be written (File too large); choose another place."] * 10
    assert (job.stderr, job.returncode, len(list(tmp_path.iterdir()))) == ("", -25, 2)
    assert_same(strata.read("old.h5ad"), section)
    strata.write(section, "old.h5ad")
    assert [file.name for file in tmp_path.iterdir()] == ["old.h5ad"]


def in_scanpy(path):
    table = ad.read_h5ad(path)
    table.obs["mine"] = 1
    table.write_h5ad(path)


def by_hand(change):
    def edit(path):
        change(table := strata.read(path))
        strata.write(table, path)

    return edit


HAND_EDITS = [
    by_hand(lambda section: strata.assign(section, section.obs_names[:4], "Necrosis")),
    by_hand(lambda section: strata.recolour(section, "domain", "Tumour", "#123456")),
    by_hand(lambda section: strata.place_image(section, np.diag([2, 2, 1]))),
]


@pytest.mark.parametrize(
    ("first", "edit"),
    [*(("command", edit) for edit in (*HAND_EDITS, in_scanpy)), *(("api", edit) for edit in HAND_EDITS)],
)
def test_no_command_replaces_an_edited_result(section, tmp_path, first, edit):
    strata.write(section, "a.h5ad")
    strata.write(section, "result.h5ad")
    for _ in range(2 * (first == "command")):
        assert run("convert a.h5ad --out result.h5ad").exit_code == 0
    edit("result.h5ad")
    edited = (tmp_path / "result.h5ad").read_bytes()
    for command in ("domains a.h5ad", "convert a.h5ad --out result.h5ad", "rank a.h5ad --save result.h5ad"):
        assert "not replaced" in run(command).stderr
    assert (tmp_path / "result.h5ad").read_bytes() == edited


def test_an_edited_table_and_an_edited_batch_result_are_kept(section, tmp_path):
    strata.write(section, "a.h5ad")
    assert run("domains a.h5ad --n-domains 3 --out labels.csv").exit_code == 0
    (tmp_path / "labels.csv").write_text((tmp_path / "labels.csv").read_text().replace(",1,", ",Cortex,"))
    assert "not replaced" in run("domains a.h5ad --out labels.csv").stderr

    strata.batch("a.h5ad", "cohort", n_domains=3)
    in_scanpy("cohort/a/result.h5ad")
    assert "not replaced" in strata.batch("a.h5ad", "cohort", n_domains=4).loc["a", "error"]
    assert "mine" in strata.read("cohort/a/result.h5ad").obs
    assert strata.batch("a.h5ad", "cohort", n_domains=3).loc["a", "status"] == "done"
