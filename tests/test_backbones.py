import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import torch
from scipy import special, stats

import napari_strata as strata
from napari_strata.mapping.backbones import BACKBONES, Scdha, Scphere, vasc
from napari_strata.nn import sphere
from napari_strata.nn.likelihoods import INVERSE_DISPERSION, zero_inflated_negative_binomial
from napari_strata.nn.training import Trainer


@pytest.mark.parametrize("backbone", list(BACKBONES)[1:])
def test_each_backbone_maps_and_survives_saving(cells, section, backbone, tmp_path):
    mapping = strata.map_cells(cells, section, backbone=backbone)
    assert mapping.reliable
    assert (
        mapping.transfer_labels("cell_type")["label"][section.obs["domain"] == "Tumour"] == "Tumour cell"
    ).mean() > 0.8
    radii = np.linalg.norm(np.vstack([mapping.cell_latent, mapping.spot_latent]), axis=1)
    assert (radii.std() < 1e-4) == (backbone == "scphere")
    mapping.save(tmp_path / "mapping.h5")
    pd.testing.assert_frame_equal(strata.Mapping.load(tmp_path / "mapping.h5").place(cells), mapping.place(cells))


@pytest.mark.parametrize("kappa", [2.0, 60.0, 3000.0])
def test_von_mises_fisher_agrees_with_scipy(kappa):
    direction = np.full(8, 8**-0.5)
    theirs, concentration = stats.vonmises_fisher(direction, kappa), torch.full((3000,), kappa, requires_grad=True)
    trainer = Trainer(0)
    drawn = (
        sphere.von_mises_fisher(trainer.tensor(np.tile(direction, (3000, 1))), concentration, trainer).detach().numpy()
    )
    for axis in (direction, np.eye(8)[0]):
        assert stats.ks_2samp(drawn @ axis, theirs.rvs(3000, random_state=0) @ axis).pvalue > 0.001

    def divergence(kappa):
        return np.log(2 * np.pi**4 / special.gamma(4)) - stats.vonmises_fisher(direction, kappa).entropy()

    (ours := sphere.uniform_divergence(concentration, 8)).backward()
    assert ours.item() == pytest.approx(divergence(kappa), rel=1e-4)
    assert concentration.grad.sum().item() == pytest.approx(
        (divergence(kappa + 0.01) - divergence(kappa - 0.01)) / 0.02, rel=1e-3
    )


def test_distances_on_the_sphere_are_arcs():
    assert Scphere.distance(torch.tensor([[2.0, 0]]), torch.tensor([[0, 5.0]])).item() == pytest.approx(
        2 * (np.pi / 2) ** 2
    )


def test_zero_inflation_agrees_with_scipy():
    rng = np.random.default_rng(0)
    counts, tries = rng.poisson(1.0, (5, 30)), rng.normal(size=(2, 2, 5, 30))

    def theirs(logits, dropout):
        means, lost = special.softmax(logits, axis=1) * counts.sum(axis=1, keepdims=True), special.expit(dropout)
        kept = stats.nbinom.pmf(counts, INVERSE_DISPERSION, INVERSE_DISPERSION / (INVERSE_DISPERSION + means))
        return -np.log(lost * (counts == 0) + (1 - lost) * kept).sum(axis=1).mean()

    ours = [zero_inflated_negative_binomial(torch.tensor(counts * 1.0), *torch.tensor(each)).item() for each in tries]
    assert ours[0] - ours[1] == pytest.approx(theirs(*tries[0]) - theirs(*tries[1]))


@pytest.mark.parametrize("value", [0.3, 0.9])
def test_vasc_drops_low_values_more_often(value):
    dropped = vasc.zero_inflated(torch.full((20_000,), value), Trainer(0)) < value / 2
    assert dropped.float().mean().item() == pytest.approx(np.exp(-(value**2)), abs=0.01)


def test_scdha_keeps_the_genes_that_mark_types():
    rng = np.random.default_rng(0)
    means = np.full((4, 600), 3.0)
    means[np.arange(80) % 4, np.arange(80)] = 25
    kept = Scdha.kept_genes(rng.poisson(means[rng.integers(4, size=500)]).astype(np.float32), Trainer(0))
    assert len(kept) == 300
    assert np.isin(np.arange(80), kept).mean() > 0.9


def test_the_comparison_scores_true_labels_high_and_shuffled_ones_at_chance(cells):
    cells.obs["batch"] = np.arange(cells.n_obs) % 2
    cells.obs.loc[cells.obs_names[:50], "cell_type"] = np.nan
    table = strata.compare_backbones(cells, "cell_type", ks=[1, 10, 5000], batch_key="batch")
    assert sorted(zip(table.index, table["k"], strict=True)) == sorted((name, k) for name in BACKBONES for k in (1, 10))
    assert table["mean"].is_monotonic_decreasing
    assert table["mean"].min() > 0.9
    assert len(strata.plot_backbones(table).axes[0].lines) == 5
    cells.obs["shuffled"] = np.random.default_rng(0).permutation(cells.obs["cell_type"])
    chance = strata.compare_backbones(cells, "shuffled", backbones="scvi")
    assert chance["mean"].max() < 0.25
    assert (chance["std"] > 0).all()


def test_an_unknown_backbone_is_refused(cells, section):
    with pytest.raises(strata.StrataError, match="choose one of 'scvi'"):
        strata.map_cells(cells, section, backbone="pca")


def test_adam_agrees_with_torchs():
    script = """
import sys, torch
from napari_strata.nn.adam import Adam
start = torch.randn(3, 4, generator=torch.Generator().manual_seed(0))
ours, theirs = (torch.nn.Parameter(start.clone()) for _ in range(2))
adam = Adam([torch.nn.Parameter(torch.ones(2)), ours])
for _ in range(30):
    adam.descend(ours.sin().sum() ** 2, 0.05)
assert "torch._dynamo" not in sys.modules
optimiser = torch.optim.Adam([theirs], lr=0.05)
for _ in range(30):
    optimiser.zero_grad()
    (theirs.sin().sum() ** 2).backward()
    optimiser.step()
torch.testing.assert_close(ours, theirs)
"""
    subprocess.run([sys.executable, "-c", script], check=True)  # apart, since torch's own can crash beside OpenGL
