"""Makes a varied set of candidate embeddings from a section's counts."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from importlib import import_module
from pkgutil import iter_modules
from typing import TYPE_CHECKING

import numpy as np

from napari_strata.core import slots
from napari_strata.core.errors import StrataError, require_choice
from napari_strata.core.log import logged
from napari_strata.core.progress import track
from napari_strata.embeddings import samplers as sampler_package
from napari_strata.embeddings.pca_views import PcaViews
from napari_strata.embeddings.samplers import Source
from napari_strata.numerics.parallel import parallel_map, serial_blas
from napari_strata.numerics.points import standardised
from napari_strata.spatial.spot_graph import SpotGraph

if TYPE_CHECKING:
    from anndata import AnnData

    from napari_strata.nn.training import Device

SAMPLERS = tuple(module.name for module in iter_modules(sampler_package.__path__))
DEFAULT_SAMPLERS = ("diffusion", "borders", "histology")


@logged
@serial_blas
def sample_embeddings(
    section: AnnData,
    *,
    samplers: Iterable[str] = DEFAULT_SAMPLERS,
    model: str | None = None,
    seed: int = 0,
    device: Device = None,
    key_added: str = slots.UNS,
) -> list[str]:
    """Add candidate embeddings that differ in genes, dimensions, spatial scale and use of the histology.

    Parameters
    ----------
    section
        With counts and positions.
    samplers
        Besides the default ones there are the papers' networks: ``"spagcn"`` and ``"spagcn_mp_mim"`` (36 candidates
        each) and ``"resept"`` (56). ``"encoder"`` (4) shows the histology to a pretrained model; it needs the extra of
        that name, and downloads the model the first time.
    model
        For ``"encoder"``: a vision model's name on Hugging Face, or its folder. By default ``microsoft/resnet-50``.
    seed
        The same seed gives the same result.
    device
        Where the networks train; by default CUDA where there is one.
    key_added
        The start of each key.

    Returns
    -------
    The candidates' keys. They are in ``obsm`` as ``{key_added}_{name}``, with NaN for spots that have no position.
    The keys and settings go to ``uns["strata"]["sampling"]``.

    Examples
    --------
    >>> section = strata.simulate_section(n_spots=200)
    >>> keys = strata.sample_embeddings(section)
    >>> len(keys) > 10 and set(keys) < set(section.obsm)
    True
    """
    names = sampler_names(samplers)
    return sample_from(
        Source(section, PcaViews.from_counts(section, SpotGraph.of(section)), seed, device, model), names, key_added
    )


def sampler_names(samplers: Iterable[str]) -> list[str]:
    names = [samplers] if isinstance(samplers, str) else list(samplers)
    for name in names:
        require_choice("samplers", name, SAMPLERS)
    return names


def sample_from(source: Source, samplers: Sequence[str], prefix: str) -> list[str]:
    section, pca, seed, *_ = source
    recipes: dict[str, Callable[[], np.ndarray]] = {}
    for name in samplers:
        module = import_module(f"{sampler_package.__name__}.{name}")
        recipes |= {f"{prefix}_{key}": make for key, make in module.recipes(source)}
    if not recipes:
        raise StrataError(f"samplers={samplers} gives no candidate for this section; add 'diffusion'.")
    made = parallel_map(lambda make: pca.spot_graph.spread(standardised(make())), list(recipes.values()))
    section.obsm.update(dict(zip(recipes, track(made, "Sampling", len(recipes)), strict=True)))
    last = slots.recorded(section, "sampling")
    runs = [*last.pop("earlier", {}).values(), last]
    earlier = {str(number): run for number, run in enumerate(runs) if set(run.get("keys", ())) - set(recipes)}
    slots.record(
        section, "sampling", keys=list(recipes), samplers=list(samplers), model=source.model, seed=seed,
        smoothing_time=pca.diffusion_time,
        earlier=earlier or None,
    )  # fmt: skip
    return list(recipes)
