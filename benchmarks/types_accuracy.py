"""Shares of types in spots, on and off their lattice; fine types of single cells; and types that a reference lacks."""

import numpy as np
import pandas as pd
from common import type_tasks
from sklearn.metrics import roc_auc_score

import napari_strata as strata

SHARES = {spots: type_tasks.shares_task(cells, spots) for cells, spots in type_tasks.SHARES}
SHARES["simulated"] = type_tasks.simulated_shares_task()
FINE = {section: type_tasks.fine_types_task(cells, section) for cells, section in type_tasks.FINE_TYPES}


def divergence(task):
    return task.divergence(strata.map_cells(task.cells, task.section).proportions("cell_type"))


def fine_accuracy(task, seed=0):
    return task.accuracy(strata.map_cells(task.cells, task.section, seed=seed).transfer_labels("cell_type")["label"])


def without_each_type(task, truth):
    """For each type that fills 20 spots, but under half: how well those spots stand out once the reference lacks it."""
    for name, shares in truth.items():
        is_full, is_free = shares > 0.8, shares < 0.1
        if 20 <= is_full.sum() < len(shares) / 2:
            mapping = strata.map_cells(task.cells[task.cells.obs["cell_type"] != name].copy(), task.section)
            unassigned, judged = pd.Series(mapping._spots.table(mapping._fit.presence)[0] == 0), is_full | is_free
            yield {
                "AUROC": roc_auc_score(is_full[judged], mapping.unexplained[judged]),
                "its spots unassigned": unassigned[is_full].mean(),
                "others unassigned": unassigned[is_free].mean(),
            }


def with_mean(rows):
    table = pd.DataFrame(rows).T
    return pd.concat([table, table.agg(["mean"])]).round(3).to_string()


if __name__ == "__main__":
    print(
        with_mean(
            {name: {"as given": divergence(t), "jittered": divergence(t.jittered())} for name, t in SHARES.items()}
        )
    )
    print(
        with_mean({name: {"fine": np.mean([fine_accuracy(t, seed) for seed in range(3)])} for name, t in FINE.items()})
    )
    truths = {name: (task, task.hidden_shares) for name, task in SHARES.items()}
    truths |= {
        name: (task, pd.get_dummies(task.hidden_types).astype(float).where(task.hidden_types.notna()))
        for name, task in FINE.items()
    }
    print(with_mean({name: pd.DataFrame(without_each_type(*each)).mean() for name, each in truths.items()}))
