"""Charts of the two validations, sized to be read in a dock."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from napari_strata.core.palette import PALETTE
from napari_strata.report.colours import COLOUR_MAP

if TYPE_CHECKING:
    from matplotlib.figure import Figure

WIDTH = 4.6  # inches


def plot_validation(table: pd.DataFrame) -> Figure:
    """Plot a validation as the paper's Figures 3 to 5: the baselines, k and layers, and the filters.

    Parameters
    ----------
    table
        From `validate_ranking`.

    Returns
    -------
    A matplotlib figure.

    Examples
    --------
    >>> section = strata.simulate_section(n_spots=200)
    >>> strata.plot_validation(strata.validate_ranking(section, "domain", ks=[10], layers=2)).savefig("sweep.pdf")
    """
    from matplotlib import colormaps
    from matplotlib.figure import Figure

    figure = Figure(figsize=(WIDTH, 6), layout="constrained")
    baselines, sensitivity, filters = figure.subplots(3, sharey=True)
    moran = table[(table["layers"] > 0) & (table["statistic"] == "moran")]
    highest = moran[moran["filtering"] == "max"]

    plain = table[(table["layers"] == 0) & table["filtering"].str.isdigit()]
    names = [f"{row.statistic.title()}\n{row.filtering}" for row in plain.itertuples()]
    heights = [*plain["spearman"], highest["spearman"].iloc[-1]]
    baselines.bar([*names, "MP-\nMIM"], heights, color=[PALETTE[4]] * len(plain) + [PALETTE[1]])
    baselines.set_title("Single dimensions without message passing", size="medium")

    colours = colormaps[COLOUR_MAP](np.linspace(0.9, 0, highest["k"].nunique()))
    for colour, (k, rows) in zip(colours, highest.groupby("k"), strict=True):
        sensitivity.plot(rows["layers"], rows["spearman"], ".-", color=colour, label=str(k), markersize=3)
    sensitivity.legend(title="k", ncols=5, fontsize="x-small", frameon=False, handlelength=1, columnspacing=1)
    sensitivity.set(xlabel="Layers", ylabel="Spearman correlation of score with ARI")
    sensitivity.locator_params(axis="x", integer=True)

    groups = moran.groupby("filtering", sort=False)["spearman"]
    filters.boxplot([values.dropna() for _, values in groups], tick_labels=[name for name, _ in groups], sym=".")
    filters.set_xlabel("Dimension or filter, over all k and layers")
    return figure


def plot_backbones(table: pd.DataFrame) -> Figure:
    """Plot each backbone's mean accuracy over k, with one standard deviation to each side.

    Parameters
    ----------
    table
        From `compare_backbones`.

    Returns
    -------
    A matplotlib figure.

    Examples
    --------
    >>> cells = strata.simulate_reference(n_cells=200)
    >>> strata.plot_backbones(strata.compare_backbones(cells, "cell_type", backbones=["scvi"])).savefig("knn.pdf")
    """
    from matplotlib.figure import Figure

    figure = Figure(figsize=(WIDTH, 2.8), layout="constrained")
    axes = figure.add_subplot(xlabel="Neighbours (k)", ylabel="Accuracy")
    for colour, (name, rows) in zip(
        (*PALETTE[:3], *PALETTE[4:]), table.sort_values("k").groupby(level=0), strict=False
    ):
        axes.plot(rows["k"], rows["mean"], ".-", color=colour, label=name)
        axes.fill_between(
            rows["k"], rows["mean"] - rows["std"], rows["mean"] + rows["std"], color=colour, alpha=0.12, lw=0
        )
    axes.set_ylim(top=min(axes.get_ylim()[1], 1.005))
    figure.legend(loc="outside upper center", ncols=5, fontsize="small", frameon=False, handlelength=1, columnspacing=1)
    return figure
