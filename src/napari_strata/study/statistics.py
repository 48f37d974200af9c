"""Tests between two groups of replicates: of the domains' shares, and of one domain's genes."""

from __future__ import annotations

import warnings

import numpy as np
import pandas as pd

from napari_strata.core.progress import checkpoint

MEASURES = ["mean", "log2_fold", "p_value", "p_adjusted"]
LEAST_MEAN = 3  # counts in a replicate of the higher side; fewer can show no difference, and would slow the fit
FEWEST_GENES = 10  # the dispersions' trend needs some


def share_tests(spots: pd.DataFrame, replicates: pd.DataFrame, is_paired: bool) -> pd.DataFrame:
    """Student's t on the arcsine root of each replicate's shares, which evens their variance (Phipson et al. 2022)."""
    from scipy.stats import ttest_ind, ttest_rel

    is_first, totals = replicates["is_first"].to_numpy(), spots.sum(axis=1).to_numpy()[:, None]
    shares = spots.to_numpy() / totals
    first, second = shares[is_first].mean(axis=0), shares[~is_first].mean(axis=0)
    half_a_spot = 0.5 / totals.mean()
    table = pd.DataFrame({"first_share": first, "second_share": second}, spots.columns)
    table["log2_fold"], table["p_value"] = np.log2((first + half_a_spot) / (second + half_a_spot)), np.nan
    if is_testable(replicates):
        angles = np.arcsin(np.sqrt(shares))
        with warnings.catch_warnings(action="ignore"):  # a domain that no replicate has
            test = (ttest_rel if is_paired else ttest_ind)(angles[is_first], angles[~is_first])
        table["p_value"] = np.where(np.abs(test.statistic) < 1e9, test.pvalue, np.nan)
    return table.assign(p_adjusted=adjusted(table["p_value"]))


def gene_tests(counts: np.ndarray, genes: pd.Index, replicates: pd.DataFrame, is_paired: bool) -> pd.DataFrame:
    """From replicates × genes: DESeq2's Wald test, or without replication the fold changes alone."""
    is_first = replicates["is_first"].to_numpy()
    is_counted = np.maximum(counts[is_first].mean(axis=0), counts[~is_first].mean(axis=0)) >= LEAST_MEAN
    whole = np.rint(counts[:, is_counted]).astype(np.int64)
    table = pd.DataFrame(np.nan, range(is_counted.sum()), MEASURES).assign(gene=genes[is_counted])
    if is_testable(replicates) and (whole > 0).all(axis=0).sum() >= FEWEST_GENES:
        table[MEASURES] = _deseq2(whole, replicates, is_paired)
    elif len(table):
        logs = np.log(whole + 0.5)
        scaled = whole / np.exp(np.median(logs - logs.mean(axis=0), axis=1, keepdims=True))
        table["mean"] = scaled.mean(axis=0)
        table["log2_fold"] = np.log2((scaled[is_first].mean(axis=0) + 0.5) / (scaled[~is_first].mean(axis=0) + 0.5))
    return table


def is_testable(replicates: pd.DataFrame) -> bool:
    return bool(min(replicates["is_first"].sum(), (~replicates["is_first"]).sum()) > 1)


def adjusted(p_values: pd.Series) -> pd.Series:
    """By Benjamini and Hochberg, over those that there are."""
    from scipy.stats import false_discovery_control

    known = p_values.dropna()
    return pd.Series(false_discovery_control(known) if len(known) else [], known.index, float).reindex(p_values.index)


def _deseq2(counts: np.ndarray, replicates: pd.DataFrame, is_paired: bool) -> np.ndarray:
    """The design is given as numbers, so that no name of the user's is read as a formula."""
    from pydeseq2.dds import DeseqDataSet
    from pydeseq2.ds import DeseqStats

    from napari_strata.study.inference import AllGenesAtOnce

    blocks = pd.factorize(replicates["unit"])[0] if is_paired else np.zeros(len(counts), int)
    design = np.column_stack([np.ones(len(counts)), np.eye(blocks.max() + 1)[blocks, 1:], replicates["is_first"]])
    rows, matrix = pd.DataFrame(index=list(map(str, range(len(counts))))), pd.DataFrame(design)
    inference = AllGenesAtOnce()
    with warnings.catch_warnings(action="ignore"):  # on few replicates, which the result states itself
        model = DeseqDataSet(
            counts=pd.DataFrame(counts, rows.index).rename(columns=str), metadata=rows, refit_cooks=False, quiet=True,
            design=matrix.set_axis(rows.index).rename(columns=str), inference=inference,
        )  # fmt: skip
        for step in (
            model.fit_size_factors, model.fit_genewise_dispersions, model.fit_dispersion_trend,
            model.fit_dispersion_prior, model.fit_MAP_dispersions, model.fit_LFC, model.calculate_cooks,
        ):  # fmt: skip
            checkpoint()
            step()
        contrast = np.eye(design.shape[1])[-1]
        test = DeseqStats(model, contrast, inference=inference, quiet=True)
        test.summary()
    return np.asarray(test.results_df[["baseMean", "log2FoldChange", "pvalue", "padj"]])
