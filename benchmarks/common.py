"""What the benchmarks share. They read the public data and evaluation tasks from ``../shared``."""

import os
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

import numpy as np
import psutil

SHARED = Path(__file__).resolve().parents[2] / "shared"
DATA = SHARED / "data"
sys.dont_write_bytecode = True
sys.path.insert(0, str(SHARED / "tools"))

import baselines  # noqa: E402
import study_tasks  # noqa: E402
import tasks  # noqa: E402
import type_tasks  # noqa: E402

__all__ = ["DATA", "baselines", "peak_megabytes", "run_peer", "seconds", "study_tasks", "tasks", "type_tasks"]


def seconds(work, repeats=1):
    """The median wall time."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return sorted(times)[len(times) // 2]


def peak_megabytes(work):
    """How far the process's resident memory rises during the work."""
    process, done = psutil.Process(), threading.Event()
    samples = [process.memory_info().rss]

    def watch():
        while not done.wait(0.005):
            samples.append(process.memory_info().rss)

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        work()
    finally:
        done.set()
        watcher.join()
    return (max(samples) - samples[0]) / 1e6


def run_peer(method, *tables, n_domains=0, repeats=1, variable="STRATA_PEERS"):
    """A peer's median time on these AnnData objects and each run's result, in the Python that the variable names."""
    with tempfile.TemporaryDirectory() as scratch:
        paths = [f"{scratch}/{number}.h5ad" for number in range(len(tables))]
        for table, path in zip(tables, paths, strict=True):
            table.write_h5ad(path)
        script, out = Path(__file__).with_name("peers.py"), f"{scratch}/out.npz"
        command = [os.environ[variable], script, method, str(n_domains), str(repeats), out, *paths]
        subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
        with np.load(out) as saved:
            return float(saved["seconds"]), saved["results"]
