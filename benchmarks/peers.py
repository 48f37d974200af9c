"""Times one peer, without its imports. Runs in the peers' own environment: see docs/benchmarks.md."""

import sys
import time

import numpy as np
import scanpy as sc
from sklearn.decomposition import PCA
from sklearn.mixture import GaussianMixture


def spagcn(k, section):
    import SpaGCN

    def run():
        table = section.copy()
        table.X = table.X.toarray().astype(np.float32)
        distances = SpaGCN.calculate_adj_matrix(*table.obsm["spatial"].T, histology=False)
        SpaGCN.prefilter_genes(table, min_cells=3)
        sc.pp.normalize_total(table)
        sc.pp.log1p(table)
        length = SpaGCN.search_l(0.5, distances)
        model = SpaGCN.SpaGCN()
        model.set_l(length)
        model.train(table, distances, init="kmeans", n_clusters=k, tol=5e-3, lr=0.05, max_epochs=200)
        SpaGCN.refine(table.obs_names.tolist(), model.predict()[0].tolist(), distances, shape="hexagon")

    run()  # it compiles a kernel on first use, and the comparison is warm
    return run


def graphst(k, section):
    from GraphST.GraphST import GraphST

    def run():
        embedding = GraphST(section).train().obsm["emb"]
        GaussianMixture(k, covariance_type="tied").fit_predict(PCA(20).fit_transform(embedding))

    return run


def tangram(_, cells, section):
    import tangram

    def run():
        for table in (cells, section):
            table.X = table.X.astype(np.float32)
            sc.pp.normalize_total(table)
            sc.pp.log1p(table)
        tangram.pp_adatas(cells, section)
        tangram.map_cells_to_space(cells, section, mode="cells", density_prior="uniform", num_epochs=1000)

    return run


method, k, *paths = sys.argv[1:]
job = {"spagcn": spagcn, "graphst": graphst, "tangram": tangram}[method](int(k), *map(sc.read_h5ad, paths))
times = []
for _ in range(3 if method == "spagcn" else 1):  # its time varies with its random start
    start = time.perf_counter()
    job()
    times.append(time.perf_counter() - start)
print(f"\n{np.median(times)}")
