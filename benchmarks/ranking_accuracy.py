"""How well each score's order follows true quality, and where decoys land."""

import numpy as np
import pandas as pd
from common import baselines, tasks

import napari_strata as strata
from napari_strata.spatial.smoothing import diffuse
from napari_strata.spatial.spot_graph import SpotGraph


def best_decoy_rank(section):
    layout, rng = SpotGraph.of(section), np.random.default_rng(0)
    decoys = {"coordinates": section.obsm["spatial"]}
    for time in (10, 40, 150):
        field = layout.spread(diffuse(layout.average, rng.normal(size=(section.n_obs, 3)), time))
        decoys[f"field {time}"] = field
        decoys[f"one smooth {time}"] = np.column_stack(
            [field[:, 0] / field[:, 0].std(), rng.normal(size=(len(field), 2))]
        )
    section.obsm.update(decoys)
    return strata.rank_embeddings(section).loc[list(decoys), "rank"].min()


def ladder_task(name):
    section, truth = tasks.domain_task(name)
    section.obsm.update(ladder := baselines.blur_ladder(section))
    labels = {key: baselines.mixture_domains(values, truth.nunique()) for key, values in ladder.items()}
    return section, pd.Series({key: tasks.domain_ari(truth, found) for key, found in labels.items()})


for names, task in [(tasks.RANKING, tasks.ranking_task), (tasks.DOMAINS, ladder_task)]:
    rows = {}
    for name in names:
        section, quality = task(name)
        row = rows[name] = {"median ARI": quality.median()}
        for method in ("mp-mim", "strata"):
            scores = strata.rank_embeddings(section, method=method)["score"]
            row |= {
                method: tasks.ranking_spearman(quality, scores),
                f"ARI of {method}'s best": quality[scores.index[0]],
            }
        row["best decoy"] = best_decoy_rank(section)
    table = pd.DataFrame(rows).T
    print(pd.concat([table, table.agg(["mean", "min"])]).round(3).to_string(), end="\n\n")
