"""Compares two conditions, in the domains' shares and in each domain's genes."""

from __future__ import annotations

import zlib
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from napari_strata.core import slots
from napari_strata.core.errors import StrataError
from napari_strata.core.labelling import labelling_of, labels_of
from napari_strata.core.log import logged
from napari_strata.core.notes import listed
from napari_strata.core.progress import report, track
from napari_strata.numerics.parallel import serial_blas
from napari_strata.spatial.sections import sections_of
from napari_strata.study.replicates import FEWEST_SPOTS, Replicates, replicates_of
from napari_strata.study.statistics import MEASURES, gene_tests, is_testable, share_tests
from napari_strata.study.sums import counts_by, spots_by

if TYPE_CHECKING:
    from anndata import AnnData

SIGNIFICANT = 0.05  # an adjusted p
GENE_COLUMNS = ["domain", "gene", *MEASURES]
WHOLE_SECTIONS = "This sets whole sections against each other, and their spots are no replicates."
WHOLE = 0.9  # of a section's spots; a hand-drawn outline misses a few


@dataclass(frozen=True)
class ConditionComparison:
    """What `compare_conditions` found. Fold changes are of the first condition over the second.

    Attributes
    ----------
    composition
        By domain: its mean ``first_share`` and ``second_share``, ``log2_fold``, ``p_value`` and ``p_adjusted``, and
        ``n_first`` and ``n_second``, the replicates with enough of it for its genes to be compared.
    genes
        ``domain``, ``gene``, ``mean`` (normalised counts in a replicate), ``log2_fold``, ``p_value`` and
        ``p_adjusted``, the clearest first. The adjustment is within each domain, and as in DESeq2 it leaves out genes
        whose counts are too few to show anything.
    summary
        The replicates and the findings, in words.
    """

    composition: pd.DataFrame
    genes: pd.DataFrame
    summary: str
    condition: str
    first: str
    second: str
    unit: str
    key: str
    n_first: int
    n_second: int


@logged
@serial_blas
def compare_conditions(
    study: AnnData, condition: str, first: str, second: str, *, unit: str | None = None, key: str | None = None
) -> ConditionComparison:
    """Compare two conditions, with the donor or the section as the replicate.

    Genes are tested by PyDESeq2, on the counts of each domain summed in each replicate. Where most donors are on both
    sides, the tests are paired. With one replicate on a side, there are fold changes and no p-values.

    Parameters
    ----------
    study
        From `join`, or the sums that `batch` gathered. The result is kept in ``uns["strata"]["conditions"]``.
    condition
        The column of conditions.
    first, second
        Two of its values, such as ``"treated"`` and ``"control"``.
    unit
        The column of replicates, or ``"section"``. By default one called donor, patient, subject, individual, animal
        or mouse, and failing that the section.
    key
        The labelling, with its corrections; by default the domains.

    Returns
    -------
    The tables ``composition`` and ``genes``, and a ``summary``.

    Examples
    --------
    >>> study = strata.join({name: strata.simulate_section(n_spots=100, n_genes=40) for name in "ab"})
    >>> result = strata.compare_conditions(study, "section", "b", "a", key="domain")
    >>> result.n_first, bool(result.genes["p_value"].isna().all())
    (1, True)
    """
    labels = labels_of(study, key)
    if len(labels.categories) > slots.MOST_LABELS:
        raise StrataError(f"There are {len(labels.categories)} labels; merge them into {slots.MOST_LABELS} or fewer.")
    replicates = replicates_of(study, condition, first, second, unit, labels.codes >= 0)
    report("Summing the counts")
    spots, table = spots_by(study, replicates.of_spots, labels), replicates.table
    counts, var = counts_by(study, replicates.of_spots, labels)
    composition, found, sizes = share_tests(spots, table, replicates.is_paired), [], []
    for code, domain in enumerate(track(list(labels.categories), "Comparing the domains")):
        has_it = (spots[domain].to_numpy() >= FEWEST_SPOTS) & counts[:, code].any(axis=1)
        pairs = has_it & table["unit"].where(has_it).duplicated(keep=False).to_numpy()
        is_paired = bool(replicates.is_paired and pairs.sum() >= 4)
        kept = table[has_it := pairs if is_paired else has_it]
        sizes.append([kept["is_first"].sum(), (~kept["is_first"]).sum()])
        if min(sizes[-1]):
            found.append(gene_tests(counts[has_it, code], var.index, kept, is_paired).assign(domain=domain))
    composition[["n_first", "n_second"]] = sizes
    genes = _in_order(found, labels.categories)
    result = ConditionComparison(
        composition, genes, _summary(replicates, str(first), str(second), composition, genes), condition, str(first),
        str(second), replicates.unit, labelling_of(study, key).key, int(table["is_first"].sum()),
        int((~table["is_first"]).sum()),
    )  # fmt: skip
    slots.record(
        study,
        "conditions",
        **vars(result),
        asked={"unit": unit or "", "key": key or ""},
        stamp=_stamp(labels, replicates),
    )
    return result


