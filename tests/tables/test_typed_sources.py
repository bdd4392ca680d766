import datetime
import decimal
import sys

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from ginigrove.runtime.errors import InputError
from ginigrove.tables.io.reading import read_batches, read_table
from ginigrove.tables.io.writing import write_rows
from ginigrove.tables.options import ReadOptions
from tests.tables.helpers import codes


def save_parquet(folder, table, **options):
    pq.write_table(table, folder / "table.parquet", **options)
    return folder / "table.parquet"


def test_periods_and_intervals_read_and_write_as_pandas_prints_them(tmp_path):
    times = pd.to_datetime(["1961-03-05 07:08:09", None, "2024-12-31 23:59:59"])
    lengths = ["Y", "Y-JUN", "Q", "Q-MAR", "M", "2M", "W", "W-WED", "D", "h", "min", "s", "ms"]
    columns = {length: times.to_period(length) for length in lengths}
    for closed in ("left", "right", "both", "neither"):
        columns[closed] = pd.IntervalIndex.from_tuples([(0, 1.5), None, (2, 3)], closed)
    columns["whole"] = pd.interval_range(0, 3)
    frame = pd.DataFrame(columns)
    expected = {name: [None if pd.isna(c) else str(c) for c in frame[name]] for name in frame}
    arrow = pa.Table.from_pandas(frame)
    for source in (frame, arrow, save_parquet(tmp_path, arrow)):
        assert read_table(source).frame.to_dict(as_series=False) == expected
    for name in ("out.csv", "out.parquet"):
        write_rows([read_table(source).frame], tmp_path / name)
        written = read_table(tmp_path / name, ReadOptions(header_row=1))
        assert written.frame.to_dict(as_series=False) == expected


def test_json_is_text(tmp_path, capsys):
    path = save_parquet(tmp_path, pa.table({"j": pa.array(['{"a":1}'], pa.json_()), "n": [1]}))
    write_rows([read_table(path).frame])
    assert capsys.readouterr().out == 'j,n\n"{""a"":1}",1\n'


def test_far_dates_keep_their_year(tmp_path):
    days = [datetime.datetime(9999, 12, 31), datetime.datetime(1, 1, 1), None]
    table = pa.table({"t": [datetime.datetime(2024, 1, 1)] * 50 + days})
    spark = save_parquet(tmp_path, table, use_deprecated_int96_timestamps=True, store_schema=False)
    for source in (spark, pd.DataFrame({"t": np.array(table["t"].to_pylist(), "M8[s]")})):
        frame = pl.concat(batch.frame for batch in read_batches(source, batch_bytes=64))
        assert frame["t"].to_list() == table["t"].to_pylist()


@pytest.mark.parametrize(
    ("kind", "largest"), [(pa.date32(), 2**31 - 1), ("timestamp[us]", 2**63 - 1)]
)
def test_infinite_dates_are_the_first_and_last_day(tmp_path, kind, largest):
    path = save_parquet(tmp_path, pa.table({"t": pa.array([largest, -largest, 0, None], kind)}))
    table = read_table(path).narrowed(["t"], ["-999"])
    assert table.frame["t"].dt.year().to_list() == [9999, 1, 1970, None]


def test_a_half_hour_offset(tmp_path, capfd):
    frame = pd.DataFrame({"t": pd.to_datetime(["2024-01-01T03:00:00+05:30"])})
    arrow = pa.Table.from_pandas(frame)
    for source in (frame, arrow, save_parquet(tmp_path, arrow)):
        assert read_table(source).frame["t"].dt.epoch("s")[0] == frame["t"][0].timestamp()
    assert not capfd.readouterr().err


@pytest.mark.parametrize(
    ("names", "kind", "read_as"),
    [("aa", pa.decimal128(5, 1), ["a", "a_2"]), ("ab", pa.decimal256(76, 38), ["a", "b"])],
)
def test_repeated_names_and_wide_decimals(tmp_path, monkeypatch, names, kind, read_as):
    arrow = pa.table([pa.array([decimal.Decimal("-1.5")], kind), [7]], list(names))
    path = save_parquet(tmp_path, arrow)
    for source in (arrow, path):
        frame = read_table(source).frame
        assert (frame.columns, frame.rows()) == (read_as, [(-1.5, 7)])
    monkeypatch.setitem(sys.modules, "pyarrow.parquet", None)
    with pytest.raises(InputError, match="Install pyarrow"):
        read_table(path)
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(InputError, match="damaged or cut short"):
        read_table(path)


def test_a_column_keeps_its_type_when_all_of_it_is_missing():
    frame = pd.DataFrame({kind: pd.array([None], kind) for kind in ("Int64", "Float64", "boolean")})
    read = read_table(frame).frame
    assert (read.dtypes, read.row(0)) == ([pl.Int64, pl.Float64, pl.Boolean], (None, None, None))


def save_book(path, notes=(), rows=(("x", "y"), (1, 0), (2, 1))):
    book = openpyxl.Workbook()
    book.active.title, book.active["A1"] = "Notes", "About"
    for place, value, number_format in notes:
        book.active[place] = value
        book.active[place].number_format = number_format
    sheet = book.create_sheet("Data")
    for row in rows:
        sheet.append(row)
    book.save(path)
    return path


def test_durations_stay_durations(tmp_path):
    waits = [datetime.timedelta(days=2), datetime.timedelta(minutes=90)]
    kinds = ("m8[s]", object, "duration[ms][pyarrow]", "category")
    sources = [pd.DataFrame({"x": pd.Series(waits, dtype=kind)}) for kind in kinds]
    sources.append(pd.DataFrame({"x": pd.Series(list(np.array(waits, "m8[ns]")), dtype=object)}))
    sources.append(save_book(tmp_path / "b.xlsx", rows=[("x", "y"), *((w, 1) for w in waits)]))
    for source in sources:
        assert read_table(source, hints=["x"]).frame["x"].to_list() == waits


@pytest.mark.parametrize(
    ("cell", "reason"),
    [(("XFD1048576", "x", "General"), "far from the table"), (("A3", 2e9, "[h]:mm"), "duration")],
)
def test_a_fault_in_a_sheet_matters_only_if_it_is_read(tmp_path, cell, reason):
    path = save_book(tmp_path / "book.xlsx", [cell])
    table = read_table(path, hints=["y"])
    assert (table.frame.rows(), codes(table.notices)) == (
        [(1, 0), (2, 1)],
        [("other_sheets", None)],
    )
    for options, hints in ((ReadOptions(sheet="Notes"), []), (None, ["elsewhere"])):
        with pytest.raises(InputError, match=f"sheet 'Notes'.*{reason}"):
            read_table(path, options, hints)
