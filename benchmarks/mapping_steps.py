"""What each step of the chain adds: the tasks again with one piece left out, with one seed."""

import sys
from multiprocessing import Pool
from unittest.mock import patch

import numpy as np
import pandas as pd
from mapping_accuracy import PAIRS, PLACEMENTS, on_pair, on_placement
from types_accuracy import FINE, fine_accuracy

from napari_strata.mapping import chain
from napari_strata.nn.networks import Encoder


def noise(_, rows):
    return np.random.default_rng(len(rows)).standard_normal((len(rows), chain.LATENT), np.float32)


VARIANTS = {
    "the whole chain": lambda: patch.dict(chain.STEPS),
    **{f"step {step} untrained": lambda step=step: patch.dict(chain.STEPS, {step: 0}) for step in chain.STEPS},
    "all four untrained": lambda: patch.dict(chain.STEPS, dict.fromkeys(chain.STEPS, 0)),
    "no discriminator": lambda: patch.object(chain, "ADVERSARY_WEIGHT", 0),
    "no anchors": lambda: patch.object(chain, "ANCHOR_WEIGHT", 0),
    "no step 4": lambda: patch.object(chain, "spatial_space", lambda encoder, features, latent, *_: latent),
    "noise for latents": lambda: patch.object(Encoder, "on", noise),
}


def figures(variant, seed):
    with VARIANTS[variant]():
        rows = [on_pair(task, seed) for task in PAIRS.values()]
        rows += [on_placement(task, seed) for task in PLACEMENTS.values()]
        rows += [{"fine": fine_accuracy(task, seed)} for task in FINE.values()]
    return (
        pd.DataFrame(rows).astype(float).mean()[["imputation", "labels", "fine", "placement", "r_latent", "reliable"]]
    )


if __name__ == "__main__":
    runs = [(variant, 0) for variant in sys.argv[1:] or VARIANTS]
    with Pool() as pool:
        table = pd.DataFrame(pool.starmap(figures, runs, 1), [variant for variant, _ in runs])
    print(table.round(3).to_string())
