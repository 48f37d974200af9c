import gzip

import numpy as np
import pandas as pd
import pytest
from helpers import barcodes, bare_section
from hypothesis import given
from hypothesis import strategies as st

import napari_strata as strata
from napari_strata.io.writing import write_table

NAMES = barcodes(12)
VALUES = np.random.default_rng(0).normal(size=(12, 3))
LABELS = ["Couche élevée", "L2", "white matter"] * 4


@given(
    separator=st.sampled_from(",;\t"),
    decimal=st.sampled_from(".,"),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    newline=st.sampled_from(["\n", "\r\n", "\r"]),
    title=st.sampled_from(["", "My export\n", "Run 3, final\n\n"]),
    header=st.sampled_from(["named", "numbered", "short", "none"]),
    spelling=st.sampled_from([str, str.lower, lambda name: name[:-2], "slide_A_{}".format]),
)
def test_embeddings_as_people_save_them(tmp_path, separator, decimal, encoding, newline, title, header, spelling):
    table = pd.DataFrame(VALUES, index=map(spelling, NAMES), columns=range(3) if header == "numbered" else list("xyz"))
    label = {"named": "Barcode", "short": False}.get(header)
    text = table[::-1].to_csv(sep=separator, decimal=decimal, header=header != "none", index_label=label)
    (tmp_path / "run.1.CSV").write_bytes(
        (title + text + separator * 3 + "\n\n").replace("\n", newline).encode(encoding)
    )
    section = bare_section()
    assert strata.add_embeddings(section, tmp_path) == ["run.1"]
    np.testing.assert_allclose(section.obsm["run.1"], VALUES)


def test_other_file_kinds_and_a_column_of_row_numbers(tmp_path):
    table = pd.DataFrame(VALUES, index=pd.Index(NAMES, name="spot"), columns=list("xyz"))[::-1]
    table.to_parquet(tmp_path / "a.parquet")
    table.to_excel(tmp_path / "b.xlsx", startrow=2)
    (tmp_path / "c.csv.gz").write_bytes(gzip.compress(table.reset_index().to_csv().encode()))
    section = bare_section()
    assert strata.add_embeddings(section, sorted(tmp_path.iterdir())) == ["a", "b", "c"]
    for key in "abc":
        np.testing.assert_allclose(section.obsm[key], VALUES)


def test_numeric_barcodes_are_not_row_numbers(tmp_path):
    names = [str(number) for number in range(12)]
    pd.DataFrame(VALUES, index=names)[::-1].to_csv(tmp_path / "e.csv")
    section = bare_section(names=names)
    strata.add_embeddings(section, tmp_path)
    np.testing.assert_allclose(section.obsm["e"], VALUES)


def test_missing_spots_are_nan_and_nothing_held_is_overwritten(tmp_path):
    pd.DataFrame(VALUES, index=NAMES)[2:].to_csv(tmp_path / "e.csv")
    section = bare_section()
    section.obsm["e"] = VALUES
    assert strata.add_embeddings(section, tmp_path) == strata.add_embeddings(section, tmp_path) == ["e_2"]
    np.testing.assert_array_equal(section.obsm["e"], VALUES)
    assert list(np.isnan(section.obsm["e_2"]).all(axis=1)) == [True] * 2 + [False] * 10


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("barcode,x\nGGGGGGGGGGGGGGGG-1,0.5\n", "no barcode in common"),
        (f"barcode,x\n{NAMES[0]},0.5\n{NAMES[0]},0.7\n", "several rows"),
        (f"barcode,x\nA_{NAMES[0]},0.5\nB_{NAMES[0]},0.7\n", "several rows"),
        (f"barcode,x\n{NAMES[0]},high\n", "no column of numbers"),
        (f"barcode;x\n{NAMES[0]};1,234\n{NAMES[1]};2,500\n", "decimals or thousands"),
        (f"barcode;x\n{NAMES[0]};1.234\n{NAMES[1]};250\n", "decimals or thousands"),
        ("", "empty"),
    ],
)
def test_a_refused_file_is_named_and_nothing_is_added(tmp_path, text, cause):
    pd.DataFrame(VALUES, index=NAMES).to_csv(tmp_path / "a.csv")
    (tmp_path / "bad.csv").write_text(text)
    section = bare_section()
    with pytest.raises(strata.StrataError, match=f"bad.csv.*{cause}"):
        strata.add_embeddings(section, tmp_path)
    assert list(section.obsm) == ["spatial"]


@pytest.mark.parametrize(("header", "column"), [("Barcode,layer\n", "layer"), ("layer\n", "layer"), ("", "notes")])
def test_annotations_for_some_spots(tmp_path, header, column):
    rows = "".join(f"{name},{label} \n" for name, label in reversed(list(zip(NAMES[:9], LABELS, strict=False))))
    (tmp_path / "notes.csv").write_text(header + rows, encoding="utf-8")
    section = bare_section()
    assert strata.add_annotations(section, tmp_path / "notes.csv") == [column]
    assert list(section.obs[column][:9]) == LABELS[:9]
    assert section.obs[column][9:].isna().all()


def test_annotations_never_replace_a_column(tmp_path):
    pd.DataFrame({"layer": LABELS}, index=NAMES).to_csv(tmp_path / "second.csv")
    section = bare_section()
    section.obs["layer"] = "mine"
    assert strata.add_annotations(section, tmp_path / "second.csv") == ["layer_second"]
    assert set(section.obs["layer"]) == {"mine"}


def test_exported_text_cannot_run_as_a_formula(tmp_path):
    write_table(pd.DataFrame({"score": [-0.5]}, index=pd.Index(["=1+1"], name="embedding")), tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text().splitlines() == ["embedding,score", "'=1+1,-0.5"]
