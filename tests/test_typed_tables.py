"""Names stay as they were typed, and numbers are read right or named."""

import numpy as np
import pandas as pd
import pytest
from helpers import barcodes, bare_section
from hypothesis import given
from hypothesis import strategies as st
from instruments import assert_same, positions, random_section, said, tables

import napari_strata as strata

NAMES = barcodes(60)


def annotated(tmp_path, text, encoding="utf-8"):
    (tmp_path / "labels.csv").write_bytes(text.encode(encoding))
    section = bare_section(names=NAMES)
    strata.add_annotations(section, tmp_path / "labels.csv")
    return section.obs


def rows(*columns):
    return "".join(
        ",".join(row) + "\r\n" for row in zip(NAMES, *(np.resize(each, 60) for each in columns), strict=True)
    )


@pytest.mark.parametrize(
    ("encoding", "labels"),
    [
        *(("cp1252", [label]) for label in ("Naïve T", "Gefäß", "50 µm", "Lumière", "T cell’s", "Œdème", "Væv", "1°")),  # noqa: RUF001
        *((encoding, ["Mφ", "é"]) for encoding in ("utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")),
        ("cp1250", ["Nádor", "Vazivová tkáň"]),
        ("cp1251", ["Строма", "Опухоль"]),
        ("cp1253", ["Όγκος", "Στρώμα"]),
        ("cp932", ["がん細胞", "リンパ球"]),
        ("gbk", ["白质", "皮层", "免疫细胞"]),
        ("cp949", ["종양", "기질"]),
    ],
)
def test_labels_in_the_encodings_that_spreadsheets_write(tmp_path, encoding, labels):
    obs = annotated(tmp_path, "Barcode,label\r\n" + rows([*labels, "B"]), encoding)
    assert set(obs["label"]) == {*labels, "B"}


@given(
    st.text(st.characters(categories=["Lu", "Ll", "Lo", "Sm", "So", "No"], min_codepoint=128), min_size=1, max_size=3)
)
def test_valid_utf_8_is_utf_8(tmp_path, text):
    label = "M" + pd.Series([text]).str.normalize("NFC")[0]
    assert annotated(tmp_path, "Barcode,label\n" + rows(["B"] * 59 + [label]))["label"].iloc[-1] == label


@pytest.mark.parametrize(
    "labels",
    [["1.1", "1.10", "2"], ["1.10", "2.10"], ["1.1", "1.2", "2"], ["01", "02"], ["None", "Mild"], ["None", "1", "2"],
     ["null", "N/A", "x"], ["1E5", "2"], ["1,1", "1,2", "2"], ["T", "F"], ["+ve", "-", "=1"], ["0", "1+", "2+"]],
)  # fmt: skip
@pytest.mark.parametrize("suffix", ["csv", "xlsx", "parquet"])
def test_labels_stay_as_typed(tmp_path, labels, suffix):
    table, section = pd.DataFrame({"barcode": NAMES, "kind": np.resize(labels, 60)}), bare_section(names=NAMES)
    if suffix == "xlsx":
        table["kind"] = table["kind"].replace("=1", "'=1")
    getattr(table, f"to_{suffix.replace('xlsx', 'excel')}")(path := tmp_path / f"labels.{suffix}", index=False)
    assert strata.add_annotations(section, path) == ["kind"]
    assert list(section.obs["kind"][: len(labels)]) == labels
    table.assign(x=range(60), y=1.5).to_csv(tmp_path / "spots.csv", index=False)
    assert list(strata.read(tmp_path / "spots.csv").obs["kind"][: len(labels)]) == labels


def test_labels_that_differ_by_a_slip_are_pointed_out(tmp_path):
    obs, notes = said(lambda: annotated(tmp_path, "barcode,kind\n" + rows(["Tumour", "tumour.", "Stroma"])))
    assert (obs["kind"].nunique(), "'Tumour', 'tumour.' under" in notes) == (3, True)


def test_measurements_stay_numbers_and_gaps_gaps(tmp_path):
    noise = [f"{value:.3f}" for value in np.random.default_rng(0).normal(size=60)]
    columns = ["1", "2"], ["0.25", "0.5", "1"], ["1.5", "2"], ["1", "NA", "Inf"], ["a", "NA"], ["NA", ""], noise
    obs = annotated(tmp_path, "barcode,cluster,part,dose,steps,from_r,typed,noise\n" + rows(*columns))
    assert [obs[name].dtype.kind for name in ("cluster", "part", "dose", "steps", "noise")] == list("iffff")
    np.testing.assert_array_equal(obs["steps"][:3], [1, np.nan, np.inf])
    assert obs[["from_r", "typed"]][:2].isna().to_numpy().tolist() == [[False, False], [True, True]]
    obs, notes = said(lambda: annotated(tmp_path, "barcode,p\n" + rows([*noise[1:], "<0.01"])))
    assert (obs["p"].iloc[-1], "'<0.01'" in notes) == ("<0.01", True)


