"""Domains on 19 annotated sections, as means of three seeds: found, guided, doubted, and with spots shuffled.

The last lines are the mean of all, the mean of the studies' means, and the lowest mean with one study left out.
"""

import re
from multiprocessing import Pool

import numpy as np
import pandas as pd
from common import baselines, tasks

import napari_strata as strata


def figures(name, seed):
    section, truth = tasks.domain_task(name)
    suggested = strata.find_domains(section, seed=seed)
    told = strata.set_domain_count(section, truth.nunique())
    row = {
        "default": tasks.domain_ari(truth, suggested),
        "told": tasks.domain_ari(truth, told),
        "AUROC": tasks.error_auroc(truth, told, section.obs["strata_confidence"]),
        "confidence": section.obs["strata_confidence"].mean(),
        "published": truth.nunique(),
        "suggested": suggested.nunique(),
    }
    section.obs["dabs"] = dabs = tasks.dabs(section, truth, seed)
    row["guided"] = tasks.domain_ari(truth.where(dabs.isna()), strata.segment(section, "dabs", seed=seed))
    if seed == 0:
        plain = baselines.mixture_domains(baselines.blur_ladder(section)["pc20_blur2"], truth.nunique())
        section.X = section.X[np.random.default_rng(0).permutation(section.n_obs)]
        row |= {"baseline": tasks.domain_ari(truth, plain), "shuffled": strata.find_domains(section).nunique()}
    return row


if __name__ == "__main__":
    runs = [(name, seed) for name in tasks.DOMAINS + tasks.MORE_DOMAINS for seed in range(3)]
    with Pool() as pool:
        table = (
            pd.DataFrame(pool.starmap(figures, runs, 1), [name for name, _ in runs]).groupby(level=0, sort=False).mean()
        )
    study = table.index.map(lambda name: re.search("starmap|osmfish|^(?!cortex)[^_]+", name)[0])
    without = pd.DataFrame([table[study != each].mean() for each in study.unique()])
    summary = pd.DataFrame(
        {"mean": table.mean(), "by study": table.groupby(study).mean().mean(), "lowest": without.min()}
    )
    print(pd.concat([table, summary.T]).round(3).to_string())
