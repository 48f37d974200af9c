"""Every network, on a real GPU. These skip where there is none."""

import pandas as pd
import pytest
import torch
from helpers import drawn_labels
from sklearn.metrics import adjusted_rand_score

import napari_strata as strata
from napari_strata.mapping import BACKBONE_NAMES
from napari_strata.numerics.kmeans import kmeans

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")


@pytest.mark.parametrize("backbone", BACKBONE_NAMES)
def test_a_mapping_is_right_and_opens_without_the_gpu(cells, section, backbone, tmp_path):
    mapping = strata.map_cells(cells, section, backbone=backbone, device="cuda")
    assert mapping.reliable
    assert mapping._fit.latents.encoder.slopes.is_cuda
    assert (
        mapping.probability_map(cells.obs_names[cells.obs["cell_type"] == "Tumour cell"])[
            section.obs["domain"] == "Tumour"
        ].sum()
        > 0.7
    )
    mapping.save(tmp_path / "mapping.h5")
    positions = strata.Mapping.load(tmp_path / "mapping.h5").positions
    assert ((positions["x"] - mapping.positions["x"]).abs() < 1).mean() > 0.95


def test_a_seed_fixes_the_result(cells, section):
    first, second = (strata.map_cells(cells, section, device="cuda").impute(["Gene1"]) for _ in range(2))
    pd.testing.assert_frame_equal(first, second, atol=0.05)


@pytest.mark.parametrize("sampler", ["spagcn", "resept"])
def test_a_samplers_networks_show_the_domains(section, sampler):
    keys = strata.sample_embeddings(section, samplers=sampler, device="cuda")
    assert max(adjusted_rand_score(kmeans(section.obsm[key], 6), section.obs["domain"]) for key in keys[::4]) > 0.7


def test_the_segmenter_learns(section):
    section.obs["drawn"] = drawn_labels(section)
    assert (
        adjusted_rand_score(strata.segment(section, "drawn", method="resept", device="cuda"), section.obs["domain"])
        > 0.6
    )
