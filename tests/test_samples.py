import numpy as np
import pytest

import napari_strata as strata
from napari_strata.datasets.public import fetch_mouse_brain


def test_the_simulation_follows_its_seed():
    first, again, other = (strata.simulate_section(n_spots=200, n_genes=50, seed=seed).X for seed in (1, 1, 2))
    assert (first != again).nnz == 0 < (first != other).nnz


def test_counts_are_overdispersed_within_a_domain(section):
    counts = section[section.obs["domain"] == "Layer 1"].X.toarray()
    assert np.median(counts.var(axis=0) / counts.mean(axis=0)) > 1.2


def test_the_reference_shares_the_sections_markers(section):
    cells = strata.simulate_reference(n_cells=500, n_genes=section.n_vars)
    enrichment = [
        data.to_df()[data.obs[column] == label].mean() / data.to_df().mean()
        for data, column, label in [(cells, "cell_type", "Tumour cell"), (section, "domain", "Tumour")]
    ]
    assert enrichment[0].corr(enrichment[1]) > 0.8


def test_the_public_sample_says_when_it_is_offline(monkeypatch, tmp_path):
    def offline(**_):
        raise ConnectionError

    monkeypatch.setattr("pooch.retrieve", offline)
    monkeypatch.setattr("napari_strata.datasets.public.user_cache_path", lambda _: tmp_path)
    with pytest.raises(strata.StrataError, match="internet connection"):
        fetch_mouse_brain()
