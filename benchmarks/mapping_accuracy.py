"""Imputation, labels, placement, absent types, the self-check and the worth of confidence, over three seeds."""

import numpy as np
import pandas as pd
from common import tasks
from scipy.spatial import KDTree

import napari_strata as strata

pd.set_option("display.width", 200)
PAIRS = {section: tasks.pair_task(cells, section) for cells, section in tasks.PAIRS}
PLACEMENTS = {section: tasks.placement_task(cells, section) for cells, section in tasks.PLACEMENTS}


def accuracy_by_quartile(confidence, right):
    quartile = pd.qcut(confidence.rank(method="first"), 4, labels=["q1", "q2", "q3", "q4"])
    return right.groupby(quartile, observed=True).mean().to_dict()


def checked(mapping):
    figures = mapping.check.mean().to_dict() | {"mixing": mapping.mixing, "reliable": mapping.reliable}
    return figures | {"unplaced": mapping.positions["x"].isna().mean()}


def on_pair(task, seed):
    mapping = strata.map_cells(task.cells, task.section, seed=seed)
    row = {"imputation": task.imputation_pearson(mapping.impute(task.hidden_expression.columns))}
    if task.hidden_types is not None:
        found, known = mapping.transfer_labels("cell_class"), task.hidden_types.notna()
        row["labels"] = task.label_accuracy(found["label"])
        row |= accuracy_by_quartile(
            found["confidence"][known], (found["label"].astype(object) == task.hidden_types)[known]
        )
    return row | checked(mapping)


def on_placement(task, seed):
    mapping = strata.map_cells(task.cells, task.section, seed=seed)
    xy, known = mapping.positions[["x", "y"]].to_numpy(), task.cell_domains.notna()
    landed = task.section_domains.to_numpy()[KDTree(task.section.obsm["spatial"]).query(np.nan_to_num(xy))[1]]
    curve = accuracy_by_quartile(mapping.positions["confidence"][known], (task.cell_domains == landed)[known])
    return {"placement": task.domain_hit_rate(xy), "coverage": task.coverage(xy)} | curve | checked(mapping)


def on_absence(cell_class, seed):
    task = PAIRS["cortex_starmap_st"].without(cell_class)
    mapping = strata.map_cells(task.cells, task.section, seed=seed)
    return {"AUROC": task.absence_auroc(cell_class, mapping.positions["confidence"].to_numpy())} | checked(mapping)


def on_wrong_tissue(names, seed):
    return checked(strata.map_cells(*map(tasks.read, names), seed=seed))


def table(measure, cases, seeds=3):
    runs = pd.DataFrame({(name, seed): measure(case, seed) for name, case in cases.items() for seed in range(seeds)})
    means = runs.T.astype(float).groupby(level=0, sort=False).mean()
    return pd.concat([means, means.agg(["mean"])])


if __name__ == "__main__":
    wrong = [
        ("pdac_sc", "cortex_starmap_st"),
        ("cortex_zeisel_sc", "pdac_st"),
        ("cortex_zeisel_sc", "her2st_H1"),
        ("pdac_sc", "mob_st"),
    ]
    for measure, cases in [
        (on_pair, PAIRS),
        (on_placement, PLACEMENTS),
        (on_absence, {name: name for name in ("oligodendrocyte", "astrocyte", "inhibitory")}),
        (on_wrong_tissue, {" on ".join(names): names for names in wrong}),
    ]:
        print(table(measure, cases).round(3).to_string(), end="\n\n", flush=True)
