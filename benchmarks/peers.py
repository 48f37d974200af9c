"""Runs one peer, and saves its result and its time without imports. See docs/benchmarks.md for its environment."""

import sys
import time

import numpy as np
import scanpy as sc
from sklearn.decomposition import PCA
from sklearn.mixture import GaussianMixture


def normalised(table):
    table = table.copy()
    table.X = table.X.astype(np.float32)
    sc.pp.normalize_total(table)
    sc.pp.log1p(table)
    return table


def spagcn(k, section):
    import SpaGCN

    def run():
        table = section.copy()
        table.X = table.X.toarray()
        xy = table.obsm["spatial"] / np.ptp(table.obsm["spatial"]) * 100  # inside the range that search_l tries
        distances = SpaGCN.calculate_adj_matrix(*xy.T, histology=False)
        SpaGCN.prefilter_genes(table, min_cells=3)
        model = SpaGCN.SpaGCN()
        model.set_l(SpaGCN.search_l(0.5, distances))
        width = min(50, table.n_vars - 1)
        model.train(normalised(table), distances, width, init="kmeans", n_clusters=k, tol=5e-3, lr=0.05, max_epochs=200)
        return SpaGCN.refine(table.obs_names.tolist(), model.predict()[0].tolist(), distances, shape="hexagon")

    run()  # it compiles a kernel on first use, and the comparison is warm
    return run


def graphst(k, section):
    from GraphST.GraphST import GraphST

    def run():
        embedding = GraphST(section).train().obsm["emb"]
        return GaussianMixture(k, covariance_type="tied").fit_predict(PCA(20).fit_transform(embedding))

    return run


def tangram(_, cells, section):
    import tangram

    def run():
        tables = normalised(cells), normalised(section)
        tangram.pp_adatas(*tables)
        mapped = tangram.map_cells_to_space(*tables, mode="cells", density_prior="uniform", num_epochs=1000)
        return mapped.X.argmax(axis=1)

    return run


def flashdeconv(_, cells, section):
    import flashdeconv

    def run():
        table = section.copy()
        flashdeconv.tl.deconvolve(table, cells, cell_type_key="cell_type")
        return np.asarray(table.obsm["flashdeconv"])

    run()  # it compiles on first use, and the comparison is warm
    return run


def scvi(_, cells):
    from scvi.model import SCVI

    def run():
        table = cells[
            :, sc.pp.highly_variable_genes(normalised(cells), n_top_genes=2000, inplace=False).highly_variable
        ]
        SCVI.setup_anndata(table := table.copy())
        model = SCVI(table)
        model.train(enable_progress_bar=False)
        return model.get_latent_representation()

    return run


def banksy(k, section):
    """Its advice for domains: λ = 0.8 and 18 neighbours. A mixture replaces Leiden, which takes far longer."""
    from banksy.embed_banksy import generate_banksy_matrix
    from banksy.initialize_banksy import initialize_banksy

    def run():
        table = normalised(section)
        table.obs[["x", "y"]] = table.obsm["spatial"]
        plots = dict.fromkeys(("plt_edge_hist", "plt_nbr_weights", "plt_agf_angles", "plt_theta"), False)
        weights = initialize_banksy(table, ("x", "y", "spatial"), num_neighbours=18, **plots)
        matrix = generate_banksy_matrix(table, weights, [0.8], max_m=1, verbose=False)[1].X
        return GaussianMixture(k, covariance_type="tied", random_state=0).fit_predict(PCA(20).fit_transform(matrix))

    return run


def banksy_harmony(k, study):
    """For several sections: 2,000 variable genes, a matrix for each section, and Harmony on the components."""
    import harmonypy
    from banksy.embed_banksy import generate_banksy_matrix
    from banksy.initialize_banksy import initialize_banksy

    def run():
        whole, matrices = normalised(study), []
        whole = whole[:, sc.pp.highly_variable_genes(whole, n_top_genes=2000, inplace=False).highly_variable]
        plots = dict.fromkeys(("plt_edge_hist", "plt_nbr_weights", "plt_agf_angles", "plt_theta"), False)
        for name in whole.obs["section"].unique():
            table = whole[whole.obs["section"] == name].copy()
            table.obs[["x", "y"]] = table.obsm["spatial"]
            weights = initialize_banksy(table, ("x", "y", "spatial"), num_neighbours=18, **plots)
            matrices.append(generate_banksy_matrix(table, weights, [0.8], max_m=1, verbose=False)[1].X.astype("f4"))
        components = PCA(20, copy=False).fit_transform(np.vstack(matrices))
        corrected = np.asarray(harmonypy.run_harmony(components, whole.obs, "section", verbose=False).Z_corr)
        corrected = corrected if len(corrected) == len(components) else corrected.T
        return GaussianMixture(k, covariance_type="tied", random_state=0).fit_predict(corrected)

    return run


def cellcharter(k, section):
    import squidpy as sq

    def run():
        table = normalised(section)
        sq.gr.spatial_neighbors(table, coord_type="generic", n_neighs=6)
        sq.gr.calculate_niche(table, "cellcharter", distance=3, aggregation="mean", n_components=k)
        return table.obs["cellcharter_niche"].cat.codes

    return run


method, k, repeats, out, *paths = sys.argv[1:]
job = globals()[method](int(k), *map(sc.read_h5ad, paths))
times, results = [], []
for _ in range(int(repeats)):
    start = time.perf_counter()
    results.append(np.asarray(job()))
    times.append(time.perf_counter() - start)
np.savez(out, seconds=np.median(times), results=results)
