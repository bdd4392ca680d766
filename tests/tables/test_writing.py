import datetime
import subprocess
import sys

import pandas as pd
import polars as pl
import pytest

from ginigrove.runtime.errors import InputError
from ginigrove.tables.io.frames import frame_like
from ginigrove.tables.io.reading import read_batches, read_table
from ginigrove.tables.io.writing import with_added, write_rows
from tests.tables.helpers import save


@pytest.mark.parametrize("name", ["out.csv", "out.tsv", "out.csv.gz", "out[1].parquet"])
def test_rows_come_back_as_they_were_and_in_order(tmp_path, name):
    rows = [(f"{row:04}", "1.50", "a,b") for row in range(900)]
    source = save(tmp_path, "n;x;t\n" + "".join(";".join(row) + "\n" for row in rows))
    batches = list(read_batches(source, batch_bytes=512))
    assert len(batches) > 10
    write_rows((with_added(b, b.frame.select(copy="n")) for b in batches), tmp_path / name)
    assert read_table(tmp_path / name).frame.rows() == [(*row, row[0]) for row in rows]
    assert {path.name for path in tmp_path.iterdir()} == {name, source.name}


def test_formulas_stay_text_and_negative_numbers_stay_numbers(capsys):
    cells = ["=1+1", "@SUM(A1)", "-2+3", " =1", "-5", "-1.5e3", "-", "\x1b[2Jhi"]
    write_rows([pl.DataFrame({"=name": cells, "n": -1})])
    expected = ["'=1+1", "'@SUM(A1)", "'-2+3", "' =1", "-5", "-1.5e3", "-", "\\x1b[2Jhi"]
    assert capsys.readouterr().out.splitlines() == ["'=name,n", *(f"{c},-1" for c in expected)]


@pytest.mark.parametrize(("is_terminal", "shown"), [(True, r"a\u202eb"), (False, "a\u202eb")])
def test_a_terminal_gets_bidi_overrides_spelled_out(capsys, monkeypatch, is_terminal, shown):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: is_terminal)
    write_rows([pl.DataFrame({"a\u202eb": ["a\u202eb"]})])
    assert capsys.readouterr().out.split() == [shown, shown]


def test_types_that_csv_lacks_are_written_as_text(capsys):
    write_rows([pl.DataFrame({"tags": [[1, 2]], "wait": [datetime.timedelta(minutes=1)]})])
    assert capsys.readouterr().out == 'tags,wait\n"[1, 2]",60\n'


@pytest.mark.parametrize("name", ["out.csv", "out.parquet", None])
def test_a_late_fault_leaves_no_output(tmp_path, capsys, name):
    def batches():
        yield pl.DataFrame({"a": [1]})
        raise InputError("late")

    with pytest.raises(InputError, match="late"):
        write_rows(batches(), name and tmp_path / name)
    assert (list(tmp_path.iterdir()), capsys.readouterr().out) == ([], "")


def test_a_taken_name_is_refused():
    frame = pl.DataFrame({"prediction": [1]})
    with pytest.raises(InputError, match=r"'prediction'.*--prefix"):
        with_added(read_table(frame), frame)


def test_results_come_back_as_the_kind_of_frame_given():
    result = pl.DataFrame({"prediction": ["a", "b"], "probability": [0.25, 0.5]})
    expected = pd.DataFrame(result.to_dict(as_series=False), index=["r", "q"])
    pd.testing.assert_frame_equal(frame_like(result, expected[[]]), expected)
    assert frame_like(result, result.to_arrow()).to_pydict() == result.to_dict(as_series=False)
    assert frame_like(result, "table.csv") is result


@pytest.mark.skipif(sys.platform == "win32", reason="limits the size of files")
def test_a_full_disk_gives_a_message_and_no_output(tmp_path):
    script = """
import resource
import polars as pl
from ginigrove.runtime.errors import InputError
from ginigrove.tables.io.writing import write_rows
resource.setrlimit(resource.RLIMIT_FSIZE, (3000, 3000))
rows = pl.select(x=pl.int_range(4000).hash())
for name, step in [("a.parquet", 4000), ("b.parquet", 100), ("c.csv", 100), ("d.csv.gz", 100)]:
    try:
        write_rows(rows.iter_slices(step), name)
    except InputError as error:
        print(error)
"""
    said = subprocess.check_output([sys.executable, "-Bc", script], text=True, cwd=tmp_path)
    assert (said.count("File too large"), list(tmp_path.iterdir())) == (4, [])
