"""What each step of the chain adds: the tasks again with one piece left out."""

from unittest.mock import patch

import pandas as pd
from mapping_accuracy import PAIRS, PLACEMENTS, on_pair, on_placement, table

from napari_strata.mapping import chain

VARIANTS = {
    "the whole chain": lambda: patch.dict(chain.STEPS),
    **{f"step {step} untrained": lambda step=step: patch.dict(chain.STEPS, {step: 0}) for step in chain.STEPS},
    "all four untrained": lambda: patch.dict(chain.STEPS, dict.fromkeys(chain.STEPS, 0)),
    "no discriminator": lambda: patch.object(chain, "ADVERSARY_WEIGHT", 0),
    "no anchors": lambda: patch.object(chain, "ANCHOR_WEIGHT", 0),
    "no step 4": lambda: patch.object(chain, "spatial_space", lambda encoder, features, latent, *_: latent),
}

rows = {}
for name, change in VARIANTS.items():
    with change():
        pairs, placements = table(on_pair, PAIRS, seeds=1), table(on_placement, PLACEMENTS, seeds=1)
    rows[name] = pd.concat(
        [pairs.loc["mean", ["imputation", "labels", "mixing"]], placements.loc["mean", ["placement"]]]
    )
print(pd.DataFrame(rows).T.round(3).to_string())
