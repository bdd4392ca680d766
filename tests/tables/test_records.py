"""Arrays, lists of dicts and JSON Lines as tables."""

import datetime
import gzip
import json

import numpy as np
import polars as pl
import pytest

from ginigrove import InputError
from ginigrove.tables.io.reading import read_batches, read_table
from ginigrove.tables.io.writing import write_rows

RECORDS = [{"n": 1, "x": 0.5, "t": "서울"}, {"x": 2, "n": None, "b": True}]
FRAME = pl.DataFrame({"n": [1, None], "x": [0.5, 2], "t": ["서울", None], "b": [None, True]})


@pytest.mark.parametrize("pack", [bytes, gzip.compress, lambda text: b"\xef\xbb\xbf" + text])
def test_json_lines_and_dicts_give_the_frame(tmp_path, pack):
    lines = "\r\n\r\n".join(json.dumps(record, ensure_ascii=False) for record in RECORDS)
    (tmp_path / "rows").write_bytes(pack(lines.encode()))
    table = read_table(tmp_path / "rows")
    assert table.frame.equals(FRAME) and read_table(RECORDS).frame.equals(FRAME)
    assert table.place(1).startswith("line 3 of")


def test_batches_of_json_lines_have_the_same_columns_unless_they_come_as_they_arrive(tmp_path):
    (path := tmp_path / "rows").write_text('{"a": 1}\n' * 40 + '{"a": "x", "b": NaN}\n')
    whole = [batch.frame for batch in read_batches(path, batch_bytes=64)]
    assert len(whole) > 1 and pl.concat(whole).rows()[-2:] == [("1", None), ("x", None)]
    arriving = list(read_batches(path, batch_bytes=64, as_they_arrive=True))
    assert arriving[0].records == [{"a": 1}] * arriving[0].rows
    assert np.concatenate([batch.positions for batch in arriving]).tolist() == list(range(1, 42))


def test_an_array_names_its_columns_by_position():
    rows = [[1.5, 2.0], [None, 4.0]]
    masked = np.ma.array([[1.5, 2], [9, 4]], mask=[[0, 0], [1, 0]])
    for given in (rows, np.array(rows), np.array(rows, ">f8"), np.array(rows, "f4"), masked):
        frame = read_table(given).frame
        assert frame.to_dict(as_series=False) == {"column_1": [1.5, None], "column_2": [2, 4]}
    wide = np.arange(2_200).reshape(2, -1)
    for given in (wide, wide.tolist(), [dict(enumerate(row)) for row in wide]):
        assert np.array_equal(read_table(given).frame.to_numpy(), wide)
    with pytest.raises(InputError, match=r"shape \(3,\)"):
        read_table(np.ones(3))
    with pytest.raises(InputError, match="Record 2 is a list"):
        read_table([{"a": 1}, [1]])


def test_json_lines_are_written_as_strict_json_that_cannot_drive_a_terminal(tmp_path):
    text = "=1+1\x1b\x9b\u202e\u2028é"
    frame = pl.DataFrame({"t": [text], "x": [float("nan")], "d": [datetime.date(2024, 1, 31)]})
    write_rows([frame, frame], tmp_path / "out.jsonl.gz")
    lines = gzip.decompress((tmp_path / "out.jsonl.gz").read_bytes()).decode().splitlines()
    assert [json.loads(line) for line in lines] == [{"t": text, "x": None, "d": "2024-01-31"}] * 2
    assert lines[0].isprintable()
