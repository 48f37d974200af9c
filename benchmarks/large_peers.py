"""At 100,000 simulated cells: domains beside BANKSY and squidpy's niches, and Moran's I beside squidpy's."""

import os
import sys
from functools import partial

import large
import numpy as np
import squidpy as sq
from common import run_peer, seconds, tasks

import napari_strata as strata
from napari_strata.preprocess.counts import expression_of
from napari_strata.spatial.graph import spatial_graph

os.environ["THIS_PYTHON"] = sys.executable
section = strata.read(large.section_file(100_000))
truth = section.obs.pop("domain")
strata.find_domains(strata.read(large.section_file(4000)), 6)  # the comparison is warm
ours = seconds(partial(strata.find_domains, found := section.copy(), 6))
print(f"Domains: {ours:.1f} s, ARI {tasks.domain_ari(truth, found.obs['strata_domain']):.3f}", flush=True)
for peer, variable in {"cellcharter": "THIS_PYTHON", "banksy": "STRATA_PEERS"}.items():
    theirs, (labels,) = run_peer(peer, section, n_domains=6, variable=variable)
    print(f"  {peer}: {theirs:.0f} s, ratio {theirs / ours:.1f}, ARI {tasks.domain_ari(truth, labels):.3f}", flush=True)

large.KINDS["panel"] = 2000, 400
section = strata.read(large.section_file(100_000, "panel"))
logged = section.copy()
logged.X, logged.obsp["spatial_connectivities"] = (
    type(section.X)(each) for each in (expression_of(section).normalised(), spatial_graph(section.obsm["spatial"]))
)
squidpys = partial(sq.gr.spatial_autocorr, logged, genes=list(logged.var_names), copy=True, show_progress_bar=False)
apart = np.abs(strata.spatially_variable_genes(section)["moran"] - squidpys()["I"]).max()
ours, theirs = seconds(partial(strata.spatially_variable_genes, section), 3), seconds(squidpys, 3)
print(f"Moran's I: {ours:.2f} s from counts; squidpy from logs and graph {theirs:.2f} s, ratio {theirs / ours:.1f}")
print(f"  The values differ by at most {apart:.1g}")
