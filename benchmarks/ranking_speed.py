"""MP-MIM on the 56 embeddings of one section: the API beside a SciPy baseline, and the command line."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from common import DATA, baselines, peak_megabytes, seconds

import napari_strata as strata

FOLDER = DATA / "resept_151507"

section = strata.read(FOLDER)
keys = strata.add_embeddings(section, FOLDER / "embeddings")
rank = strata.rank_embeddings
graph = baselines.spatial_graph(section.obsm["spatial"])

memory = peak_megabytes(lambda: rank(section, method="mp-mim"))
ours = seconds(lambda: rank(section, method="mp-mim"), repeats=5)
theirs = seconds(lambda: [baselines.mp_mim(section.obsm[key], graph) for key in keys], repeats=3)
print(f"API, warm: {ours:.2f} s; baseline: {theirs:.2f} s; ratio {theirs / ours:.1f}; memory +{memory:.0f} MB")

with tempfile.TemporaryDirectory() as scratch:
    command = [Path(sys.executable).with_name("napari-strata"), "rank", FOLDER, "--method", "mp-mim"]
    command += ["--embeddings", FOLDER / "embeddings", "--out", f"{scratch}/ranking.csv"]
    environment = os.environ | {"NUMBA_CACHE_DIR": scratch}
    for state in ("first ever, compiling", "later"):
        took = seconds(lambda: subprocess.run(command, env=environment, check=True, capture_output=True))
        print(f"Command line, {state}: {took:.2f} s")
