"""What the approximations for large sections lose, on a Xenium section that is small enough to be done exactly.

Each is forced on by lowering its threshold, and fits on a third of the cells. The exact result with another seed
shows how far two runs differ anyway.
"""

from contextlib import ExitStack, contextmanager
from unittest.mock import patch

import numpy as np
from common import DATA
from scipy.spatial import KDTree
from sklearn.metrics import adjusted_rand_score

import napari_strata as strata

LOWERED = {
    "spatial.spot_graph.MOST_FITTED": 12_000,
    "spatial.spot_graph.SAMPLED": 12_000,
    "numerics.nearest.MOST_EXACT": 12_000,
    "numerics.passing.layers.MOST_EXACT": 12_000,
}


@contextmanager
def approximately():
    with ExitStack() as changes:
        for name, value in LOWERED.items():
            changes.enter_context(patch(f"napari_strata.{name}", value))
        yield


def compare(name, job, agreement, seeded=True):
    exact = job(0)
    with approximately():
        found = agreement(exact, job(0))
    print(
        f"{name}: {found:.3f}" + (f"; exact with another seed {agreement(exact, job(1)):.3f}" if seeded else ""),
        flush=True,
    )


def column_r(first, second):
    return np.mean([np.corrcoef(ours, theirs)[0, 1] for ours, theirs in zip(first.T, second.T, strict=True)])


section = strata.read(DATA / "vendor/xenium_spe")
keys = strata.sample_embeddings(section)
for k in (5, 8, 12):
    compare(
        f"{k} domains, ARI", lambda seed, k=k: strata.find_domains(section.copy(), k, seed=seed), adjusted_rand_score
    )
for method in ("strata", "mp-mim"):
    compare(
        f"Ranking by {method}, Spearman",
        lambda seed, method=method: strata.rank_embeddings(section, keys, method=method, seed=seed)["score"],
        lambda first, second: first.corr(second, method="spearman"),
        seeded=method == "strata",
    )
for width in (3, 15):
    values = section.obsm["strata_spatial_sc15_fine"][:, :width]
    compare(
        f"Message passing in {width} dimensions, r",
        lambda _, values=values: strata.message_passing(values),
        column_r,
        False,
    )

# A tenth of the cells, with model-made types, stand in for a reference; a fifth of the genes are hidden from the rest.
is_reference = np.arange(section.n_obs) % 10 == 0
cells, spots = section[is_reference].copy(), section[~is_reference, np.arange(section.n_vars) % 5 > 0].copy()
cells.obs["type"] = strata.find_domains(section.copy(), 8)[is_reference]
hidden, xy = section.var_names[::5], cells.obsm["spatial"]
measured, labelings = np.log1p(section[:, hidden].to_df()), []
for name, context, seed in [("exact", ExitStack, 0), ("another seed", ExitStack, 1), ("approximate", approximately, 0)]:
    with context():
        mapping = strata.map_cells(cells, spots, seed=seed)
        imputed, labels = mapping.impute(hidden).dropna(), mapping.transfer_labels("type")["label"]
    landed = KDTree(xy).query(mapping.positions[["x", "y"]].fillna(0))[1]
    same_domain = cells.obs["type"].to_numpy()[landed] == cells.obs["type"]
    labelings.append(labels.astype(str))
    print(
        f"Mapping, {name}: hidden genes r {column_r(imputed.to_numpy(), measured.loc[imputed.index].to_numpy()):.3f};",
        f"placed in the own domain {same_domain.mean():.3f};",
        f"labels as in the exact run {(labelings[-1] == labelings[0]).mean():.3f}",
    )
