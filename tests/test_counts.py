"""Which matrix holds the counts, and what the genes are called."""

import anndata as ad
import h5py
import numpy as np
import pandas as pd
import pytest
from helpers import write_matrix
from instruments import said
from scipy import sparse
from typer.testing import CliRunner

import napari_strata as strata
from napari_strata.cli.commands import app
from napari_strata.preprocess.counts import expression_of
from napari_strata.preprocess.gene_index import GeneIndex
from napari_strata.preprocess.gene_names import find_genes


def logs(counts):
    return np.log1p(counts / counts.sum(axis=1, keepdims=True) * 1e4)


def pearson_residuals(counts):
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
    return (counts - expected) / np.sqrt(expected + expected**2 / 100)


TRANSFORMS = {
    "logs": logs,
    "log2": lambda counts: logs(counts) / np.log(2),
    "by depth": lambda counts: counts / counts.sum(axis=1, keepdims=True) * 1e6,
    "scaled": lambda counts: ((logs(counts) - logs(counts).mean(axis=0)) / logs(counts).std(axis=0)).clip(max=10),
    "residuals": pearson_residuals,
}


@pytest.fixture
def counts(section):
    return section.X.toarray()


def add_decoys(section, counts):
    rng = np.random.default_rng(0)
    parts = rng.multinomial(counts.astype(int), [0.9, 0.07, 0.03])
    section.layers = dict(zip(["spliced", "unspliced", "ambiguous"], parts.transpose(2, 0, 1), strict=True))
    section.layers.update(detected=(counts > 0).astype(int), another_counts=rng.permutation(counts))


@pytest.mark.parametrize("transform", TRANSFORMS)
@pytest.mark.parametrize("place", ["layer", "raw"])
def test_the_counts_are_those_that_x_was_made_from(section, counts, transform, place):
    add_decoys(section, counts)
    section.layers["downsampled_counts"] = np.random.default_rng(1).binomial(counts.astype(int), 0.8)
    if place == "raw":
        section.raw = ad.AnnData(counts, var=section.var)
    else:
        section.layers["umi"] = counts
    section.X = TRANSFORMS[transform](counts)
    found = expression_of(section)
    np.testing.assert_array_equal(found.values.toarray(), counts)
    assert found.source == {"layer": "layers['umi']", "raw": "raw"}[place]


@pytest.mark.parametrize("transform", TRANSFORMS)
def test_no_part_of_the_counts_passes_for_them(section, counts, transform):
    add_decoys(section, counts)
    section.X = TRANSFORMS[transform](counts)
    found = expression_of(section)
    assert found.source == "X"
    np.testing.assert_allclose(found.values.toarray(), counts if section.X.min() == 0 else section.X, atol=1e-4)


def test_the_choice_is_said_and_layer_overrules_it(section, counts, tmp_path):
    add_decoys(section, counts)
    section.X, section.layers["umi"] = logs(counts), counts
    section.write_h5ad(path := tmp_path / "section.h5ad")
    assert "layers['umi']" in said(lambda: strata.read(path))[1]
    result = CliRunner().invoke(app, ["convert", str(path), "--layer", "spliced", "--out", str(tmp_path / "b.h5ad")])
    assert "layers['spliced']" in result.stderr
    checks = strata.check_section(strata.read(tmp_path / "b.h5ad"))
    np.testing.assert_array_equal(checks.spots["counts"], section.layers["spliced"].sum(axis=1))
    assert "layers['spliced']" in checks.summary
    assert expression_of(strata.read_reference(path, layer="unspliced")).source == "layers['unspliced']"
    with pytest.raises(strata.Ambiguous, match=r"no 'count'.*umi"):
        strata.read(path, layer="count")


@pytest.mark.parametrize("in_raw", ["counts", "logs", "log2", "by depth"])
@pytest.mark.parametrize("in_x", ["counts", "logs", "scaled"])
def test_genes_that_are_only_in_raw_are_shown_and_count_towards_depth(section, counts, in_raw, in_x):
    shown = GeneIndex(section)["Gene2"]
    section.raw = ad.AnnData(sparse.csr_matrix(TRANSFORMS.get(in_raw, np.array)(counts)), var=section.var)
    section.X, section.layers["counts"] = TRANSFORMS.get(in_x, np.array)(counts), counts
    cut = section[:, ::4].copy()
    np.testing.assert_array_equal(strata.check_section(cut).spots["counts"], counts.sum(axis=1))
    np.testing.assert_allclose(GeneIndex(cut)["Gene2"], shown, rtol=1e-5)


@pytest.mark.parametrize("prefix", ["GRCh38_", "GRCh38-", "mm10___", "mm10---", "hg19.", "Sscrofa11.1_"])
def test_genes_match_across_a_genomes_prefix(prefix):
    names = pd.Index(["ACTB", "MT-CO1", "HLA-A", "NKX2-1", "Y_RNA"])
    plain, prefixed = pd.DataFrame(index=names), pd.DataFrame(index=prefix + names[::-1])
    assert list(find_genes(plain, prefixed)) == list(find_genes(prefixed, plain)) == [4, 3, 2, 1, 0]
    assert list(find_genes(pd.DataFrame(index=["A", "CO1"]), plain)) == [-1, -1]


def test_a_xenograft_meets_each_reference_with_its_own_species():
    both = pd.DataFrame(index=["GRCh38_ACTB", "GRCh38_VIM", "mm10___Actb", "mm10___Vim"])
    assert list(find_genes(both, pd.DataFrame(index=["Vim", "Actb"]), once=True)) == [-1, -1, 1, 0]
    assert list(find_genes(both, pd.DataFrame(index=["VIM", "ACTB"]), once=True)) == [1, 0, -1, -1]


def test_seuratdisks_numbered_genes_get_their_names_and_can_be_saved(section, counts, tmp_path):
    converted = ad.AnnData(TRANSFORMS["scaled"](counts)[:, ::2], var=section.var[::2], obsm=section.obsm)
    converted.raw = ad.AnnData(logs(counts), var=section.var)
    converted.write_h5ad(path := tmp_path / "converted.h5ad")
    with h5py.File(path, "r+") as file:
        del file["raw/var"]
        file.create_dataset("raw/var/_index", data=section.var_names.to_numpy(object), dtype=h5py.string_dtype())
    strata.write(strata.read(path), tmp_path / "saved.h5ad")
    for table in (ad.read_h5ad(path), ad.read_h5ad(tmp_path / "saved.h5ad")):
        found = expression_of(table)
        assert list(found.var.index) == list(section.var_names)
        np.testing.assert_array_equal(found.values.toarray(), counts)


@pytest.mark.filterwarnings("ignore:Variable names are not unique", "ignore:Suffix used")
@pytest.mark.parametrize("file", ["a.h5ad", "cells.h5", "cells/matrix.mtx", "by_cell.csv", "by_gene.csv"])
def test_repeated_symbols_are_numbered_alike_in_every_format(cells, tmp_path, file):
    cells = cells[:20, :4].copy()
    cells.var_names = ["TBCE", "ACTB", "TBCE", "TBCE-1"]
    cells.write_h5ad(tmp_path / "a.h5ad")
    for form in ("h5", "mtx"):
        write_matrix(cells, tmp_path, form, name="cells")
    cells.to_df().to_csv(tmp_path / "by_cell.csv")
    cells.to_df().T.to_csv(tmp_path / "by_gene.csv")
    found = strata.read_reference(tmp_path / file)
    assert list(found.var_names) == ["TBCE", "ACTB", "TBCE-2", "TBCE-1"]
    assert (found.X != cells.X).nnz == 0
