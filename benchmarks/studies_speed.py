"""Counts to shared domains for so many sections, each simulated from a real Visium one, with its own batch effect.

python benchmarks/studies_speed.py 5 50 [--peer]
"""

import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from tempfile import TemporaryDirectory

import anndata
import numpy as np
from common import DATA, run_peer

import napari_strata as strata


def write_sections(folder, n):
    """Four copies of the deepest Visium section that we have, side by side, fill a slide."""
    piece, rng = strata.read(DATA / "sections/muscle_visium_5dpi.h5ad"), np.random.default_rng(0)
    xy, real = piece.obsm["spatial"], anndata.concat([piece] * 4, index_unique=":")
    real.obsm["spatial"] = np.vstack([xy + 1.1 * np.ptp(xy, axis=0) * divmod(number, 2) for number in range(4)])
    real.obs, real.obs_names = real.obs[[]], list(map(str, range(real.n_obs)))
    print(f"Each has up to {real.n_obs:,} spots, {real.n_vars:,} genes and {real.X.nnz:,} counts that are not zero")
    for number in range(n):
        section, kept = real.copy(), rng.uniform(0.4, 1, real.n_vars)
        section.X.data = rng.binomial(section.X.data.astype(int), kept[section.X.indices]).astype(np.float32)
        section.X.eliminate_zeros()
        strata.write(section, f"{folder}/{number}.h5ad")


def ours(paths):
    strata.find_domains(strata.simulate_section(n_spots=300))  # imports and kernels
    start = time.perf_counter()
    study = strata.join(paths)
    joined = time.perf_counter()
    strata.find_domains(study, 10)
    return joined - start, time.perf_counter() - joined, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


if __name__ == "__main__":
    sizes = [int(each) for each in sys.argv[1:] if each.isdigit()]
    with TemporaryDirectory() as scratch:
        write_sections(scratch, max(sizes))
        for size in sizes:
            files = [f"{scratch}/{number}.h5ad" for number in range(size)]
            with ProcessPoolExecutor(1, get_context("spawn")) as process:
                reading, finding, peak = process.submit(ours, files).result()
            print(f"{size} sections: {reading:.1f} s to join, {finding:.1f} s for domains, {peak:.1f} GB", flush=True)
            if "--peer" in sys.argv:
                theirs, _ = run_peer("banksy_harmony", strata.join(files), n_domains=10)
                print(f"  BANKSY with Harmony: {theirs:.0f} s, ratio {theirs / finding:.1f}", flush=True)
