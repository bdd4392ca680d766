"""A folder of like files as one table."""

import json

import polars as pl
import pytest

from ginigrove import InputError
from ginigrove.tables.io.reading import read_batches, read_table
from tests.tables.helpers import codes, save


def put(folder, name, **columns):
    (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
    pl.DataFrame(columns).write_parquet(path)


def test_files_are_joined_in_order_and_rows_know_their_file(tmp_path):
    save(tmp_path, "a,b\n1,x\n", "month 2.csv")
    save(tmp_path, "Sales\nB;a\ny;2\nz;3\n", "month 10.csv")
    save(tmp_path, "notes", "README.md")
    table = read_table(tmp_path, hints=["a"])
    assert table.frame.rows() == [("1", "x"), ("2", "y"), ("3", "z")]
    assert table.place(2) == f"line 4 of {tmp_path / 'month 10.csv'}"
    assert codes(table.notices) == [("skipped_file", None), ("skipped_rows", None)]
    batches = list(read_batches(tmp_path, hints=["a"], batch_bytes=8))
    assert [batch.place(0) for batch in batches] == list(map(table.place, range(3)))


def test_types_agree_across_files(tmp_path):
    put(tmp_path, "year=2023/0.parquet", a=[1], b=[7], c=pl.Series([None], dtype=pl.String))
    put(tmp_path, "year=2024/0.parquet", a=[2.5], b=["x"], c=[True])
    assert read_table(tmp_path).frame.rows() == [(1, "7", None, "2023"), (2.5, "x", True, "2024")]


def test_records_need_not_have_the_same_keys(tmp_path):
    save(tmp_path, '{"a": 1}\n', "1.jsonl")
    save(tmp_path, '{"a": 2, "b": 3}\n', "2.jsonl")
    assert read_table(tmp_path).frame.rows() == [(1, None), (2, 3)]


@pytest.mark.parametrize(
    ("other", "message"),
    [
        ("a,c\n1,2\n", r"2\.csv differ.*lacks 'b'"),
        ("a;b\n1,5;2\n", "decimal commas"),
        ('{"a": 1}', "one format"),
    ],
)
def test_unlike_files_are_refused(tmp_path, other, message):
    save(tmp_path, "a,b\n1.5,2\n", "1.csv")
    save(tmp_path, other, "2.csv")
    with pytest.raises(InputError, match=message):
        read_table(tmp_path)


def test_links_are_followed_once(tmp_path):
    put(tmp_path, "table/year=2025/0.parquet", a=[2])
    put(tmp_path, "archive/0.parquet", a=[1])
    table = tmp_path / "table"
    for name, target in [
        ("year=2024", "archive"),
        ("latest", "table/year=2025"),
        ("loop", "table"),
    ]:
        (table / name).symlink_to(tmp_path / target)
    read = read_table(table)
    assert read.frame.rows() == [(1, "2024"), (2, "2025")]
    assert [notice.count for notice in read.notices] == [2]
    (table / "year=2023").symlink_to(tmp_path / "unmounted")
    with pytest.raises(InputError, match="year=2023"):
        read_table(table)


def commit(folder, version, *actions):
    (folder / "_delta_log").mkdir(exist_ok=True)
    save(folder / "_delta_log", "\n".join(map(json.dumps, actions)), f"{version:020}.json")


def added(name, **more):
    return {"add": {"path": name, "partitionValues": {"city": "New York"}, **more}}


def test_only_the_live_files_of_a_delta_table_are_read(tmp_path):
    for number, name in enumerate(["old", "new one", "uncommitted"]):
        put(tmp_path, f"city=NY/{name}.parquet", a=[number])
    commit(tmp_path, 0, added("city=NY/old.parquet"))
    commit(
        tmp_path, 1, added("city=NY/new%20one.parquet"), {"remove": {"path": "city=NY/old.parquet"}}
    )
    for source in (tmp_path, tmp_path / "city=NY"):
        assert read_table(source).frame.rows() == [(1, "New York")]
    (tmp_path / f"_delta_log/{0:020}.json").unlink()
    with pytest.raises(InputError, match=r"Delta Lake.*lacks version 0"):
        read_table(tmp_path)
    pairs = [{"key": "city", "value": "New York"}]
    checkpoint = [
        {"path": f"city=NY/{n}.parquet", "partitionValues": pairs} for n in ("old", "uncommitted")
    ]
    put(tmp_path, f"_delta_log/{0:020}.checkpoint.parquet", add=checkpoint)
    assert read_table(tmp_path).frame.rows() == [(1, "New York"), (2, "New York")]


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (added("0.parquet", deletionVector={"cardinality": 1}), "deletion vectors"),
        ({"metaData": {"configuration": {"delta.columnMapping.mode": "name"}}}, "column mapping"),
        ({"protocol": {"readerFeatures": ["v2Checkpoint"]}}, "v2Checkpoint"),
        (added("../0.parquet"), "outside"),
        ({"add": {"size": 1}}, "damaged"),
    ],
)
def test_a_delta_table_that_needs_more_is_refused(tmp_path, action, message):
    put(tmp_path, "0.parquet", a=[1])
    commit(tmp_path, 0, added("0.parquet"), action)
    with pytest.raises(InputError, match=message):
        read_table(tmp_path)


def test_an_iceberg_table_is_refused(tmp_path):
    put(tmp_path, "data/0.parquet", a=[1])
    put(tmp_path, "metadata/v1.metadata.json", a=[1])
    with pytest.raises(InputError, match="Iceberg"):
        read_table(tmp_path)
