"""Small sections and files that the tests make for themselves."""

import json
from pathlib import Path

import anndata as ad
import h5py
import numpy as np
import pandas as pd
import pytest
from anndata import AnnData
from PIL import Image
from scipy import io, sparse
from scipy.spatial import KDTree

import napari_strata as strata

DOCKS = ("Strata", "Section", "View", "Rank", "Domains", "Genes", "Judge", "Map cells", "Compare")
SHARED = Path(__file__).resolve().parents[2] / "shared"
needs_real_data = pytest.mark.skipif(not (SHARED / "data").is_dir(), reason=f"the public data are not in {SHARED}")
POSITIONS_HEADER = ["in_tissue", "array_row", "array_col", "pxl_row_in_fullres", "pxl_col_in_fullres"]


def barcodes(n, seed=0):
    letters = np.random.default_rng(seed).choice(list("ACGT"), (n, 16))
    return ["".join(row) + "-1" for row in letters]


def bare_section(n=12, names=None):
    section = ad.AnnData(obs=pd.DataFrame(index=names or barcodes(n)))
    section.obsm["spatial"] = np.random.default_rng(0).random((section.n_obs, 2))
    return section


def write_matrix(section, folder, form="h5", name="filtered_feature_bc_matrix", kinds=None):
    counts = sparse.csr_matrix(section.X).astype(np.int32)
    features = {
        "id": [f"ENSG{number:011}" for number in range(section.n_vars)],
        "name": list(section.var_names),
        "feature_type": kinds or ["Gene Expression"] * section.n_vars,
    }
    if form == "h5":
        with h5py.File(folder / f"{name}.h5", "w") as file:
            for part in ("data", "indices", "indptr"):
                file[f"matrix/{part}"] = getattr(counts, part)
            file["matrix/shape"] = counts.shape[::-1]
            file["matrix/barcodes"] = np.array(section.obs_names, dtype="S")
            for field, values in features.items():
                file[f"matrix/features/{field}"] = np.array(values, dtype="S")
    else:
        (folder / name).mkdir()
        io.mmwrite(folder / name / "matrix.mtx", counts.T)
        pd.DataFrame(features).to_csv(folder / name / "features.tsv.gz", sep="\t", header=False, index=False)
        (folder / name / "barcodes.tsv").write_text("\n".join(section.obs_names) + "\n")


def write_spaceranger(section, folder, *, positions="tissue_positions.csv", header=True, matrix="h5"):
    """A simulated section as Space Ranger lays it out, with shuffled positions and one spot off the tissue."""
    spatial = folder / "spatial"
    spatial.mkdir(parents=True)
    columns = [np.ones(section.n_obs, int), *section.obs[["array_row", "array_col"]].T.to_numpy()]
    table = pd.DataFrame(dict(zip(POSITIONS_HEADER, [*columns, *section.obsm["spatial"].T[::-1]], strict=True)))
    table = table.set_axis(section.obs_names).sample(frac=1, random_state=0)
    table.loc["TTTTTTTTTTTTTTTT-1"] = [0, 0, 0, -5, -5]
    table.astype(dict.fromkeys(POSITIONS_HEADER[:3], int)).to_csv(
        spatial / positions, header=header, index_label="barcode"
    )
    library = section.uns["spatial"]["simulated"]
    image = Image.fromarray(library["images"]["hires"])
    image.save(spatial / "tissue_hires_image.png", compress_level=1)
    image.reduce(4).save(spatial / "tissue_lowres_image.png")
    factors = library["scalefactors"] | {"tissue_lowres_scalef": library["scalefactors"]["tissue_hires_scalef"] / 4}
    (spatial / "scalefactors_json.json").write_text(json.dumps(factors))
    if matrix:
        write_matrix(section, folder, matrix)
    return folder


def write_embeddings(section, folder):
    folder.mkdir()
    for key in section.obsm.keys() - {"spatial"}:
        table = pd.DataFrame(section.obsm[key], index=section.obs_names).add_prefix("embedding")
        table.sample(frac=1, random_state=1).to_csv(folder / f"{key}.csv")
    return folder


def drawn_labels(section):
    """The true labels of one small patch in each domain."""
    xy, truth = section.obsm["spatial"], section.obs["domain"]
    centres = [xy[truth == name][(truth == name).sum() // 2] for name in truth.cat.categories]
    return truth.where(np.isin(np.arange(len(xy)), KDTree(xy).query(centres, 15)[1]))


def lattice(side):
    return np.indices((side, side), dtype=float).reshape(2, -1).T


def banded(xy, truth, depth, n_genes, fold, *, overdispersed=False):
    """Simulated counts, in which each label of ``truth`` has ten genes that are ``fold`` times as high."""
    rng = np.random.default_rng(1)
    rates = rng.lognormal(size=n_genes) * np.where(np.arange(n_genes) // 10 == truth[:, None], fold, 1)
    rates *= np.reshape(depth, (-1, 1)) / rates.sum(axis=1, keepdims=True)
    counts = rng.poisson(rates * rng.gamma(2, 0.5, rates.shape) if overdispersed else rates)
    obs = pd.DataFrame({"truth": pd.Categorical(truth)}).rename(index=str)
    return AnnData(sparse.csr_matrix(counts, dtype=np.float32), obs, obsm={"spatial": xy})


def simulated_study(conditions, n_spots=300, n_genes=200):
    """Sections a, b and so on, each with its own batch effect. A treated tumour has less of Gene1 to Gene5."""
    sections, rng = {}, np.random.default_rng(0)
    for name, condition in zip("abcdefgh", conditions, strict=False):
        section = sections[name] = strata.simulate_section(n_spots=n_spots, n_genes=n_genes, depth=2000)
        is_hit = np.outer(section.obs["domain"] == "Tumour", np.arange(n_genes) < 5) & (condition == "treated")
        kept = rng.uniform(0.7, 1, n_genes) * np.where(is_hit, 0.1, 1)
        section.X = sparse.csr_matrix(rng.binomial(section.X.toarray().astype(int), kept), dtype=np.float32)
    return sections
