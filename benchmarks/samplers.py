"""The SpaGCN and RESEPT samplers and the segmenter, beside SpaGCN itself, GraphST and copying the nearest label."""

from functools import partial
from unittest.mock import patch

import numpy as np
import pandas as pd
from common import baselines, run_peer, seconds, tasks
from scipy.spatial import KDTree

import napari_strata as strata
from napari_strata.embeddings.samplers import spagcn

SAMPLERS = ("spagcn", "spagcn_mp_mim", "resept")


def top_five(section, truth, sampler, seed):
    section = section.copy()
    keys = strata.rank_embeddings(section, strata.sample_embeddings(section, samplers=sampler, seed=seed)).index[:5]
    labelings = (baselines.mixture_domains(section.obsm[key].astype(float), truth.nunique()) for key in keys)
    return [tasks.domain_ari(truth, labels) for labels in labelings]


rows = {}
for name in tasks.DOMAINS:
    section, truth = tasks.domain_task(name)
    theirs = run_peer("spagcn", section, n_domains=truth.nunique(), repeats=2)[1]
    rows[name] = {"package": np.mean([tasks.domain_ari(truth, labels) for labels in theirs])}
    rows[name] |= {sampler: top_five(section, truth, sampler, 0)[0] for sampler in SAMPLERS}
    with patch("napari_strata.nn.embedded_clustering.STEPS", 0):
        rows[name]["spagcn, unsharpened"] = top_five(section, truth, "spagcn", 0)[0]
table = pd.DataFrame(rows).T
print("ARI of the first-ranked candidate", pd.concat([table, table.agg(["mean"])]).round(3).to_string(), sep="\n")
print(f"The integration helps on {(table['spagcn_mp_mim'] > table['spagcn']).sum()} of {len(table)}", flush=True)

section, truth = tasks.domain_task("dlpfc_151510")
for sampler in SAMPLERS:
    print(
        f"DLPFC, {sampler}, top five by seed:",
        np.round([top_five(section, truth, sampler, s) for s in range(3)], 2).tolist(),
    )

section.obs["drawn"] = drawn = tasks.drawn_regions(section, truth)
xy, known = section.obsm["spatial"], drawn.notna().to_numpy()
guesses = {
    f"seed {seed}": strata.segment(section.copy(), "drawn", method="resept", seed=seed).to_numpy() for seed in range(3)
}
guesses["RESEPT's pictures"] = strata.segment(section.copy(), "drawn", method="resept", samplers="resept").to_numpy()
guesses["nearest label"] = drawn[known].to_numpy()[KDTree(xy[known]).query(xy)[1]]
for name, guess in guesses.items():
    print(f"Segmenting, {name}: {(guess == truth)[~known & truth.notna()].mean():.3f} right")

ours = {name: seconds(partial(strata.sample_embeddings, section.copy(), samplers=name)) for name in SAMPLERS}
with patch.multiple(spagcn, WIDTHS=(50,), SHARES=(0.5,), RESOLUTIONS=(0.4,)):
    ours["one spagcn candidate"] = seconds(partial(strata.sample_embeddings, section.copy(), samplers="spagcn"), 3)
ours["find_domains"] = seconds(partial(strata.find_domains, section.copy(), 7), 3)
ours["segment"] = seconds(partial(strata.segment, section.copy(), "drawn"))
ours["SpaGCN package"] = run_peer("spagcn", section, n_domains=7, repeats=3)[0]
ours["GraphST"] = run_peer("graphst", section, n_domains=7)[0]
print("Seconds on DLPFC", pd.Series(ours).round(2).to_string(), sep="\n")
