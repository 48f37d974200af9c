"""Makes a varied set of candidate embeddings from a section's counts."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from importlib import import_module
from pkgutil import iter_modules
from typing import TYPE_CHECKING

import numpy as np

from napari_strata import slots
from napari_strata.clustering.points import standardised
from napari_strata.embeddings import samplers as sampler_package
from napari_strata.embeddings.basis import Basis
from napari_strata.errors import StrataError, require_choice
from napari_strata.parallel import parallel_map, serial_blas
from napari_strata.progress import track
from napari_strata.spatial.layout import Layout

if TYPE_CHECKING:
    from anndata import AnnData

SAMPLERS = tuple(module.name for module in iter_modules(sampler_package.__path__))
DEFAULT_SAMPLERS = ("diffusion", "borders", "histology")


@serial_blas
def sample_embeddings(
    section: AnnData, *, samplers: Iterable[str] = DEFAULT_SAMPLERS, seed: int = 0, key_added: str = slots.UNS
) -> list[str]:
    """Add candidates that differ in genes, dimensions, spatial scale and use of the histology; return their keys.

    They go to ``obsm`` as ``{key_added}_{name}``, with NaN for spots that have no position. The keys and
    settings go to ``uns["strata"]["sampling"]``.
    """
    return sample_from(section, Basis.from_counts(section, Layout.of(section)), samplers, seed, key_added)


def sample_from(section: AnnData, basis: Basis, samplers: Iterable[str], seed: int, prefix: str) -> list[str]:
    samplers = [samplers] if isinstance(samplers, str) else list(samplers)
    recipes: dict[str, Callable[[], np.ndarray]] = {}
    for name in samplers:
        require_choice("samplers", name, SAMPLERS)
        module = import_module(f"{sampler_package.__name__}.{name}")
        recipes |= {f"{prefix}_{key}": make for key, make in module.recipes(section, basis, seed)}
    if not recipes:
        raise StrataError(f"samplers={samplers} gives no candidate for this section; add 'diffusion'.")
    made = parallel_map(lambda make: basis.layout.spread(standardised(make())), list(recipes.values()))
    section.obsm.update(dict(zip(recipes, track(made, "Sampling", len(recipes)), strict=True)))
    slots.record(section, "sampling", keys=list(recipes), samplers=samplers, seed=seed, smoothing_time=basis.time)
    return list(recipes)
