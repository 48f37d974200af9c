"""Shared domains on four studies, joined and through `batch`, and the genes found between planted conditions."""

import warnings
from functools import partial
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from common import seconds, study_tasks

import napari_strata as strata


def through_batch(task, folder):
    paths = [f"{folder}/{name}.h5ad" for name in task.sections]
    for section, path in zip(task.sections.values(), paths, strict=True):
        strata.write(section, path)
    strata.batch(paths, f"{folder}/out", n_domains=task.n_domains, shared=True)
    results = (strata.read(f"{folder}/out/{name}/result.h5ad") for name in task.sections)
    return np.concatenate([each.obs["strata_domain"].astype(str) for each in results])


if __name__ == "__main__":
    warnings.simplefilter("ignore", strata.StrataWarning)
    rows = {}
    for name, sections in study_tasks.STUDIES.items():
        task = study_tasks.study_task(sections)
        study = strata.join(task.sections)
        rows[name] = {
            f"seed {seed}": task.shared_ari(strata.find_domains(study, task.n_domains, seed=seed)) for seed in range(3)
        }
        with TemporaryDirectory() as scratch:
            rows[name]["batch"] = task.shared_ari(through_batch(task, scratch))
    table = pd.DataFrame(rows).T
    print(pd.concat([table, table.mean().to_frame("mean").T]).round(3))

    heart = study_tasks.study_task(study_tasks.STUDIES["heart"])
    for seed in range(3):
        task, conditions, planted = study_tasks.with_conditions(heart, "left ventricle", seed)
        study = strata.join(task.sections, table={"condition": conditions})
        asked = study, "condition", "treated", "control"
        hits = strata.compare_conditions(*asked, key="domain").genes.query("p_adjusted < 0.05")
        is_true = hits["gene"].isin(planted) & (hits["domain"] == "left ventricle")
        taken = seconds(partial(strata.compare_conditions, *asked, key="domain"))
        print(f"Seed {seed}: {is_true.sum()} planted genes and {(~is_true).sum()} others, in {taken:.1f} s")
