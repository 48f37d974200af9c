"""A mapping's results, as a section keeps them: shares of types, imputed genes, and the types of each domain."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from napari_strata.core import slots
from napari_strata.core.errors import StrataError
from napari_strata.core.labelling import colours_of, labels_of
from napari_strata.core.palette import palette_keeping
from napari_strata.numerics.agreement import cluster_sums
from napari_strata.report.colouring import Colouring, label_colouring, number_colouring
from napari_strata.report.colours import COLOUR_MAP

if TYPE_CHECKING:
    from anndata import AnnData
    from matplotlib.figure import Figure

PIES, BY_DOMAIN = "Cell types as pies", "strata_types_by_domain"
CELL = 0.26  # inches, in the heat map
MOST_TYPES = 40  # in the heat map


def stored_table(section: AnnData, key: str) -> pd.DataFrame:
    """Empty if the section has none under that key of ``obsm``."""
    table = section.obsm.get(key)
    return table if isinstance(table, pd.DataFrame) else pd.DataFrame()


def pie_colouring(shares: pd.DataFrame, section: AnnData) -> Colouring:
    """In the colours of the types' labelling. Where a spot is too small for a pie, it has its main type's."""
    values, known = shares.to_numpy(np.float32), colours_of(section, slots.LABEL)
    main = np.where(slots.complete(values), np.nan_to_num(values).argmax(axis=1), -1)
    colours = palette_keeping(list(shares), {name.replace("/", "_"): colour for name, colour in known.items()})
    made = label_colouring(PIES, pd.Series(pd.Categorical.from_codes(main, shares.columns)), colours)
    return replace(made, wedges=np.nan_to_num(values))


def imputed_colouring(gene: str, imputed: np.ndarray, measured: np.ndarray | None) -> Colouring:
    r = np.nan if measured is None else pd.Series(imputed).corr(pd.Series(measured))
    title = f"{gene} (imputed)" + ("" if np.isnan(r) else f", r = {r:.2f}")
    return number_colouring(title, imputed, unit="log counts, as in the reference")


def types_by_domain(section: AnnData, key: str | None = None) -> pd.DataFrame:
    """Describe each domain by its cells.

    Parameters
    ----------
    section
        With a mapping's types, from `Mapping.write_into`. It is not changed.
    key
        The labelling, with its corrections; by default the domains.

    Returns
    -------
    Domains × types: the mean share of each type in the domain's assigned spots.

    Examples
    --------
    >>> section = strata.simulate_section(n_spots=100, n_genes=60)
    >>> section.obsm["strata_proportions"] = strata.map_cells(
    ...     strata.simulate_reference(n_cells=300, n_genes=60), section
    ... ).proportions("cell_type")
    >>> strata.types_by_domain(section, "domain").loc["Tumour"].idxmax()
    'Tumour cell'
    """
    if (shares := stored_table(section, slots.PROPORTIONS)).empty:
        raise StrataError("The section has no cell types; map a reference onto it, with its column of labels.")
    labels, values = labels_of(section, key), shares.to_numpy(np.float32)
    codes = np.where(slots.complete(values), labels.codes, -1) + 1
    sums, sizes = (part[1:] for part in cluster_sums(np.nan_to_num(values), codes, len(labels.categories) + 1))
    means = sums / np.where(sizes > 0, sizes, np.nan)[:, None]
    return pd.DataFrame(means, labels.categories.rename("domain"), shares.columns)


def heat_map(table: pd.DataFrame) -> Figure:
    """Of `types_by_domain`, with the types down the side in the order of the domains that have most of them."""
    from matplotlib.figure import Figure

    table = table.iloc[: slots.MOST_LABELS][table.max().nlargest(MOST_TYPES).index].fillna(0)
    table = table.iloc[:, np.argsort(table.to_numpy().argmax(axis=0), kind="stable")].T
    down, across = (
        [name if len(name) < 28 else f"{name[:14]}…{name[-12:]}" for name in map(str, each)] for each in table.axes
    )
    is_upright = max(map(len, across)) < 4
    size = 0.9 + 0.075 * max(map(len, down)) + 1.3 * CELL * len(across), 0.6 + CELL * len(down)
    figure = Figure(
        figsize=(max(size[0], 3.5), size[1] + 0.07 * max(map(len, across)) * (not is_upright)), layout="constrained"
    )
    axes, percent = figure.add_subplot(), 100 * table.to_numpy()
    figure.colorbar(axes.imshow(percent, COLOUR_MAP, aspect="auto", vmin=0), label="% of the domain's cells", aspect=30)
    axes.set_yticks(range(len(down)), down, parse_math=False)
    axes.set_xticks(range(len(across)), across, parse_math=False, rotation=0 if is_upright else 90)
    for row, column in np.argwhere(percent >= 5):
        ink = "black" if percent[row, column] > 0.6 * percent.max() else "white"
        axes.text(column, row, f"{percent[row, column]:.0f}", ha="center", va="center", color=ink, size="small")
    return figure
