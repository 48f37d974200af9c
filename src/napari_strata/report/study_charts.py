"""Charts of a study: the domains' shares in each section, and each domain's genes between two conditions."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd

from napari_strata.core import slots
from napari_strata.core.errors import StrataError
from napari_strata.core.labelling import colours_of, shown_key
from napari_strata.core.notes import listed
from napari_strata.io.scene import section_titles
from napari_strata.report.charts import WIDTH
from napari_strata.report.numbers import SMALLEST_P
from napari_strata.spatial.sections import conditions_of
from napari_strata.study.compare import SIGNIFICANT, ConditionComparison
from napari_strata.study.sums import domain_shares
from napari_strata.study.table import require_sections

if TYPE_CHECKING:
    from anndata import AnnData
    from matplotlib.figure import Figure

HIGHER, LOWER, UNCHANGED = "#d55e00", "#0072b2", "#a0a4ab"
N_NAMED, MOST_PANELS = 8, 12  # genes in a volcano plot, and plots in a figure
BAR, LEGEND_ROW = 0.24, 0.2  # inches


class Volcano(NamedTuple):
    """One domain's genes as points, the clearest first. The dock and the figure both draw this."""

    genes: list[str]
    xy: np.ndarray
    colours: np.ndarray
    x_label: str
    y_label: str

    def named(self) -> list[int]:
        """The clearest genes whose names do not cover each other."""
        places, chosen = self.xy / np.maximum(np.ptp(self.xy, axis=0), 1e-9), list[int]()
        for at in range(min(len(places), 5 * N_NAMED)):
            if (np.abs(places[chosen] - places[at]) > [0.25, 0.07]).any(axis=1).all():
                chosen.append(at)
        return chosen[:N_NAMED]


def volcano_of(result: ConditionComparison, domain: str) -> Volcano:
    """Without p-values, the height is how much of a gene there is."""
    genes = result.genes[result.genes["domain"] == domain].dropna(subset="log2_fold")
    if is_tested := genes["p_value"].notna().any():
        genes = genes.dropna(subset="p_value")
    height = -np.log10(genes["p_value"].clip(SMALLEST_P)) if is_tested else np.log10(genes["mean"])
    colours = np.where(genes["p_adjusted"] < SIGNIFICANT, np.where(genes["log2_fold"] > 0, HIGHER, LOWER), UNCHANGED)
    return Volcano(
        list(genes["gene"]),
        np.column_stack([genes["log2_fold"], height]).astype(float),
        colours,
        f"log₂ fold, {result.first} over {result.second}",
        "−log₁₀ p" if is_tested else "log₁₀ counts (not tested)",
    )


def plot_volcano(result: ConditionComparison, domain: str | None = None) -> Figure:
    """Plot each gene's fold change against its p-value. Those with an adjusted p under 0.05 are coloured.

    Parameters
    ----------
    result
        From `compare_conditions`. Where it has no p-values, the genes' mean counts take their place.
    domain
        By default each gets a panel, or the twelve with the clearest genes do.

    Returns
    -------
    A matplotlib figure.

    Examples
    --------
    >>> study = strata.join({name: strata.simulate_section(n_spots=100, n_genes=40) for name in "ab"})
    >>> strata.plot_volcano(strata.compare_conditions(study, "section", "b", "a", key="domain")).savefig("genes.pdf")
    """
    from matplotlib.figure import Figure

    with_genes = list(pd.unique(result.genes["domain"]))
    if domain is not None and domain not in with_genes:
        raise StrataError(f"No genes were compared in {domain!r}; they were in {listed(with_genes) or 'no domain'}.")
    domains = [domain] if domain else [name for name in result.composition.index if name in with_genes[:MOST_PANELS]]
    columns = int(np.clip(len(domains), 1, 3))
    rows, side = max(-(-len(domains) // columns), 1), WIDTH if columns == 1 else 3.2
    figure = Figure(figsize=(side * columns, 0.85 * side * rows), layout="constrained")
    for number, name in enumerate(domains, 1):
        axes, volcano = figure.add_subplot(rows, columns, number), volcano_of(result, name)
        axes.scatter(*volcano.xy[::-1].T, c=volcano.colours[::-1], s=7, linewidths=0, rasterized=True)
        for at in volcano.named():
            axes.annotate(
                volcano.genes[at], volcano.xy[at], (0, 2), textcoords="offset points", ha="center", size="x-small",
                parse_math=False,
            )  # fmt: skip
        counts = result.composition.loc[name]
        title = f"{'Domain ' * name.isdigit()}{name}: {counts['n_first']:.0f} against {counts['n_second']:.0f}"
        axes.set_title(title, size="medium", parse_math=False)
        axes.set_xlabel(volcano.x_label, parse_math=False)
        axes.set(ylabel=volcano.y_label, xmargin=0.12, ymargin=0.08)
        axes.spines[["top", "right"]].set_visible(False)
    if not domains:
        figure.text(0.5, 0.5, "No domain has counts on both sides.", ha="center")
    return figure


def plot_shares(study: AnnData, key: str | None = None, *, condition: str = slots.CONDITION) -> Figure:
    """Plot the domains' shares as a stacked bar for each section.

    Parameters
    ----------
    study
        It is not changed.
    key
        The labelling, with its corrections; by default the domains.
    condition
        The column that groups the bars, if the study has it.

    Returns
    -------
    A matplotlib figure.

    Examples
    --------
    >>> study = strata.join({name: strata.simulate_section(n_spots=100) for name in "ab"})
    >>> strata.plot_shares(study, "domain").savefig("shares.pdf")
    """
    from matplotlib.figure import Figure
    from matplotlib.ticker import PercentFormatter

    shares, colours = domain_shares(study, key), colours_of(study, shown_key(study, key))
    conditions = pd.Series(conditions_of(study, require_sections(study), condition))
    groups = pd.factorize(conditions)[0]
    heights = np.argsort(np.argsort(groups, kind="stable")) + groups / 2  # half a bar between conditions
    names = list(shares.columns[: slots.MOST_LABELS])
    per_row = int(np.clip(56 // (max(map(len, names)) + 5), 1, 10))
    tall = 0.6 + BAR * (heights.max() + 1) + LEGEND_ROW * -(-len(names) // per_row)
    figure = Figure(figsize=(WIDTH, tall), layout="constrained")
    axes, starts = figure.add_subplot(xlim=(0, 1), ylim=(heights.max() + 0.5, -0.5)), shares.cumsum(axis=1) - shares
    bars = [axes.barh(heights, shares[name], 0.85, starts[name], color=colours[name]) for name in shares]
    axes.set_yticks(heights, list(section_titles(dict(conditions)).values()), parse_math=False)
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.tick_params(axis="y", length=0)
    axes.spines[["top", "right", "left"]].set_visible(False)
    legend = figure.legend(
        bars[: len(names)], names, loc="outside lower center", ncols=per_row, frameon=False, handlelength=1,
        handletextpad=0.4, columnspacing=1,
    )  # fmt: skip
    for text in legend.get_texts():
        text.set_parse_math(False)
    return figure
