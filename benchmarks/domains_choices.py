"""Each design choice undone in turn, and whether choosing without a study would still serve that study."""

from contextlib import ExitStack
from unittest.mock import patch

import pandas as pd
from common import tasks

import napari_strata as strata

STUDIES = {"starmap": "Wang", "her2st": "Andersson", "barista": "Chen", "heart": "Asp"}
VARIANTS = {
    "default": ({}, {}),
    "k-means": ({"clusterer": "kmeans"}, {}),
    "the best candidate alone": ({"top": 1}, {}),
    "the best five": ({"top": 5}, {}),
    "refined": ({"refine": True}, {}),
    "specks not clipped": ({}, {"preprocess.components.SPECK": 0}),
    "no contact term": ({}, {"numerics.mixture.CONTACT_WEIGHT": 0}),
    "double contact term": ({}, {"numerics.mixture.CONTACT_WEIGHT": 12}),
    "one smoothing time for all": ({}, {"spatial.smoothing.TIME_RANGE": (3, 3)}),
    "no border-aware candidates": ({}, {"domains.find.DEFAULT_SAMPLERS": ("diffusion", "histology")}),
}

aris = {name: {} for name in tasks.DOMAINS + tasks.MORE_DOMAINS}
for name in aris:
    section, truth = tasks.domain_task(name)
    for variant, (options, constants) in VARIANTS.items():
        with ExitStack() as changes:
            for constant, value in constants.items():
                changes.enter_context(patch(f"napari_strata.{constant}", value))
            aris[name][variant] = tasks.domain_ari(
                truth, strata.find_domains(section.copy(), truth.nunique(), **options)
            )
table = pd.DataFrame(aris)
print(table.assign(mean=table.mean(axis=1)).round(2).to_string())

study = table.columns.map(lambda name: next((STUDIES[part] for part in STUDIES if part in name), name))
chosen = {left_out: table.loc[:, study != left_out].mean(axis=1).idxmax() for left_out in study.unique()}
held_out = [table.loc[chosen[its_study], name] for name, its_study in zip(table.columns, study, strict=True)]
print(f"Chosen without each study: {chosen}\nMean ARI on the studies left out: {sum(held_out) / len(held_out):.3f}")
