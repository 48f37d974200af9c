"""ARI, stability, the suggested number and the shuffled control on eleven annotated sections."""

from itertools import combinations

import numpy as np
import pandas as pd
from common import tasks
from sklearn.metrics import adjusted_rand_score

import napari_strata as strata

rows = {}
for name in tasks.DOMAINS:
    section, truth = tasks.domain_task(name)
    k = truth.nunique()
    aris = [tasks.domain_ari(truth, strata.find_domains(section.copy(), k, seed=seed)) for seed in range(3)]
    thinned = [strata.find_domains(tasks.thinned(section, seed), k, seed=seed) for seed in range(5)]
    shuffled = section.copy()
    shuffled.X = shuffled.X[np.random.default_rng(0).permutation(section.n_obs)]
    strata.find_domains(shuffled, k)
    suggested = strata.find_domains(section).nunique()
    rows[name] = {
        "ARI": aris[0],
        "ARI, 3 seeds": np.mean(aris),
        "stability": np.mean([adjusted_rand_score(*pair) for pair in combinations(thinned, 2)]),
        "published": k,
        "suggested": suggested,
        "off by": abs(suggested - k),
        "structured": float(section.uns["strata"]["domains"]["structured"]),
        "when shuffled": float(shuffled.uns["strata"]["domains"]["structured"]),
    }
table = pd.DataFrame(rows).T
print(pd.concat([table, table.agg(["mean"])]).round(3).to_string())
