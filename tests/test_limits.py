"""Input past a limit is refused before the memory is spent."""

import gzip
import tracemalloc
import zipfile

import h5py
import numpy as np
import pandas as pd
import pytest
from helpers import bare_section

import napari_strata as strata
from napari_strata.io.limits import LIMITS

ROWS = b"barcode,x,y\n" + b"abcdefgh,1000.5,2000.5\n" * 4_000_000


def as_gzip(folder):
    (folder / "xy.csv.gz").write_bytes(gzip.compress(ROWS, 1))


def as_zip(folder):
    with zipfile.ZipFile(folder / "xy.zip", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("xy.csv", ROWS)


def as_parquet(folder):
    pd.DataFrame(np.zeros((4_000_000, 3)), columns=["barcode", "x", "y"]).to_parquet(folder / "xy.parquet")


def as_workbook(folder):
    pd.DataFrame(np.ones((300, 3)), columns=["barcode", "x", "y"]).to_excel(folder / "xy.xlsx")


def declaring(key):
    def write(folder):
        bare_section().write_h5ad(folder / "a.h5ad")
        with h5py.File(folder / "a.h5ad", "a") as file:
            file.pop("raw", None)
            file.create_dataset(key, (60_000, 100_000), "f4", chunks=(100, 100))

    return write


@pytest.mark.parametrize(
    ("write", "what", "limit"),
    [
        *((write, "spots", 1_000_000) for write in (as_gzip, as_zip, as_parquet)),
        *((write, "bytes of text", 50_000_000) for write in (as_gzip, as_zip)),
        (as_zip, "bytes to unpack", 50_000_000),
        (as_workbook, "bytes in a workbook", 10_000),
        *((declaring(key), "stored counts", None) for key in ("layers/counts", "raw/X", "obsm/wide", "uns/large")),
    ],
)
def test_a_file_past_a_limit_is_refused_unread(tmp_path, monkeypatch, write, what, limit):
    write(tmp_path)
    monkeypatch.setitem(LIMITS, what, limit or LIMITS[what])
    tracemalloc.start()
    try:
        with pytest.raises(strata.StrataError, match=f"{what}, and the limit"):
            strata.read(next(tmp_path.iterdir()))
        assert tracemalloc.get_traced_memory()[1] < len(ROWS) / 2
    finally:
        tracemalloc.stop()
