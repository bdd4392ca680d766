"""Archives, JSON arrays, Feather, the statistics packages, and formats that are only named."""

import bz2
import datetime
import decimal
import gzip
import io
import json
import lzma
import os
import pickle
import random
import sys
import zipfile

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet
import pytest

from ginigrove import InputError
from ginigrove.tables.columns.labels import read_labels
from ginigrove.tables.io.reading import read_batches, read_table
from ginigrove.tables.io.writing import write_rows
from ginigrove.tables.text import as_text
from tests.tables.helpers import apply, codes, train

FRAME = pl.DataFrame({"x": [0.5, None, 2.25], "city": ["서울", "Köln", None], "y": [0, 1, 1]})
CSV = FRAME.write_csv().encode()


def zipped(members):
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return content.getvalue()


def written(write):
    write(content := io.BytesIO())
    return content.getvalue()


class Dripping(io.RawIOBase):
    """A pipe whose writer sends three bytes at a time."""

    def __init__(self, content):
        self.content = io.BytesIO(content)

    def readable(self):
        return True

    def readinto(self, buffer):
        return self.content.readinto(memoryview(buffer)[:3])


FORMATS = {
    "bzip2": bz2.compress(CSV),
    "xz": lzma.compress(CSV),
    "zip": zipped({"data/t.csv": CSV, "__MACOSX/data/._t.csv": b"\0"}),
    "zipped gzip": zipped({"t": gzip.compress(CSV)}),
    "zipped Parquet": zipped({"t.parquet": written(FRAME.write_parquet)}),
    "zipped workbook": zipped(
        {"t.xlsx": written(lambda f: FRAME.to_pandas().to_excel(f, index=False))}
    ),
    "Parquet": written(FRAME.write_parquet),
    "Feather": written(FRAME.to_pandas().to_feather),
    "Arrow stream": written(FRAME.write_ipc_stream),
    "JSON": json.dumps(FRAME.to_dicts(), indent=2).encode(),
}


@pytest.mark.parametrize("content", FORMATS.values(), ids=FORMATS)
def test_a_file_and_a_slow_pipe_give_the_table(tmp_path, monkeypatch, content):
    (tmp_path / "t").write_bytes(content)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BufferedReader(Dripping(content))))
    for source in (tmp_path / "t", "-"):
        table = read_table(source)
        assert pl.DataFrame(map(as_text, table.frame)).equals(pl.DataFrame(map(as_text, FRAME)))
        assert not table.notices


