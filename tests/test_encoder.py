"""A pretrained encoder, with a tiny model that the test makes."""

import json

import numpy as np
import pytest
import torch
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import KNeighborsClassifier

import napari_strata as strata

transformers = pytest.importorskip("transformers")


@pytest.fixture
def model(tmp_path):
    torch.manual_seed(0)
    sizes = transformers.ResNetConfig(embedding_size=8, hidden_sizes=[16, 16], depths=[1, 1])
    transformers.ResNetModel(sizes).save_pretrained(tmp_path)
    return tmp_path


def test_the_candidates_see_the_tissue_in_the_picture_alone(model, capfd):
    section = strata.simulate_section(n_spots=400, n_genes=50)
    section.X = section.X[np.random.default_rng(0).permutation(section.n_obs)]
    capfd.readouterr()
    strata.sample_embeddings(section, samplers=["encoder"], model=str(model))
    (key,) = [name for name in section.obsm if name.endswith("encoder_middle")]
    is_tumour = section.obs["domain"] == "Tumour"
    assert cross_val_score(KNeighborsClassifier(), section.obsm[key], is_tumour, scoring="roc_auc").mean() > 0.9
    assert not capfd.readouterr().err


def test_a_models_code_and_pickles_are_never_run(section, model):
    (model / "own.py").write_text(f"open({str(model / 'ran')!r}, 'w')")
    settings = json.loads((model / "config.json").read_text())
    own = {"model_type": "own", "auto_map": {"AutoConfig": "own.Config", "AutoModel": "own.Model"}}
    (model / "config.json").write_text(json.dumps(settings | own))
    with pytest.raises(strata.StrataError, match="never run"):
        strata.sample_embeddings(section, samplers=["encoder"], model=str(model))
    assert not (model / "ran").exists()

    (model / "config.json").write_text(json.dumps(settings))
    torch.save(transformers.AutoModel.from_pretrained(model).state_dict(), model / "pytorch_model.bin")
    (model / "model.safetensors").unlink()
    with pytest.raises(strata.StrataError, match="safetensors"):
        strata.sample_embeddings(section, samplers=["encoder"], model=str(model))
