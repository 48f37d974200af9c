"""The five backbones: kNN accuracy beside scvi-tools, and the mapping tasks."""

from functools import partial
from unittest.mock import patch

import pandas as pd
import scanpy as sc
from common import run_peer, seconds, tasks
from mapping_accuracy import PAIRS, PLACEMENTS, on_pair, on_placement, table

import napari_strata as strata
from napari_strata.mapping.backbones import BACKBONES
from napari_strata.mapping.comparison import KS, neighbour_accuracy


def plain_pca(cells):
    cells = cells.copy()
    sc.pp.normalize_total(cells)
    sc.pp.log1p(cells)
    sc.pp.highly_variable_genes(cells, n_top_genes=2000, subset=True)
    return sc.pp.pca(cells.X, 32)


for name in ("cortex_zeisel_sc", "pdac_sc"):
    cells = tasks.read(name)
    scores = strata.compare_backbones(cells, "cell_type").pivot(columns="k", values="mean")
    ours = seconds(partial(strata.compare_backbones, cells, "cell_type", backbones="scvi"))
    theirs, (latent,) = run_peer("scvi", cells)
    scores.loc["scvi-tools"] = neighbour_accuracy(latent, pd.factorize(cells.obs["cell_type"])[0], KS, 0)["mean"]
    scores.loc["plain PCA"] = neighbour_accuracy(plain_pca(cells), pd.factorize(cells.obs["cell_type"])[0], KS, 0)[
        "mean"
    ]
    print(
        f"{name}: {ours:.1f} s against {theirs:.0f} s, ratio {theirs / ours:.0f}", scores.round(3), sep="\n", flush=True
    )

rows = {}
for backbone in BACKBONES:
    with patch.object(strata, "map_cells", partial(strata.map_cells, backbone=backbone)):
        pairs, placements = table(on_pair, PAIRS, seeds=1), table(on_placement, PLACEMENTS, seeds=1)
    rows[backbone] = {
        **pairs["labels"].dropna(),
        "imputation": pairs.loc["mean", "imputation"],
        "placement": placements.loc["mean", "placement"],
    }
print(pd.DataFrame(rows).T.rename(columns={"mean": "labels"}).round(3).to_string())