@pytest.mark.parametrize("content", FORMATS.values(), ids=FORMATS)
def test_a_file_that_is_cut_short_is_refused(tmp_path, content):
    (tmp_path / "t").write_bytes(content[: len(content) // 2])
    with pytest.raises(InputError) as refusal:
        read_table(tmp_path / "t")
    assert "--encoding" not in str(refusal.value)


def test_a_zip_archive_must_hold_one_table(tmp_path):
    (path := tmp_path / "t.zip").write_bytes(zipped({"README.txt": b"notes", "t.csv": CSV}))
    table = read_table(path)
    assert codes(table.notices) == [("skipped_file", None)]
    assert table.place(0).startswith("line 2 of t.csv in ")
    path.write_bytes(zipped({"a.csv": CSV, "b.csv": CSV}))
    with pytest.raises(InputError, match=r"several files.*'a\.csv', 'b\.csv'"):
        read_table(path)


@pytest.mark.parametrize(
    ("content", "name"),
    [
        (b"% notes\n\n@RELATION r\n@attribute x numeric\n@data\n1\n", "ARFF"),
        (gzip.compress(b"RDX3\nX\n\0\0\0\3"), "R data"),
        (pickle.dumps(FRAME.to_dicts()), "pickle"),
        (written(lambda file: np.save(file, np.zeros(9))), "NumPy"),
        (b"SQLite format 3\0" + bytes(99), "SQLite"),
        (b"\x89PNG\r\n\x1a\n" + random.Random(0).randbytes(999), "image/png"),
        (random.Random(0).randbytes(9_999), "binary file"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_other_formats_are_named(tmp_path, content, name):
    (tmp_path / "t").write_bytes(content)
    with pytest.raises(InputError, match=name) as refusal:
        read_table(tmp_path / "t")
    assert "--encoding" not in str(refusal.value)


SURVEY = pd.DataFrame(
    {
        "age": [31.5, 99, 45, 62],
        "sex": [1.0, 2, 2, 1],
        "trust": [1.0, 3, 5, 2],
        "day": [datetime.date(2024, 1, n) for n in (1, 2, 3, 31)],
        "y": [0.0, 1, 1, 0],
    }
)
LABELS = {"sex": {1: "man", 2: "woman"}, "trust": {1: "none", 5: "full"}, "y": {0: "ok", 1: "ill"}}


@pytest.mark.parametrize("package", ["SPSS", "Stata"])
def test_value_labels_and_missing_codes(tmp_path, package):
    pyreadstat = pytest.importorskip("pyreadstat")

    def save(frame):
        path, labels = tmp_path / "t", {"variable_value_labels": LABELS}
        if package == "SPSS":
            pyreadstat.write_sav(frame, path, missing_ranges={"age": [99]}, **labels)
        else:
            frame = frame.assign(age=frame["age"].astype(object).replace(99, "a"))
            pyreadstat.write_dta(frame, path, missing_user_values={"age": ["a"]}, **labels)
        return path

    trained = train(path := save(SURVEY))
    assert trained.features[:, :4].rows() == [
        (31.5, "man", 1, 19723),
        (None, "woman", 3, 19724),
        (45, "woman", 5, 19725),
        (62, "man", 2, 19753),
    ]
    assert trained.labels.classes == ["ill", "ok"]
    assert ("assumed_format", "trust") in codes(trained.notices)
    assert read_labels(read_table(path), "y", [0, 1], False).codes.tolist() == [0, 1, 1, 0]
    by_codes = train(SURVEY.assign(age=1.5))
    assert apply(by_codes.schema, path)[0]["sex"].to_list() == [1, 2, 2, 1]
    # Here every value of trust has a label, and one of sex has none.
    features, _ = apply(trained.schema, save(SURVEY.assign(sex=[1, 2, 3, 1], trust=[1, 5, 5, 1])))
    assert features["sex", "trust"].rows() == [("man", 1), ("woman", 5), (None, 5), ("man", 1)]


def test_a_folder_never_mixes_labels_and_codes(tmp_path):
    write = pytest.importorskip("pyreadstat").write_sav
    for name, trust in [("1.sav", [1, 5, 5, 1]), ("2.sav", [1, 3, 5, 2])]:
        write(SURVEY.assign(trust=trust), tmp_path / name, variable_value_labels=LABELS)
    assert train(tmp_path).features["trust"].to_list() == [1, 5, 5, 1, 1, 3, 5, 2]


def test_a_sas_transport_file_and_the_advice_without_the_extra(tmp_path, monkeypatch):
    pytest.importorskip("pyreadstat").write_xport(SURVEY, tmp_path / "t")
    assert read_table(tmp_path / "t").frame.rows() == list(SURVEY.itertuples(index=False))
    monkeypatch.setitem(sys.modules, "pyreadstat", None)
    with pytest.raises(InputError, match=r"SAS transport.*ginigrove\[statistics\]"):
        read_table(tmp_path / "t")


@pytest.mark.skipif(sys.platform != "linux", reason="needs a name that is not UTF-8")
def test_parquet_under_a_name_that_is_not_utf_8(tmp_path):
    (path := tmp_path / os.fsdecode(b"donn\xe9es")).write_bytes(FORMATS["Parquet"])
    assert read_table(path).frame.equals(FRAME)


@pytest.mark.parametrize(
    "leaf",
    [
        pa.array([decimal.Decimal(7)], pa.decimal256(50, 0)),
        pa.array([2**31 - 7], pa.date32()),
        pa.array([7 * 10**18], pa.timestamp("us")),
        pa.array([[({"k": 7}, "a")]], pa.map_(pa.struct([("k", pa.int8())]), pa.string())),
        pa.array([[(datetime.date(2027, 1, 1), "a")]], pa.map_(pa.date32(), pa.string())),
    ],
    ids=lambda leaf: str(leaf.type),
)
def test_odd_nested_types_are_read_and_written(tmp_path, leaf):
    nested = {
        "list": pa.ListArray.from_arrays([0, 1], leaf),
        "struct": pa.StructArray.from_arrays([leaf], ["f"]),
    }
    pyarrow.parquet.write_table(pa.table(nested), tmp_path / "t")
    for name in ("out.csv", "out.jsonl"):
        write_rows((batch.frame for batch in read_batches(tmp_path / "t")), tmp_path / name)
        assert "7" in read_table(tmp_path / name).frame["list"][0]
