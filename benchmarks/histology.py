"""On real sections: pictures that lie right and wrong, artefacts that were planted, and the encoder if named."""

import sys
import time
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from common import DATA, tasks
from sklearn.metrics import adjusted_rand_score

import napari_strata as strata

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from faults import error_in_diameters, misplaced, with_artefacts

warnings.simplefilter("ignore", strata.StrataWarning)
PATHS = [
    f"sections/{name}.h5ad" for name in ("dlpfc_151510", "her2st_A1_he", "muscle_visium_2dpi", "muscle_visium_5dpi")
]
SECTIONS = {Path(path).stem: strata.read(DATA / path) for path in [*PATHS, "vendor/visium_v2_cytassist"]}


def timed(work, *arguments):
    start = time.perf_counter()
    return work(*arguments), time.perf_counter() - start


def alignment(section):
    check, checking = timed(strata.check_placement, section)
    runs, rng = [], np.random.default_rng(0)
    for orientation in range(8):
        moved, right = misplaced(section, orientation, rng)
        found, taken = timed(strata.check_placement, moved)
        runs.append((found.verdict == "wrong", error_in_diameters(section, found.placement, right).mean(), taken))
    noticed, errors, seconds = np.transpose(runs)
    return {
        "as it lies": check.verdict, "check, s": checking, "noticed": noticed.sum(), "median error": np.median(errors),
        "worst error": errors.max(), "longest, s": seconds.max(),
    }  # fmt: skip


def artefacts(section):
    flags = strata.find_artefacts(section.copy())
    runs = [with_artefacts(section, np.random.default_rng(seed)) for seed in range(5)]
    found, truth = (
        pd.concat([strata.find_artefacts(each) for each, _ in runs]),
        np.concatenate([each for _, each in runs]),
    )
    hits = (found != "none").groupby(truth).mean()
    named = (found.astype(object) == truth)[pd.notna(truth) & (truth != "none")].mean()
    return {
        **hits.rename({"none": "others"}),
        "named right": named,
        "as it is": flags[flags != "none"].value_counts().loc[lambda n: n > 0].to_dict(),
    }


def encoder(section):
    """ARI with the published regions, told their number and over three seeds, without the encoder and with it."""
    if "domain" not in section.obs:
        return {}
    section, found = section.copy(), {}
    truth = tasks.expert_domains(section).dropna()
    usual = strata.sample_embeddings(section)
    encoded, found["seconds"] = timed(
        partial(strata.sample_embeddings, samplers=["encoder"], key_added="seen"), section
    )
    for name, keys in {"without": usual, "with": usual + encoded, "picture alone": encoded[:1]}.items():
        runs = []
        for seed in range(3):
            strata.find_domains(section, truth.nunique(), keys=keys, seed=seed)
            runs.append(adjusted_rand_score(truth, section.obs["strata_domain"][truth.index]))
        found[name] = np.round(runs, 2).tolist()
    return found


pd.set_option("display.width", 200, "display.max_colwidth", 80)
for measure in [globals()[name] for name in sys.argv[1:]] or (alignment, artefacts):
    print(pd.DataFrame([measure(each) for each in SECTIONS.values()], list(SECTIONS)).round(2).to_string(), flush=True)
