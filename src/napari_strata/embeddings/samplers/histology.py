"""Components joined by the colour and texture of the histology around each spot."""

from __future__ import annotations

from functools import partial

import numpy as np

from napari_strata.embeddings.samplers import Recipes, Source
from napari_strata.histology.features import appearance
from napari_strata.numerics.points import standardised
from napari_strata.spatial.smoothing import diffuse

WEIGHT = 0.4  # of the expression's spread


def recipes(source: Source) -> Recipes:
    pca = source.pca
    if (found := appearance(source.section, pca.spot_graph)) is not None and (looks := standardised(found)).any():
        for genes, components in pca.spatial_views.items():
            joined = np.hstack([standardised(components), np.float32(WEIGHT) * looks])
            yield f"{genes}_histology", partial(diffuse, pca.spot_graph.average, joined, 0.6 * pca.diffusion_time)
