"""`map_cells(...).proportions(...)`, warm, beside FlashDeconv, on spots pooled from real cells."""

import resource
from functools import partial

import anndata
import numpy as np
from common import run_peer, seconds, tasks
from scipy import sparse

import napari_strata as strata

CELLS = tasks.read("pdac_sc")


def pooled(side, depth):
    """Spots of four cells on a square lattice, with about this many counts."""
    rng, n, parts = np.random.default_rng(0), side * side, []
    for size in np.diff([*range(0, n, 10_000), n]):
        chosen = rng.integers(CELLS.n_obs, size=4 * size)
        counts = sparse.csr_matrix((np.ones(4 * size), chosen, np.arange(size + 1) * 4), (size, CELLS.n_obs)) @ CELLS.X
        counts.data = rng.poisson(counts.data * depth * size / counts.sum()).astype(np.float32)
        counts.eliminate_zeros()
        parts.append(counts.sorted_indices())
    xy = np.indices((side, side)).reshape(2, -1).T * 100.0
    return anndata.AnnData(sparse.vstack(parts, "csr"), var=CELLS.var[[]], obsm={"spatial": xy})


def shares(section):
    return strata.map_cells(CELLS, section).proportions("cell_type")


shares(pooled(20, 1000))
for side, depth in [(70, 3000), (316, 300)]:
    section = pooled(side, depth)
    ours, (theirs, _) = seconds(partial(shares, section), 3), run_peer("flashdeconv", CELLS, section, repeats=3)
    print(f"{section.n_obs:,} spots of {depth} counts: {ours:.2f} s; peer {theirs:.2f} s; ratio {theirs / ours:.1f}")
took = seconds(partial(shares, pooled(707, 300)))
print(f"Half a million: {took:.1f} s, and a peak of {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6:.1f} GB")
