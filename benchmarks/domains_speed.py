"""Counts to domains through the API and the command line, beside SpaGCN or the peers named as arguments."""

import resource
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from common import DATA, run_peer, seconds

import napari_strata as strata

for path, k in [("sections/dlpfc_151510.h5ad", 7), ("vendor/visium_v2_cytassist", 10)]:
    section = strata.read(DATA / path)
    strata.find_domains(section.copy(), k)
    ours = seconds(partial(strata.find_domains, section.copy(), k), repeats=3)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    with tempfile.TemporaryDirectory() as scratch:
        command = [Path(sys.executable).with_name("napari-strata"), "domains", DATA / path, "--n-domains", str(k)]
        whole = seconds(
            partial(subprocess.run, [*command, "--out", f"{scratch}/out.h5ad"], check=True, capture_output=True)
        )
    print(f"{path}: API, warm {ours:.2f} s; command line {whole:.2f} s; process peak {peak:.0f} MB", flush=True)
    for peer in sys.argv[1:] or ["spagcn"]:
        theirs, _ = run_peer(peer, section, n_domains=k, repeats=3 if peer == "spagcn" else 1)
        print(f"  {peer}: {theirs:.1f} s, ratio {theirs / ours:.1f}", flush=True)
