"""Against the MP-MIM authors' published output for DLPFC section 151507."""

import numpy as np
import pandas as pd
import pytest
from helpers import SHARED, needs_real_data

import napari_strata as strata

pytestmark = needs_real_data
FOLDER = SHARED / "data/resept_151507"


@pytest.fixture(scope="module")
def dlpfc():
    section = strata.read(FOLDER)
    strata.add_embeddings(section, FOLDER / "embeddings")
    return section


@pytest.mark.parametrize("alpha", ["0.1", "0.2", "1.0", "1.2"])
def test_message_passing(dlpfc, alpha):
    key = f"PEalpha{alpha}_zdim256"
    expected = pd.read_csv(FOLDER / f"expected/{key}.csv", index_col=0).loc[dlpfc.obs_names]
    np.testing.assert_allclose(strata.message_passing(dlpfc.obsm[key]), expected, atol=1e-4, rtol=0)


def test_scores(dlpfc):
    expected = pd.read_csv(FOLDER / "expected/scores.csv", index_col=0)["mp_mim"]
    scores = strata.rank_embeddings(dlpfc, method="mp-mim", coordinates="grid", radius=2**0.5)["score"]
    np.testing.assert_allclose(scores[expected.index], expected, atol=0.005, rtol=0)
    assert scores.corr(expected, method="spearman") >= 0.99
