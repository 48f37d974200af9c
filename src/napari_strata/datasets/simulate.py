"""A simulated section and a matching simulated scRNA-seq reference."""

from __future__ import annotations

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from napari_strata.core import slots
from napari_strata.core.progress import track
from napari_strata.datasets.tissue import DOMAINS, Tissue

CELL_TYPES = (
    "Astrocyte", "Upper neuron", "Middle neuron", "Deep neuron", "Oligodendrocyte", "Tumour cell", "Immune cell",
    "Endothelial cell",
)  # fmt: skip
# The share of each cell type (columns) in each domain (rows).
COMPOSITION = np.array([
    [0.62, 0.12, 0.04, 0.02, 0.04, 0.00, 0.04, 0.12],
    [0.12, 0.64, 0.12, 0.02, 0.02, 0.00, 0.02, 0.06],
    [0.10, 0.12, 0.60, 0.08, 0.02, 0.00, 0.02, 0.06],
    [0.10, 0.02, 0.10, 0.60, 0.10, 0.00, 0.02, 0.06],
    [0.14, 0.00, 0.00, 0.06, 0.70, 0.00, 0.04, 0.06],
    [0.04, 0.00, 0.02, 0.00, 0.00, 0.66, 0.18, 0.10],
])  # fmt: skip
CELLS_PER_SPOT = 8  # a Visium spot covers up to about ten
DISPERSION = 4.0  # more variable than Poisson counts, as real ones are
VALUES_PER_CHUNK = 4_000_000  # keeps the dense means at tens of megabytes
EMBEDDING_NOISE = (0.15, 0.3, 0.5, 0.8, 1.2, 2.0, 4.0)  # from nearly perfect to nearly useless, to be ranked


def simulate_section(*, n_spots: int = 3000, n_genes: int = 600, depth: float = 900, seed: int = 0) -> AnnData:
    """Simulate a layered section with a tumour, and its histology.

    Parameters
    ----------
    n_spots
        About how many.
    n_genes
        How many.
    depth
        The mean counts of a spot.
    seed
        The same seed gives the same result.

    Returns
    -------
    Counts, with the true domains in ``obs["domain"]``, and embeddings from good to bad in ``obsm``.

    Examples
    --------
    >>> "Tumour" in strata.simulate_section(n_spots=200).obs["domain"].cat.categories
    True
    """
    rng = np.random.default_rng([seed, 1])
    tissue = Tissue(n_spots)
    mixtures = rng.multinomial(CELLS_PER_SPOT, COMPOSITION[tissue.domains]) / CELLS_PER_SPOT
    profiles = type_profiles(n_genes, seed) * rng.lognormal(0, 0.3, n_genes)  # each platform favours other genes
    section = _counts(mixtures, profiles, depth, "spot", rng)
    section.obs["domain"] = pd.Categorical.from_codes(tissue.domains, DOMAINS)
    section.obs[list(slots.GRID)] = tissue.grid
    section.obsm[slots.SPATIAL] = tissue.xy
    section.uns[slots.SPATIAL] = tissue.libraries(seed)
    corners = np.vstack([np.eye(3), -np.eye(3)])[tissue.domains]
    for noise in EMBEDDING_NOISE:
        section.obsm[f"noise_{noise}"] = (corners + rng.normal(0, noise, corners.shape)).astype(np.float32) / 4
    section.obsm["shuffled"] = rng.permutation(np.asarray(section.obsm[f"noise_{EMBEDDING_NOISE[0]}"]))
    return section


def simulate_reference(*, n_cells: int = 2000, n_genes: int = 600, depth: float = 2500, seed: int = 0) -> AnnData:
    """Simulate a scRNA-seq reference for `simulate_section`.

    Parameters
    ----------
    n_cells
        How many.
    n_genes, seed
        The section with the same two values has these cell types.
    depth
        The mean counts of a cell.

    Returns
    -------
    Counts, with the types in ``obs["cell_type"]``.

    Examples
    --------
    >>> strata.simulate_reference(n_cells=50).shape
    (50, 600)
    """
    rng = np.random.default_rng([seed, 2])
    types = rng.choice(len(CELL_TYPES), n_cells, p=COMPOSITION.mean(axis=0))
    cells = _counts(np.eye(len(CELL_TYPES))[types], type_profiles(n_genes, seed), depth, "cell", rng)
    cells.obs["cell_type"] = pd.Categorical.from_codes(types, CELL_TYPES)
    return cells


def type_profiles(n_genes: int, seed: int) -> np.ndarray:
    """Each cell type's mean expression: a common background, with a few genes raised."""
    rng = np.random.default_rng([seed, 0])
    markers = rng.permutation(n_genes) % (3 * len(CELL_TYPES)) == np.arange(len(CELL_TYPES))[:, None]
    return np.asarray(rng.lognormal(0, 1, n_genes) * np.where(markers, rng.uniform(3, 9, markers.shape), 1))


def _counts(mixtures: np.ndarray, profiles: np.ndarray, depth: float, row: str, rng: np.random.Generator) -> AnnData:
    """Negative binomial counts, drawn in chunks so that a large section is never dense."""
    profiles = profiles / profiles.sum(axis=1, keepdims=True)
    n_rows, n_genes = len(mixtures), profiles.shape[1]
    chunks = []
    for part in track(np.array_split(mixtures, n_rows * n_genes // VALUES_PER_CHUNK + 1), "Simulating"):
        means = part @ profiles * depth * rng.lognormal(-0.045, 0.3, (len(part), 1))
        chunks.append(
            sparse.csr_matrix(rng.negative_binomial(DISPERSION, DISPERSION / (DISPERSION + means)), dtype=np.float32)
        )
    return AnnData(
        sparse.vstack(chunks, format="csr"),
        obs=pd.DataFrame(index=[f"{row}{number}" for number in range(n_rows)]),
        var=pd.DataFrame(index=[f"Gene{number + 1}" for number in range(n_genes)]),
    )
