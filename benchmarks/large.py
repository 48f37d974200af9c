"""Large simulated sections, drawn molecule by molecule and kept on disk between runs."""

import sys
from pathlib import Path
from tempfile import gettempdir

import anndata as ad
import numpy as np
import pandas as pd
from common import DATA
from scipy import sparse

import napari_strata as strata
from napari_strata.datasets import simulate, tissue

FOLDER = Path(gettempdir()) / "napari-strata-benchmarks"
REAL = {"visium": "visium_v2_cytassist", "xenium": "xenium_spe"}
KINDS = {"cells": (1000, 200), "bins": (18_000, 300)}  # genes, and counts in each: as in Xenium and 8 µm Visium HD


def counts_of(types, kind, rng):
    n_genes, depth = KINDS[kind]
    profiles = simulate.type_profiles(n_genes, seed=0).cumsum(axis=1)
    tables = np.array([np.searchsorted(each / each[-1], (np.arange(2**20) + 0.5) / 2**20) for each in profiles])
    blocks = []
    for block in np.array_split(types, len(types) // 20_000 + 1):
        rows = np.repeat(np.arange(len(block)), rng.poisson(depth * rng.lognormal(-0.125, 0.5, len(block))))
        genes = tables[block[rows], rng.integers(2**20, size=len(rows))]
        blocks.append(sparse.csr_matrix((np.ones(len(rows), np.float32), (rows, genes)), (len(block), n_genes)))
    obs = pd.DataFrame(index=[f"{kind}{number}" for number in range(len(types))])
    return ad.AnnData(sparse.vstack(blocks), obs, pd.DataFrame(index=[f"Gene{gene + 1}" for gene in range(n_genes)]))


def section_file(n, kind="cells"):
    """Scattered cells or square bins, 10 µm apart. Each is one cell, whose type its domain only makes likely."""
    if (path := FOLDER / f"{kind}_{n}.h5ad").exists():
        return path
    rng, step = np.random.default_rng(n), np.sqrt(tissue.TISSUE_AREA / n)
    xy = np.indices((int(tissue.WIDTH / step), int(tissue.HEIGHT / step))).reshape(2, -1).T * step
    xy = rng.permutation(xy + (kind == "cells") * rng.uniform(0, step, xy.shape))
    xy = xy[tissue.domain_at(*xy.T) != tissue.OUTSIDE]
    domains = tissue.domain_at(*xy.T)
    types = (rng.random((len(xy), 1)) > simulate.COMPOSITION.cumsum(axis=1)[domains, :-1]).sum(axis=1)
    section = counts_of(types, kind, rng)
    section.obs["domain"] = pd.Categorical.from_codes(domains, tissue.DOMAINS)
    section.obs["true_type"] = pd.Categorical.from_codes(types, simulate.CELL_TYPES)
    section.obsm["spatial"] = xy * 10 / step
    section.uns["spatial"] = tissue.Tissue(100).libraries(seed=0)
    factors = {"tissue_hires_scalef": tissue.PICTURE_HEIGHT * step / 10, "spot_diameter_fullres": 8.0}
    section.uns["spatial"]["simulated"]["scalefactors"] |= factors
    return saved(section, path)


def reference_file(kind="cells"):
    if (path := FOLDER / f"reference_{kind}.h5ad").exists():
        return path
    rng = np.random.default_rng(0)
    types = rng.choice(len(simulate.CELL_TYPES), 10_000, p=simulate.COMPOSITION.mean(axis=0))
    cells = counts_of(types, kind, rng)
    cells.obs["cell_type"] = pd.Categorical.from_codes(types, simulate.CELL_TYPES)
    return saved(cells, path)


def saved(table, path):
    FOLDER.mkdir(exist_ok=True)
    table.write_h5ad(path.with_suffix(".partial"))
    return path.with_suffix(".partial").replace(path)


def real_files(name):
    """A real section with model-labelled domains, and 10,000 of its own spots as a reference. For timing only."""
    paths = FOLDER / f"{name}.h5ad", FOLDER / f"reference_{name}.h5ad"
    if not paths[1].exists():
        section = strata.read(DATA / "vendor" / REAL[name])
        section.obs["domain"] = section.obs["cell_type"] = strata.find_domains(section.copy(), 8)
        saved(section, paths[0])
        saved(section[:: section.n_obs // 10_000 + 1].copy(), paths[1])
    return paths


if __name__ == "__main__":
    name, kind = sys.argv[1:]
    print(*real_files(name) if name in REAL else (section_file(int(name), kind), reference_file(kind)), sep="\n")