def comparison_of(study: AnnData) -> ConditionComparison | None:
    """The last one, unless the labels, the conditions or the replicates have changed since."""
    if not (record := slots.recorded(study, "conditions")):
        return None
    result, asked = ConditionComparison(*(record[each.name] for each in fields(ConditionComparison))), record["asked"]
    try:
        labels = labels_of(study, asked["key"] or None)
        replicates = replicates_of(
            study, result.condition, result.first, result.second, asked["unit"] or None, labels.codes >= 0
        )
    except StrataError:
        return None
    return result if _stamp(labels, replicates) == record["stamp"] else None


def sets_sections_apart(study: AnnData, first: np.ndarray, second: np.ndarray) -> bool:
    """Whether these two masks of spots are, near enough, whole sections against others."""
    if (sections := sections_of(study)) is None:
        return False
    used = ~slots.left_out(study)
    sizes = np.bincount(sections.codes, used)
    ours, theirs = (np.bincount(sections.codes, mask & used) for mask in (first, second))
    return all(side[side >= WHOLE * sizes].sum() > WHOLE * side.sum() for side in (ours, theirs))


def _in_order(found: list[pd.DataFrame], domains: pd.Index) -> pd.DataFrame:
    tables = [table for table in found if len(table)]
    genes = pd.concat(tables, ignore_index=True) if tables else pd.DataFrame(columns=GENE_COLUMNS, dtype=float)
    genes = genes[GENE_COLUMNS].assign(
        domain=pd.Categorical(genes["domain"], domains),
        gene=genes["gene"].astype(str).astype(object),
    )
    size = genes["log2_fold"].abs() * np.sqrt(genes["mean"].clip(upper=100))  # few counts give large folds by chance
    return genes.iloc[np.lexsort((-size, genes["p_value"]))].reset_index(drop=True)


def _stamp(labels: pd.Categorical, replicates: Replicates) -> int:
    described = repr((list(labels.categories), replicates.table.to_numpy().tolist())).encode()
    return zlib.crc32(
        described + labels.codes.astype(np.int16).tobytes() + replicates.of_spots.astype(np.int32).tobytes()
    )


def _summary(replicates: Replicates, first: str, second: str, composition: pd.DataFrame, genes: pd.DataFrame) -> str:
    sides = replicates.table["is_first"]
    text = f"Replicates, by {replicates.unit}: {sides.sum()} {first} and {(~sides).sum()} {second}"
    text += ", paired." if replicates.is_paired else "."
    if replicates.left_out:
        text += f" Left out, with only one side: {listed(replicates.left_out)}."
    if not is_testable(replicates.table):
        return f"{text} With one on a side there are no p-values: a difference may be that one's alone."
    hits, n_shares = genes[genes["p_adjusted"] < SIGNIFICANT], (composition["p_adjusted"] < SIGNIFICANT).sum()
    text += f" At an adjusted p under {SIGNIFICANT}: {hits['gene'].nunique():,} of {genes['gene'].nunique():,} genes,"
    text += f" and the shares of {n_shares} of {len(composition)} domains."
    if len(untested := composition.index.difference(genes["domain"][genes["p_value"].notna()], sort=False)):
        text += f" Too little to test genes in: {listed(list(untested))}."
    return text
