import os
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import psutil
import pytest
from distributed import Client
from helpers import simulated_study, write_spaceranger
from sklearn.metrics import adjusted_rand_score
from typer.testing import CliRunner

import napari_strata as strata
from napari_strata.cli.commands import app

pytestmark = pytest.mark.usefixtures("brief_models")


@pytest.fixture
def cohort(section, tmp_path):
    """Two good sections of one name, and a broken one between them."""
    strata.write(section, tmp_path / "a.h5ad")
    (tmp_path / "broken.h5ad").write_text("not HDF5")
    return [tmp_path / "a.h5ad", tmp_path / "broken.h5ad", write_spaceranger(section, tmp_path / "other/a/outs")]


def written(out):
    return {file.parent.name: file.stat().st_mtime_ns for file in out.glob("*/result.h5ad")}


def listening(process):
    family = [process, *process.children(recursive=True)]
    return {link.laddr.ip for each in family for link in each.net_connections() if link.status == psutil.CONN_LISTEN}


def test_a_bad_section_loses_no_other_and_running_again_resumes(cohort, section, tmp_path):
    out = tmp_path / "out"
    command = ["batch", *map(str, cohort), "--out", str(out), "--n-domains", "6"]
    result = CliRunner().invoke(app, command)
    summary = pd.read_csv(out / "summary.csv", index_col=0)
    assert (result.exit_code, list(summary["status"])) == (1, ["done", "failed", "done"])
    assert "cannot be read" in summary.loc["broken", "error"]
    for name in summary.index[::2]:
        assert (
            adjusted_rand_score(strata.read(out / name / "result.h5ad").obs["strata_domain"], section.obs["domain"])
            > 0.9
        )
        assert "6 domains" in (out / name / "report.html").read_text("utf-8")

    before, ports = written(out), []
    shutil.copy(cohort[0], cohort[1])
    with strata.Monitor(lambda *_: ports.extend(listening(psutil.Process()))):
        assert set(strata.batch(cohort[::-1], out, n_domains=6)["status"]) == {"done"}
    assert written(out).items() > before.items()
    assert not ports
    assert list(strata.batch(cohort[0], out, n_domains=3)["domains"]) == [3]


def test_a_process_that_dies_costs_one_section(cohort, tmp_path, monkeypatch):
    def analyse(task):
        return os._exit(9) if task.source.stem == "broken" else {"spots": 1}

    monkeypatch.setattr("napari_strata.cohort.batch.analyse", analyse)
    table = strata.batch(cohort, tmp_path / "out")
    assert list(table["status"]) == ["done", "failed", "done"]
    assert "died" in table.loc["broken", "error"]


def test_results_never_replace_what_is_not_theirs(section, tmp_path):
    strata.write(section, tmp_path / "a/result.h5ad")
    strata.write(section, tmp_path / "a.h5ad")
    before = written(tmp_path)
    assert strata.batch(tmp_path / "a.h5ad", tmp_path, n_domains=2).index[0].startswith("a_")
    assert written(tmp_path).items() > before.items()


@pytest.fixture
def cluster(tmp_path):
    def start(*arguments):
        options = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0", "--scheduler-file"]
        command = [Path(sys.executable).with_name("dask"), *arguments, *options, tmp_path / "scheduler.json"]
        return subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.DEVNULL)

    processes = [
        start("scheduler", "--port", "0"),
        *(start("worker", "--nthreads", "1", "--no-nanny") for _ in range(2)),
    ]
    try:
        with Client(scheduler_file=str(tmp_path / "scheduler.json"), timeout=60, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=60)
            yield client
    finally:
        for process in processes:
            process.kill()
            process.wait()


def test_a_cluster_finishes_although_a_worker_is_killed(cohort, cluster, tmp_path):
    pids, killed = cluster.run(os.getpid), []

    def kill_a_busy_worker(*_):
        if not killed and (busy := [worker for worker, tasks in cluster.processing().items() if tasks]):
            psutil.Process(pids[busy[0]]).kill()
            killed.append(busy[0])

    with strata.Monitor(kill_a_busy_worker):
        table = strata.batch(
            [cohort[1], *cohort[::2]], tmp_path / "out", n_domains=6, scheduler=cluster.scheduler.address
        )
    assert list(table["status"]) == ["failed", "done", "done"]
    assert list(cluster.run(os.getpid)) == [worker for worker in pids if worker != killed[0]]
    assert len(written(tmp_path / "out")) == 2


def test_shared_domains_on_a_cluster_mean_the_same_everywhere_and_their_sums_compare(cluster, tmp_path):
    conditions = ["control", "treated"] * 2
    sections, out = simulated_study(conditions, n_spots=900), tmp_path / "out"
    sections["c"] = sections["c"][sections["c"].obs["domain"] != "Tumour"]
    for name, section in sections.items():
        strata.write(section, tmp_path / f"{name}.h5ad")
    (tmp_path / "broken.h5ad").write_text("not HDF5")
    sheet = pd.DataFrame({"path": [f"{name}.h5ad" for name in [*sections, "broken"]], "condition": [*conditions, ""]})
    sheet.to_csv(tmp_path / "samples.csv", index=False)
    cluster.run(exec, "import napari_strata.cohort.shared as shared; shared.MOST_FITTED = 0")  # tiles of three spots

    def run():
        return strata.batch(
            tmp_path / "samples.csv", out, n_domains=6, shared=True, scheduler=cluster.scheduler.address
        )

    assert list(run()["status"]) == ["done"] * 4 + ["failed"]
    results = {name: strata.read(out / name / "result.h5ad") for name in sections}
    for each in results.values():
        each.obs["found"] = each.obs["strata_domain"]
    whole = strata.join(results, table=tmp_path / "samples.csv")
    assert adjusted_rand_score(whole.obs["found"], whole.obs["domain"]) > 0.8
    asked = "condition", "treated", "control"
    from_sums = strata.compare_conditions(strata.read(out / "sums.h5ad"), *asked).genes
    from_spots = strata.compare_conditions(whole, *asked, key="found").genes
    pd.testing.assert_frame_equal(from_sums.astype({"domain": str}), from_spots.astype({"domain": str}))
    before = written(out)
    run()
    assert written(out) == before


def test_a_scheduler_that_does_not_answer_is_named(cohort, tmp_path):
    with pytest.raises(strata.StrataError, match="No Dask scheduler answers at nonsense://here"):
        strata.batch(cohort, tmp_path / "out", scheduler="nonsense://here")