@pytest.mark.parametrize(
    "header",
    [
        "Details,Values,,\nbarcode,x,y,region",
        "Spot,Place,Place,Pathology\nbarcode,x,y,region",
        "barcode,Place,,Pathology\n,x,y,region",
        "barcode,Place,,region\n,x,y,",
        "barcode,x,y,region\n,µm,µm,",
        "barcode,x,y,region\n,-,-,(text)",
        "barcode,x,y,region\nid,px,px,text".replace("id,", "units,"),
        "NAME,x,y,region\nTYPE,numeric,numeric,group",
        ",x,y,region\nbarcode,,,",
        '"bar\ncode",x,y,"region\n"',
    ],
)
def test_a_header_in_two_rows(tmp_path, header):
    obs = annotated(tmp_path, f"{header}\n" + rows(["1.5", "2000"], ["7"], ["a", "b"]))
    assert list(obs) == ["x", "y", "region"]
    found = strata.read(tmp_path / "labels.csv", section_key="none")  # its spots share two places
    assert (list(found.obs_names), list(found.obs["region"][:2])) == (NAMES, ["a", "b"])
    assert found.obsm["spatial"][:2].tolist() == [[1.5, 7], [2000, 7]]


def test_tables_on_a_workbooks_later_sheets(tmp_path):
    section = random_section(3, "spot{}")
    with pd.ExcelWriter(path := tmp_path / "supplement.xlsx") as book:
        pd.DataFrame({"About": ["Table S1", "Spots of the section"]}).to_excel(book, sheet_name="Read me", index=False)
        pd.DataFrame().to_excel(book, sheet_name="Empty")
        positions(section, "x", "y").assign(zone="a").to_excel(book, sheet_name="Spots", index_label="spot")
        section.to_df().T.astype(int).to_excel(book, sheet_name="Counts", index_label="gene")
    assert_same(strata.read(path), section)
    strata.add_annotations(section, path)
    assert set(section.obs["zone"]) == {"a"}


@pytest.mark.parametrize("cell", ["12.3a", "#REF!", "approx 4", "1O", "1.2.3"])
@pytest.mark.parametrize("file", ["coordinates.csv", "counts.csv", "embedding.csv"])
def test_a_number_that_cannot_be_read_is_named(tmp_path, cell, file):
    tables(section := random_section(3, "spot{}"), tmp_path)
    positions(section, "a", "b").to_csv(tmp_path / "embedding.csv")
    table = pd.read_csv(tmp_path / file, index_col=0, dtype=str)
    table.iloc[2, 1] = cell
    table.to_csv(tmp_path / file)
    with pytest.raises(
        strata.StrataError, match=f"{file} has '{cell}' under '{table.columns[1]}' for '{table.index[2]}'"
    ):
        strata.add_embeddings(strata.read(tmp_path), tmp_path / "embedding.csv")


@pytest.mark.parametrize("separator", ",;\t")
@pytest.mark.parametrize(("cell", "value"), [("1.503", None), ("2.000", None), ("1.234.567", 1234567), ("1 503", 1503)])
@pytest.mark.parametrize("row", [0, 90])
def test_marks_between_thousands(tmp_path, separator, cell, value, row):
    counts = pd.DataFrame(np.full((100, 3), "7", object), [f"Gene{number}" for number in range(100)], NAMES[:3])
    counts.iloc[row, 1] = cell
    counts.to_csv(path := tmp_path / "counts.csv", sep=separator)
    if value is None:
        with pytest.raises(strata.StrataError, match=f"'{cell}', where the point"):
            strata.read_reference(path)
    else:
        assert strata.read_reference(path).X[1, row] == value


@pytest.mark.parametrize("total", ["Total", "Gesamtergebnis"])
@pytest.mark.parametrize("genes_in_rows", [True, False])
def test_totals_are_no_genes_and_entrez_ids_are(tmp_path, total, genes_in_rows):
    tables(section := random_section(5, "spot{}"), tmp_path)
    section.var_names = [str(60 + 37 * number) for number in range(section.n_vars)]
    counts = section.to_df().astype(int)
    counts[total] = counts.sum(axis=1)
    counts.loc[total] = counts.sum()
    (counts.T if genes_in_rows else counts).to_csv(tmp_path / "counts.csv", index_label="sample")
    assert_same(strata.read(tmp_path / "coordinates.csv"), section)


@pytest.mark.parametrize(
    ("features", "cells"),
    [('"I1"\t"A"\t"Gene Expression"\n"I2"\t"NA"\t"Gene Expression"\n', '"007"\n"b"\n"c"\n'),
     ('"I1" "A"\n"I2" "NA"\n', '"x"\n"1" "007"\n"2" "b"\n"3" "c"\n'),
     ('"","x"\n"1","A"\n"2","NA"\n', "007\r\nb\r\nc\r\n")],
)  # fmt: skip
def test_a_matrixs_lists_as_r_writes_them(tmp_path, features, cells):
    (tmp_path / "genes.tsv").write_text(features)
    (tmp_path / "barcodes.tsv").write_text(cells)
    (tmp_path / "matrix.mtx").write_text("%%MatrixMarket matrix coordinate integer general\n2 3 1\n2 1 4\n")
    found = strata.read_reference(tmp_path)
    assert (list(found.var_names), list(found.obs_names), found.X[0, 1]) == (["A", "NA"], ["007", "b", "c"], 4)


def test_loupe_gets_signs_as_they_are_but_no_formula(tmp_path):
    harmless, formulas = ["+ve", "-", "-/-", "+ve 50%"], ["=1+1", "+SUM(A1)", "-cmd|'/c x'!A0", "@A1", "-2+3+f (x)"]
    section = bare_section(9)
    section.obs["marker"] = harmless + formulas
    strata.write_loupe(section, tmp_path / "loupe.csv", "marker")
    assert list(pd.read_csv(tmp_path / "loupe.csv")["marker"]) == harmless + [f"'{each}" for each in formulas]
    strata.add_annotations(again := bare_section(9), tmp_path / "loupe.csv")
    assert list(again.obs["marker"]) == harmless + formulas
